//! A folder of CSV, JSON Lines and Parquet files, through DataFusion.

mod clocks;
mod coercion;
mod conversion;
mod dialect;
mod driver;
mod folder;
mod inference;
mod location;
mod partitions;
mod rows;
mod schemas;
mod tables;

use std::collections::BTreeSet;

use futures::FutureExt;

use super::{Connection, Engine, Reply, Session};
use crate::plan::Dialect;
use crate::rules::{ColumnType, TableId, TableName, TimeKind};

pub struct Files;

impl Engine for Files {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn connect<'a>(&self, session: &'a Session) -> Reply<'a, Box<dyn Connection>> {
        async move { driver::connect(session) }.boxed()
    }

    fn tables_query(&self, _wanted: &BTreeSet<&TableName>, _widely: bool) -> String {
        "SELECT '', 'public', name, '1' FROM folder.tables".into()
    }

    fn columns_query(&self, table: &TableId) -> String {
        format!(
            "SELECT name, declared, declared, '', '', '', '', '', place, no_number, no_time, no_order FROM columns.{}",
            self.quote(&table.name)
        )
    }

    fn column_type(&self, declared: &str) -> ColumnType {
        match declared.split('(').next().unwrap_or_default() {
            "date" => ColumnType::Time(TimeKind::Date),
            "timestamp" => ColumnType::Time(TimeKind::WallClock),
            "timestamptz" => ColumnType::Time(TimeKind::Instant),
            "bigint" => ColumnType::Integer,
            "decimal" => ColumnType::Decimal,
            "real" | "double" => ColumnType::Float,
            "text" => ColumnType::Text,
            "boolean" => ColumnType::Boolean,
            "null" => ColumnType::Untyped,
            _ => ColumnType::Other,
        }
    }
}
