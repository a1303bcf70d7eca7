//! MySQL.

mod dialect;
mod driver;
mod writing;

use std::collections::BTreeSet;

use futures::FutureExt;

use super::catalog::is_table;
use super::{Connection, Engine, Reply, Session};
use crate::plan::writing::WriteDialect;
use crate::plan::{Dialect, join};
use crate::rules::{ColumnType, TableId, TableName, TimeKind};

pub struct MySql;

impl Engine for MySql {
    fn dialect(&self) -> &dyn Dialect {
        self
    }

    fn write_dialect(&self) -> Option<&dyn WriteDialect> {
        Some(self)
    }

    fn connect<'a>(&self, session: &'a Session) -> Reply<'a, Box<dyn Connection>> {
        driver::connect(session).boxed()
    }

    fn tables_query(&self, wanted: &BTreeSet<&TableName>, widely: bool) -> String {
        let chosen = match widely {
            true => "table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')".into(),
            false => format!("table_name IN ({})", join(wanted, ", ", |table| self.literal(&table.name))),
        };
        format!(
            "SELECT '', table_schema, table_name, IF(table_schema = database(), '1', NULL) AS place
             FROM information_schema.tables WHERE {chosen} ORDER BY place DESC, 2, 3"
        )
    }

    /// Only a primary key proves anything, since a load under `unique_checks = 0` can put repeats into other indexes.
    /// A column counts as collated if it must be converted before it takes the binary collation.
    fn columns_query(&self, table: &TableId) -> String {
        let chosen = is_table(self, table);
        // A user with rights on some columns sees only those, and a part of a key is no key.
        let hidden = format!(
            "SELECT 1 FROM information_schema.statistics WHERE {chosen} AND index_name = 'PRIMARY'
             AND column_name NOT IN (SELECT column_name FROM information_schema.columns WHERE {chosen})"
        );
        let indexed = |test: String| {
            format!("column_name IN (SELECT column_name FROM information_schema.statistics WHERE {chosen} AND {test})")
        };
        format!(
            "SELECT column_name, column_type, data_type,
               IF(is_nullable = 'NO' AND EXISTS (
                 SELECT 1 FROM information_schema.tables WHERE {chosen} AND table_type = 'BASE TABLE'), '1', '0'),
               IF(character_set_name = 'utf8mb4' AND data_type <> 'set', '0', '1'), IF({}, '[\"PRIMARY\"]', ''), IF({}, '1', '0')
             FROM information_schema.columns WHERE {chosen} ORDER BY ordinal_position",
            indexed(format!("index_name = 'PRIMARY' AND NOT EXISTS ({hidden})")),
            indexed("seq_in_index = 1 AND index_type = 'BTREE' AND is_visible = 'YES'".into())
        )
    }

    fn keys_query(&self, table: &TableId) -> Option<String> {
        let chosen = is_table(self, table);
        Some(format!(
            "SELECT CASE WHEN constraint_name = 'PRIMARY' THEN 'p' WHEN referenced_table_name IS NULL THEN 'u' ELSE 'f' END, constraint_name,
                    column_name, referenced_table_schema, referenced_table_name, referenced_column_name, CAST(1000 + ordinal_position AS char)
             FROM information_schema.key_column_usage WHERE {chosen}
             UNION ALL SELECT 'v', '', '', '', '', '', '' FROM information_schema.tables WHERE {chosen} AND table_type = 'VIEW' ORDER BY 1, 2, 7"
        ))
    }

    fn schemas_are_databases(&self) -> bool {
        true
    }

    /// `year` is no number, since it would read a bound of 1 as 2001.
    fn column_type(&self, name: &str) -> ColumnType {
        match name {
            "date" => ColumnType::Time(TimeKind::Date),
            "datetime" => ColumnType::Time(TimeKind::WallClock),
            "timestamp" => ColumnType::Time(TimeKind::Instant),
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "bit" => ColumnType::Integer,
            "decimal" => ColumnType::Decimal,
            "float" | "double" => ColumnType::Float,
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "set" => ColumnType::Text,
            "enum" => ColumnType::Enum,
            "json" => ColumnType::Json,
            _ => ColumnType::Other,
        }
    }
}
