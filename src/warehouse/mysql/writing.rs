//! MySQL's SQL for writing.

use super::MySql;
use crate::plan::Dialect;
use crate::plan::writing::WriteDialect;
use crate::rules::{Column, TableId};
use crate::warehouse::catalog::is_table;

impl WriteDialect for MySql {
    /// Triggers cannot be paused, and are hidden from a user who may not make them.
    fn facts_query(&self, table: &TableId) -> String {
        let [schema, name] = [&table.schema, &table.name].map(|name| self.literal(name));
        let chosen = is_table(self, table);
        format!(
            "SELECT 'stamped', column_name, '' FROM information_schema.columns WHERE {chosen} AND extra LIKE '%on update%'
             UNION ALL SELECT 'obstacle', '', 'the table may have UPDATE triggers, which only the TRIGGER privilege shows'
             FROM DUAL WHERE NOT EXISTS (
                 SELECT 1 FROM (SELECT grantee, privilege_type FROM information_schema.user_privileges
                     UNION ALL SELECT grantee, privilege_type FROM information_schema.schema_privileges WHERE {schema} LIKE table_schema
                     UNION ALL SELECT grantee, privilege_type FROM information_schema.table_privileges WHERE {chosen}) AS granted
                 WHERE privilege_type = 'TRIGGER' AND replace(grantee, char(39 USING utf8mb4), '') = current_user())
             UNION ALL SELECT 'obstacle', '', 'that would fire the table''s UPDATE triggers' FROM information_schema.triggers
             WHERE event_object_schema = {schema} AND event_object_table = {name} AND event_manipulation = 'UPDATE'
             UNION ALL SELECT 'obstacle', '', 'this is a view, or has no transactions' FROM information_schema.tables
             WHERE {chosen} AND NOT (engine <=> 'InnoDB')"
        )
    }

    fn audit_types(&self) -> [&'static str; 2] {
        ["json", "timestamp(6) NULL"]
    }

    fn convert(&self, value: &str, _column: &Column) -> String {
        value.into()
    }
}
