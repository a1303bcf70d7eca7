//! Trino.

mod dialect;
mod driver;
mod endpoint;
mod errors;
mod writing;

use std::collections::BTreeSet;

use futures::FutureExt;

use super::catalog::is_table;
use super::{Connection, Engine, Reply, Session};
use crate::plan::writing::WriteDialect;
use crate::plan::{Dialect, text_literal};
use crate::rules::{ColumnType, TableId, TableName, TimeKind};

pub struct Trino;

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
        let name = |given: &Option<String>, default: &str| {
            given.as_ref().map_or(default.into(), |name| text_literal(&name.to_lowercase()))
        };
        let listing = |table: &&TableName| {
            format!(
                "SELECT table_cat, table_schem, table_name, IF(table_schem = current_schema, '1'),
                   IF(table_cat IS DISTINCT FROM current_catalog, '1')
                 FROM system.jdbc.tables WHERE table_cat = {} AND table_schem = {}",
                name(&table.catalog, "current_catalog"),
                name(&table.schema, "current_schema")
            )
        };
        Vec::from_iter(wanted.iter().map(listing).collect::<BTreeSet<_>>()).join("\nUNION ")
    }

    /// Not every connector enforces NOT NULL, and none has keys. `ORDER BY` would take a worker, and three times as long.
    fn columns_query(&self, table: &TableId) -> String {
        format!(
            "SELECT column_name, data_type, data_type, '', '', '', '', '', ordinal_position
             FROM {}.information_schema.columns WHERE {}",
            self.quote(&table.catalog),
            is_table(self, table)
        )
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
