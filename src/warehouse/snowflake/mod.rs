//! Snowflake.

mod account;
mod dialect;
mod driver;
mod key_pair;

use std::collections::BTreeSet;

use futures::FutureExt;

use super::catalog::is_table;
use super::{Connection, Engine, Reply, Session};
use crate::plan::writing::WriteDialect;
use crate::plan::{Dialect, join};
use crate::rules::{Column, ColumnType, TableId, TableName, TimeKind};

pub struct Snowflake;

impl Engine for Snowflake {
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

    /// Names are mostly written in lower case and stored in upper, so the wide listing keeps to the schemas that are
    /// meant: `information_schema` refuses to list too much.
    fn tables_query(&self, wanted: &BTreeSet<&TableName>, widely: bool) -> String {
        let named =
            wanted.iter().filter_map(|table| table.schema.as_ref()).map(|name| self.literal(&name.to_uppercase()));
        let names =
            format!("upper(table_name) IN ({})", join(wanted, ", ", |table| self.literal(&table.name.to_uppercase())));
        let schemas = join(named.collect::<BTreeSet<_>>(), "", |name| format!(", {name}"));
        let schemas = if widely {
            format!(" OR upper(table_schema) IN (upper(current_schema()){schemas})")
        } else {
            String::new()
        };
        format!(
            "SELECT table_catalog, table_schema, table_name, CASE WHEN table_schema = current_schema() THEN '1' END
             FROM information_schema.tables WHERE table_catalog = current_database() AND ({names}{schemas}) ORDER BY 4, 2, 3"
        )
    }

    /// No declared key is enforced.
    fn columns_query(&self, table: &TableId) -> String {
        format!(
            "SELECT column_name,
                    CASE WHEN data_type = 'NUMBER' THEN 'number(' || numeric_precision || ',' || numeric_scale || ')' ELSE lower(data_type) END,
                    CASE WHEN data_type = 'NUMBER' AND numeric_scale = 0 THEN 'INTEGER' ELSE data_type END,
                    '0', CASE WHEN collation_name <> '' THEN '1' END
             FROM information_schema.columns WHERE table_catalog = current_database() AND {} ORDER BY ordinal_position",
            is_table(self, table)
        )
    }

    fn column_type(&self, name: &str) -> ColumnType {
        match name {
            "DATE" => ColumnType::Time(TimeKind::Date),
            "TIMESTAMP_NTZ" => ColumnType::Time(TimeKind::WallClock),
            "TIMESTAMP_LTZ" | "TIMESTAMP_TZ" => ColumnType::Time(TimeKind::Instant),
            "INTEGER" => ColumnType::Integer,
            "NUMBER" => ColumnType::Decimal,
            "FLOAT" => ColumnType::Float,
            "TEXT" => ColumnType::Text,
            "BOOLEAN" => ColumnType::Boolean,
            "VARIANT" | "OBJECT" | "ARRAY" => ColumnType::Json,
            _ => ColumnType::Other,
        }
    }
}

impl WriteDialect for Snowflake {
    fn facts_query(&self, table: &TableId) -> String {
        format!(
            "SELECT 'obstacle', '', 'this is a view, or has rows elsewhere' FROM information_schema.tables
             WHERE table_catalog = current_database() AND {} AND (table_type <> 'BASE TABLE' OR is_dynamic = 'YES' OR is_iceberg = 'YES')",
            is_table(self, table)
        )
    }

    fn audit_types(&self) -> [&'static str; 2] {
        ["variant", "timestamp_tz"]
    }

    fn folded(&self, name: &str) -> String {
        name.to_uppercase()
    }

    fn convert(&self, value: &str, column: &Column) -> String {
        if column.kind == ColumnType::Json { format!("parse_json({value})") } else { value.into() }
    }
}
