//! Looks up tables and their columns.

use std::collections::{BTreeMap, BTreeSet};

use super::{Limit, Pool, QueryError};
use crate::plan::writing::{WriteDialect, WriteFacts};
use crate::plan::{Dialect, Row};
use crate::rules::{Column, Misfits, Table, TableId, TableName, Unanswerable, find_table};

/// The tables that a run may mean.
#[derive(Default)]
pub struct Catalog {
    tables: Vec<TableId>,
    /// Those whose columns came with their names.
    pub described: BTreeMap<TableId, Table>,
}

/// What the catalog says of a table's keys. No verdict rests on it.
#[derive(Default)]
pub struct Declared {
    pub primary: Option<DeclaredKey>,
    pub unique: Vec<DeclaredKey>,
    pub foreign: Vec<DeclaredKey>,
    /// It is a view or a partition.
    pub is_derived: bool,
}

#[derive(Clone, Default)]
pub struct DeclaredKey {
    pub name: String,
    pub columns: Vec<String>,
    /// Of a foreign key: the parent's schema and name, and its columns.
    pub parent: (String, String, Vec<String>),
}

impl Catalog {
    /// The tables of the connection's database, or where that has schemas which must be named, of its schema.
    pub async fn all(pool: &Pool, limit: &Limit) -> Result<Vec<TableId>, QueryError> {
        let any = TableName { catalog: None, schema: None, name: String::new() };
        let mut tables =
            table_ids(pool.lease(limit).await?.query(&pool.engine.tables_query(&[&any].into(), true), limit).await?);
        tables.retain(|table| table.search_rank.is_some() || !pool.engine.schemas_are_databases());
        Ok(tables)
    }

    pub async fn declared(pool: &Pool, id: &TableId, limit: &Limit) -> Result<Declared, QueryError> {
        let (mut declared, Some(sql)) = (Declared::default(), pool.engine.keys_query(id)) else {
            return Ok(Declared::default());
        };
        let rows = Vec::from_iter(pool.lease(limit).await?.query(&sql, limit).await?.into_iter().map(cells::<6>));
        for rows in rows.chunk_by(|a, b| a[..2] == b[..2]) {
            let ([kind, name, _, schema, parent, _], each) =
                (&rows[0], |index: usize| rows.iter().map(|row| row[index].clone()).collect());
            let key =
                DeclaredKey { name: name.clone(), columns: each(2), parent: (schema.clone(), parent.clone(), each(5)) };
            match &**kind {
                "p" => declared.primary = Some(key),
                "u" => declared.unique.push(key),
                "f" => declared.foreign.push(key),
                _ => declared.is_derived = true,
            }
        }
        Ok(declared)
    }

    /// Lists every table only if some name has no exact match.
    pub async fn read(pool: &Pool, wanted: &BTreeSet<&TableName>, limit: &Limit) -> Result<Self, QueryError> {
        if wanted.is_empty() {
            return Ok(Self::default());
        }
        let mut lease = pool.lease(limit).await?;
        let [narrow, wide] = [false, true].map(|widely| pool.engine.tables_query(wanted, widely));
        let mut tables = table_ids(lease.query(&narrow, limit).await?);
        if wide != narrow && wanted.iter().any(|name| TableId::exact(name, &tables).is_none()) {
            tables = table_ids(lease.query(&wide, limit).await?);
        }
        Ok(Self { tables, described: BTreeMap::new() })
    }

    /// As [`Self::read`], and with their columns where that takes no further statement.
    pub async fn read_with_columns(
        pool: &Pool,
        wanted: &BTreeSet<&TableName>,
        limit: &Limit,
    ) -> Result<Self, QueryError> {
        if let Some(sql) = pool.engine.tables_and_columns_query(wanted) {
            match pool.lease(limit).await?.query(&sql, limit).await.map(|rows| Self::of_columns(pool, rows)) {
                Ok(catalog) if wanted.iter().all(|name| catalog.find(name).is_ok()) => return Ok(catalog),
                // A parent that cannot be described must not spoil the other checks.
                Ok(_) | Err(QueryError::Refused { .. } | QueryError::Interrupted(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Self::read(pool, wanted, limit).await
    }

    fn of_columns(pool: &Pool, rows: Vec<Row>) -> Self {
        let mut columns: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for mut row in rows {
            let column = row.split_off(row.len().min(5));
            columns.entry(table_id(row)).or_default().push(column);
        }
        Self {
            tables: columns.keys().cloned().collect(),
            described: columns.into_iter().map(|(id, rows)| (id.clone(), table(pool, &id, rows))).collect(),
        }
    }

    pub fn find(&self, name: &TableName) -> Result<&TableId, Unanswerable> {
        find_table(name, &self.tables)
    }

    pub async fn describe(pool: &Pool, id: &TableId, limit: &Limit) -> Result<Table, QueryError> {
        let rows = pool.lease(limit).await?.query(&pool.engine.columns_query(id), limit).await?;
        Ok(table(pool, id, rows))
    }

    pub async fn write_facts(
        pool: &Pool,
        dialect: &dyn WriteDialect,
        id: &TableId,
        limit: &Limit,
    ) -> Result<WriteFacts, QueryError> {
        let rows = pool.lease(limit).await?.query(&dialect.facts_query(id), limit).await?;
        let mut facts = WriteFacts::default();
        for [kind, column, value] in rows.into_iter().map(cells) {
            match &*kind {
                "identity" => facts.row_identity.push(value),
                "pause" => facts.pause_triggers.push(value),
                "resume" => facts.resume_triggers.push(value),
                "default" => _ = facts.defaults.insert(column, value),
                "stamped" => facts.stamped.push(column),
                "generated" => facts.generated.push(column),
                _ => facts.obstacle = Some(value),
            }
        }
        Ok(facts)
    }
}

/// Finds a table in a view of `information_schema`.
pub(super) fn is_table(dialect: &dyn Dialect, table: &TableId) -> String {
    format!("table_schema = {} AND table_name = {}", dialect.literal(&table.schema), dialect.literal(&table.name))
}

fn table_ids(rows: Vec<Row>) -> Vec<TableId> {
    rows.into_iter().map(table_id).collect()
}

fn table_id(row: Row) -> TableId {
    let [catalog, schema, name, rank, abroad] = cells(row);
    TableId { catalog, schema, name, search_rank: rank.parse().ok(), is_abroad: abroad == "1" }
}

fn table(pool: &Pool, id: &TableId, mut rows: Vec<Row>) -> Table {
    rows.sort_by_key(|row| row.get(8)?.as_ref()?.parse::<u32>().ok());
    let mut indexes: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut table =
        Table { id: id.clone(), columns: Vec::new(), unique: Vec::new(), pages: Vec::new(), indexed: Vec::new() };
    for [name, declared, base, never_null, collated, member_of, leads, pages, _, number, time, order] in
        rows.into_iter().map(cells)
    {
        for index in serde_json::from_str::<Vec<String>>(&member_of).unwrap_or_default() {
            indexes.entry(index).or_default().push(name.clone());
        }
        let kind = pool.engine.column_type(&base);
        table.indexed.extend((leads == "1").then(|| name.clone()));
        table.pages = serde_json::from_str(&pages).unwrap_or_default();
        table.columns.push(Column {
            name,
            kind,
            declared,
            never_null: never_null == "1",
            collated: collated == "1",
            misfits: Misfits { number, time, order },
            zone: pool.zone(),
        });
    }
    Table { unique: indexes.into_values().collect(), ..table }
}

fn cells<const N: usize>(row: Row) -> [String; N] {
    let mut cells = row.into_iter();
    std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
}
