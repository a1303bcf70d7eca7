//! Amazon Redshift.

mod dialect;
mod driver;

use std::collections::BTreeSet;

use futures::FutureExt;

use super::catalog::is_table;
use super::{Connection, Engine, Reply, Session};
use crate::plan::writing::WriteDialect;
use crate::plan::{Dialect, join};
use crate::rules::{Column, ColumnType, TableId, TableName, TimeKind};

pub struct Redshift;

/// `current_schema()` may not meet a system view, so the driver puts its value here.
const LISTING: &str = "SELECT table_catalog, table_schema, table_name, CASE WHEN table_schema = current_schema()";

impl Redshift {
    fn is_table(&self, table: &TableId) -> String {
        format!("table_catalog = current_database() AND {}", is_table(self, table))
    }
}

impl Engine for Redshift {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn write_dialect(&self) -> Option<&dyn WriteDialect> {
        Some(self)
    }

    fn connect<'a>(&self, session: &'a Session) -> Reply<'a, Box<dyn Connection>> {
        driver::connect(session).boxed()
    }

    /// The `svv_` views also know external tables and late-binding views.
    fn tables_query(&self, wanted: &BTreeSet<&TableName>, widely: bool) -> String {
        let chosen = match widely {
            true => "table_schema NOT IN ('pg_catalog', 'pg_internal', 'information_schema')".into(),
            false => format!("table_name IN ({})", join(wanted, ", ", |table| self.literal(&table.name))),
        };
        format!(
            "{LISTING} THEN 1 WHEN table_schema = 'public' THEN 2 END
             FROM svv_tables WHERE table_catalog = current_database() AND {chosen} ORDER BY 4, 2, 3"
        )
    }

    /// No declared key is enforced.
    fn columns_query(&self, table: &TableId) -> String {
        format!(
            "SELECT column_name,
                    coalesce(CASE WHEN data_type = 'numeric' THEN 'numeric(' || numeric_precision || ',' || numeric_scale || ')' END, data_type),
                    data_type, 0, CASE WHEN collation_name = 'case_insensitive' OR db_collation() = 'case_insensitive' THEN 1 END
             FROM svv_columns WHERE {} ORDER BY ordinal_position",
            self.is_table(table)
        )
    }

    /// An external table has Hive's names.
    fn column_type(&self, name: &str) -> ColumnType {
        match name.split('(').next().unwrap_or_default() {
            "date" => ColumnType::Time(TimeKind::Date),
            "timestamp" | "timestamp without time zone" => ColumnType::Time(TimeKind::WallClock),
            "timestamp with time zone" => ColumnType::Time(TimeKind::Instant),
            "smallint" | "integer" | "int" | "bigint" => ColumnType::Integer,
            "numeric" | "decimal" => ColumnType::Decimal,
            "real" | "double precision" | "double" => ColumnType::Float,
            "character varying" | "character" | "varchar" | "char" | "text" | "string" => ColumnType::Text,
            "boolean" => ColumnType::Boolean,
            "super" => ColumnType::Json,
            _ => ColumnType::Other,
        }
    }
}

impl WriteDialect for Redshift {
    fn facts_query(&self, table: &TableId) -> String {
        let chosen = self.is_table(table);
        format!(
            "SELECT 'obstacle', '', 'this is a view, or has rows elsewhere' FROM svv_tables WHERE {chosen} AND table_type <> 'BASE TABLE'"
        )
    }

    fn audit_types(&self) -> [&'static str; 2] {
        ["varchar(65535)", "timestamptz"]
    }

    fn convert(&self, value: &str, column: &Column) -> String {
        if column.kind == ColumnType::Json { format!("json_parse({value})") } else { value.into() }
    }
}
