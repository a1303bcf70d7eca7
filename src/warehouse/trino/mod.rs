//! Trino.

mod dialect;
mod driver;
mod endpoint;
mod errors;
mod writing;

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;

use super::catalog::is_table;
use super::{Connection, Engine, Reply, Session};
use crate::plan::writing::WriteDialect;
use crate::plan::{Dialect, join, text_literal};
use crate::rules::{ColumnType, TableId, TableName, TimeKind};

pub struct Trino;

/// For more, Trino would describe every table of the schema.
const MAX_DESCRIBED_AT_ONCE: usize = 100;

/// Not every connector enforces NOT NULL, and none has keys.
const COLUMN_CELLS: &str = "column_name, data_type, data_type, '', '', '', '', '', ordinal_position";

fn table_cells(catalog: &str, schema: &str) -> String {
    format!(
        "{catalog}, {schema}, table_name, IF({schema} = current_schema, '1'),
           IF({catalog} IS DISTINCT FROM current_catalog, '1')"
    )
}

fn given_or(given: &Option<String>, default: &str) -> String {
    given.as_ref().map_or(default.into(), |name| text_literal(&name.to_lowercase()))
}

impl Engine for Trino {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn write_dialect(&self) -> Option<&dyn WriteDialect> {
        Some(self)
    }

    fn is_slow_to_answer(&self) -> bool {
        true
    }

    fn connect<'a>(&self, session: &'a Session) -> Reply<'a, Box<dyn Connection>> {
        async move { driver::connect(session) }.boxed()
    }

    /// Lists the schemas that the names point to, one by one, since a test of several makes Trino list all it has. A
    /// catalog that does not exist has no tables here, where its `information_schema` would be an error.
    fn tables_query(&self, wanted: &BTreeSet<&TableName>, _widely: bool) -> String {
        let listing = |table: &&TableName| {
            format!(
                "SELECT {} FROM system.jdbc.tables WHERE table_cat = {} AND table_schem = {}",
                table_cells("table_cat", "table_schem"),
                given_or(&table.catalog, "current_catalog"),
                given_or(&table.schema, "current_schema")
            )
        };
        Vec::from_iter(wanted.iter().map(listing).collect::<BTreeSet<_>>()).join("\nUNION ")
    }

    /// `ORDER BY` would take a worker, and three times as long.
    fn columns_query(&self, table: &TableId) -> String {
        let catalog = self.quote(&table.catalog);
        format!("SELECT {COLUMN_CELLS} FROM {catalog}.information_schema.columns WHERE {}", is_table(self, table))
    }

    fn tables_and_columns_query(&self, wanted: &BTreeSet<&TableName>) -> Option<String> {
        let mut schemas: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for TableName { catalog, schema, name } in wanted {
            let catalog = catalog.as_ref().map_or(String::new(), |name| self.quote(name) + ".");
            let names = schemas.entry((catalog, given_or(schema, "current_schema"))).or_default();
            names.push(text_literal(&name.to_lowercase()));
        }
        let cells = table_cells("table_catalog", "table_schema");
        // Not `UNION ALL`, since two names may mean one table.
        let sql = join(schemas, "\nUNION ", |((catalog, schema), names)| {
            format!(
                "SELECT {cells}, {COLUMN_CELLS} FROM {catalog}information_schema.columns
                 WHERE table_schema = {schema} AND table_name IN ({})",
                names.join(", ")
            )
        });
        (wanted.len() <= MAX_DESCRIBED_AT_ONCE).then_some(sql)
    }

    fn column_type(&self, declared: &str) -> ColumnType {
        match declared.split(['(', ' ']).next().unwrap_or_default() {
            "date" => ColumnType::Time(TimeKind::Date),
            "timestamp" if declared.ends_with("with time zone") => ColumnType::Time(TimeKind::Instant),
            "timestamp" => ColumnType::Time(TimeKind::WallClock),
            "tinyint" | "smallint" | "integer" | "bigint" => ColumnType::Integer,
            "decimal" => ColumnType::Decimal,
            "real" | "double" => ColumnType::Float,
            "varchar" | "char" => ColumnType::Text,
            "boolean" => ColumnType::Boolean,
            "json" => ColumnType::Json,
            _ => ColumnType::Other,
        }
    }
}
