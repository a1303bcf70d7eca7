//! Tables and columns as a warehouse describes them, and how users' names find them.

use std::fmt;

use chrono_tz::Tz;

use super::table_name::same_but_for_case;
use super::{TableName, Unanswerable};
use crate::api::nearest;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableId {
    pub catalog: String,
    pub schema: String,
    pub name: String,
    /// The schema's place among those searched for a name that gives none.
    pub search_rank: Option<u32>,
    /// It is in another catalog than the connection's, so its name must give that.
    pub is_abroad: bool,
}

impl fmt::Display for TableId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        TableName {
            catalog: self.is_abroad.then(|| self.catalog.clone()),
            schema: Some(self.schema.clone()),
            name: self.name.clone(),
        }
        .fmt(formatter)
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub columns: Vec<Column>,
    /// Sets of columns in which the engine is sure that no two rows without a NULL agree.
    pub unique: Vec<Vec<String>>,
    /// The size of each of its files, if the engine can read them page by page.
    pub pages: Vec<u64>,
    /// The columns with which an ordered index over all rows starts.
    pub indexed: Vec<String>,
}

/// The names of the audit columns.
pub const AUDIT_ERRORS: &str = "peakAuditErrors";
pub const AUDIT_TIME: &str = "peakAuditLastValidationTime";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// The type in the engine's own words.
    pub declared: String,
    /// The engine is sure that no row holds NULL.
    pub never_null: bool,
    /// A collation may make different texts equal.
    pub collated: bool,
    pub misfits: Misfits,
    /// That of its dates and zoneless timestamps.
    pub zone: Tz,
}

/// If a column's type was found from its values: where the first stands that is no number, and no time. Else empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Misfits {
    pub number: String,
    pub time: String,
    /// Where the value stands that made it text, if most others are like numbers or times, which have another order.
    pub order: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnType {
    Time(TimeKind),
    Integer,
    Decimal,
    Float,
    Text,
    Boolean,
    Json,
    /// One of a list of labels.
    Enum,
    /// Each value has a type of its own.
    Untyped,
    Other,
}

impl ColumnType {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal | Self::Float)
    }
}

impl Column {
    /// SQLite has no types for times, so there only the declared name says what is meant.
    pub fn meant_kind(&self) -> ColumnType {
        match (self.kind, &*self.declared) {
            (ColumnType::Other, "date") => ColumnType::Time(TimeKind::Date),
            (ColumnType::Other, name) if name.starts_with("datetime") || name.starts_with("timestamp") => {
                ColumnType::Time(TimeKind::Instant)
            }
            (kind, _) => kind,
        }
    }

    /// Statements name a group by its text, so equal values must have one. For numbers, Assay sees to that itself.
    pub fn for_grouping(self) -> Self {
        let is_vague = matches!(self.kind, ColumnType::Json | ColumnType::Untyped | ColumnType::Other);
        if is_vague { Self { kind: ColumnType::Text, ..self } } else { self }
    }

    pub fn is_not(&self, wanted: ColumnType, words: &str) -> Unanswerable {
        self.blame_misfit(wanted, Unanswerable(format!("{} is of type {}, not {words}", self.name, self.declared)))
    }

    /// Adds to `cause` where the value stands that keeps this text from being of the `wanted` type.
    pub fn blame_misfit(&self, wanted: ColumnType, cause: Unanswerable) -> Unanswerable {
        let place = match (self.kind, wanted) {
            (ColumnType::Text, ColumnType::Time(_)) => &*self.misfits.time,
            (ColumnType::Text, wanted) if wanted.is_number() => &self.misfits.number,
            _ => "",
        };
        if place.is_empty() { cause } else { Unanswerable(format!("{}; see {place}", cause.0)) }
    }

    /// As text, 9 comes after 10.
    pub fn verify_order(&self) -> Result<(), Unanswerable> {
        let Self { name, misfits: Misfits { order: place, .. }, .. } = self;
        match self.kind == ColumnType::Text && !place.is_empty() {
            true => Err(Unanswerable(format!(
                "{name} looks like numbers or times, but would be ordered as text; see {place}, or add text={name} to the URL"
            ))),
            false => Ok(()),
        }
    }

    /// An engine would refuse to compare them, or convert one of them by rules of its own.
    pub fn comparable_with(&self, other: &Self, owner: &Table) -> Result<(), Unanswerable> {
        let clashes = |a: ColumnType, b: ColumnType| {
            a.is_number() && matches!(b, ColumnType::Text | ColumnType::Enum | ColumnType::Time(_))
        };
        let is_spelt = matches!(
            (self.kind, other.kind),
            (ColumnType::Time(_), ColumnType::Text) | (ColumnType::Text, ColumnType::Time(_))
        );
        // MySQL would compare a packed UUID with the characters of a written one.
        let is_packed = |a: &Self, b: &Self| a.declared.starts_with("binary(") && b.kind == ColumnType::Text;
        match is_spelt
            || is_packed(self, other)
            || is_packed(other, self)
            || clashes(self.kind, other.meant_kind())
            || clashes(other.kind, self.meant_kind())
        {
            true => {
                let cause = Unanswerable(format!(
                    "{} is of type {} but {}.{} is of type {}, and they cannot be compared",
                    self.name, self.declared, owner.id, other.name, other.declared
                ));
                Err(other.blame_misfit(self.kind, self.blame_misfit(other.kind, cause)))
            }
            false => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeKind {
    Date,
    /// A timestamp with no zone.
    WallClock,
    Instant,
}

impl Table {
    pub fn column(&self, wanted: &str) -> Result<&Column, Unanswerable> {
        if let Some(column) = self.columns.iter().find(|column| column.name == wanted) {
            return Ok(column);
        }
        let alike: Vec<_> = self.columns.iter().filter(|column| same_but_for_case(&column.name, wanted)).collect();
        let hint = match alike[..] {
            [column] => return Ok(column),
            [] => hint(
                wanted,
                &self.columns.iter().map(|column| (&*column.name, column.name.clone())).collect::<Vec<_>>(),
            ),
            _ => ambiguous(alike.iter().map(|column| &column.name)),
        };
        Err(Unanswerable(format!("{} has no column \"{wanted}\"{hint}", self.id)))
    }

    /// In any case.
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| same_but_for_case(&column.name, name))
    }

    /// All but the audit columns.
    pub fn own_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns
            .iter()
            .filter(|column| ![AUDIT_ERRORS, AUDIT_TIME].iter().any(|name| same_but_for_case(name, &column.name)))
    }

    pub fn columns_named(&self, names: &[String]) -> Result<Vec<Column>, Unanswerable> {
        names.iter().map(|name| self.column(name).cloned()).collect()
    }

    pub fn proves_unique(&self, key: &[Column]) -> bool {
        self.unique.iter().any(|index| index.iter().all(|name| key.iter().any(|column| column.name == *name)))
    }
}

impl TableId {
    /// The table among `known` whose name is `wanted`, letter for letter.
    pub fn exact<'a>(wanted: &TableName, known: &'a [TableId]) -> Option<&'a TableId> {
        known.iter().filter(|table| table.matches(wanted, |a, b| a == b)).min_by_key(|table| table.search_rank)
    }

    fn matches(&self, wanted: &TableName, same: fn(&str, &str) -> bool) -> bool {
        same(&self.name, &wanted.name)
            && wanted.schema.as_ref().map_or(self.search_rank.is_some(), |schema| same(&self.schema, schema))
            && wanted.catalog.as_ref().map_or(!self.is_abroad, |catalog| same(&self.catalog, catalog))
    }
}

pub fn find_table<'a>(wanted: &TableName, known: &'a [TableId]) -> Result<&'a TableId, Unanswerable> {
    if let Some(table) = TableId::exact(wanted, known) {
        return Ok(table);
    }
    let mut alike: Vec<_> = known.iter().filter(|table| table.matches(wanted, same_but_for_case)).collect();
    if wanted.schema.is_none() {
        // A table hides those of the same name that come later in the search path.
        alike.sort_by_key(|table| (&table.name, table.search_rank));
        alike.dedup_by_key(|table| &table.name);
    }
    let hint = match alike[..] {
        [table] => return Ok(table),
        [] => hint(&wanted.name, &known.iter().map(|table| (&*table.name, table.to_string())).collect::<Vec<_>>()),
        _ => ambiguous(alike.iter()),
    };
    Err(Unanswerable(format!("the warehouse has no table \"{wanted}\"{hint}")))
}

/// `candidates` pairs the name to compare with the name to show.
fn hint(wanted: &str, candidates: &[(&str, String)]) -> String {
    const SHOWN: usize = 8;
    let near = nearest(wanted, candidates.iter().map(|(name, _)| *name));
    let shown = candidates.iter().filter(|(name, _)| near.is_none_or(|near| near == *name));
    let names: Vec<_> = shown.take(SHOWN).map(|(_, shown)| format!("\"{shown}\"")).collect();
    match near {
        Some(_) => format!("; did you mean {}?", names.join(" or ")),
        None if names.is_empty() => String::new(),
        None => format!("; it has {}{}", names.join(", "), if candidates.len() > SHOWN { " and more" } else { "" }),
    }
}

fn ambiguous(names: impl Iterator<Item = impl fmt::Display>) -> String {
    let names: Vec<_> = names.map(|name| format!("\"{name}\"")).collect();
    format!("; {} differ from it only by case, so name one exactly", names.join(" and "))
}
