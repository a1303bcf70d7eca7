//! PostgreSQL's SQL for writing.

use super::Postgres;
use crate::plan::writing::{ScratchDialect, WriteDialect};
use crate::plan::{Dialect, text_literal};
use crate::rules::{Column, ColumnType, TableId};
use crate::warehouse::Batch;

impl WriteDialect for Postgres {
    fn facts_query(&self, table: &TableId) -> String {
        facts_query(table)
    }

    fn audit_types(&self) -> [&'static str; 2] {
        ["jsonb", "timestamptz"]
    }

    fn add_column(&self, table: &str, name: &str, declared: &str) -> String {
        format!("ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {name} {declared}")
    }

    /// A cast to `varchar(n)` would cut the text, where an assignment refuses it.
    fn convert(&self, value: &str, column: &Column) -> String {
        format!("CAST({value} AS {})", if column.kind == ColumnType::Text { "text" } else { &column.declared })
    }

    fn scratch(&self) -> Option<&dyn ScratchDialect> {
        Some(self)
    }
}

impl ScratchDialect for Postgres {
    fn scratch_schema(&self) -> &'static str {
        "pg_temp"
    }

    fn create_scratch(&self, name: &str, select: &str) -> String {
        format!("CREATE TEMP TABLE {name} ON COMMIT DROP AS {select}")
    }

    fn analyze(&self, name: &str) -> Option<String> {
        Some(format!("ANALYZE {name}"))
    }

    fn lock(&self, table: &str) -> Option<String> {
        Some(format!("LOCK TABLE {table} IN EXCLUSIVE MODE"))
    }

    fn max_name_bytes(&self) -> usize {
        63
    }

    fn insert_into(&self, table: &str, columns: &str) -> String {
        format!("INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE")
    }

    fn update_and_total(&self, change: &str, source: &str, totals: &str) -> Vec<String> {
        vec![format!("WITH written AS (UPDATE {change} RETURNING {source}.*) SELECT {totals} FROM written")]
    }

    fn entries(&self, array: &str) -> String {
        format!("jsonb_array_elements({array}::jsonb) WITH ORDINALITY AS entry (value, place)")
    }

    fn entry_field(&self, _array: &str, field: &str) -> String {
        format!("entry.value ->> '{field}'")
    }

    fn entry_list(&self, _array: &str) -> String {
        "string_agg(',' || entry.value::text, '' ORDER BY entry.place)".into()
    }
}

/// A `ctid` repeats across partitions and is reused after a vacuum, so a row's version is told by three things.
/// As a replica, a session fires only the triggers and rules that are set to fire on replicas.
fn facts_query(table: &TableId) -> String {
    let table = text_literal(&Postgres.table(table));
    format!(
        "WITH RECURSIVE tree (oid) AS (
             SELECT {table}::regclass::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = tree.oid
         ), hooks (name, mode) AS (
             SELECT tgname::text, tgenabled FROM pg_catalog.pg_trigger
             WHERE tgrelid IN (TABLE tree) AND NOT tgisinternal AND tgtype & 16 <> 0
               AND (cardinality(tgattr::int2[]) = 0 OR EXISTS (
                   SELECT FROM pg_catalog.pg_attribute WHERE attrelid = tgrelid AND attnum = ANY (tgattr) AND attname ILIKE 'peakaudit%'))
             UNION ALL SELECT rulename::text, ev_enabled FROM pg_catalog.pg_rewrite WHERE ev_class = {table}::regclass AND ev_type = '2'
         )
         SELECT 'identity', '', part FROM unnest(ARRAY['tableoid', 'ctid', 'xmin::text']) AS part
         UNION ALL SELECT 'obstacle', '', 'this is a view, or has rows elsewhere' FROM pg_catalog.pg_class
             WHERE oid IN (TABLE tree) AND relkind NOT IN ('r', 'p')
         UNION ALL SELECT 'obstacle', '', format('that would fire %s', name) FROM hooks
             WHERE mode = 'A' OR mode = 'R' AND EXISTS (SELECT FROM hooks WHERE mode = 'O')
         UNION ALL SELECT 'pause', '', 'SET LOCAL session_replication_role = replica' WHERE EXISTS (SELECT FROM hooks WHERE mode = 'O')
         UNION ALL SELECT CASE WHEN attgenerated <> '' THEN 'generated' ELSE 'default' END, attname::text,
                CASE WHEN attidentity <> '' THEN format('nextval(%L)', pg_get_serial_sequence({table}, attname))
                     ELSE coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) END
             FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type ON pg_type.oid = atttypid
             LEFT JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum
             WHERE attrelid = {table}::regclass AND attnum > 0 AND (attidentity <> '' OR adbin IS NOT NULL OR typdefaultbin IS NOT NULL)"
    )
}

/// The batch in COPY's text format.
pub fn copy_text(batch: &Batch) -> Vec<u8> {
    let mut text = Vec::with_capacity(batch.bytes());
    for (value, place) in batch.values().zip((1..=batch.columns.len()).cycle()) {
        let mut rest = value.map_or(&[][..], str::as_bytes);
        while let Some(special) = rest.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
            text.extend_from_slice(&rest[..special]);
            text.extend_from_slice(match rest[special] {
                b'\t' => b"\\t",
                b'\n' => b"\\n",
                b'\r' => b"\\r",
                _ => b"\\\\",
            });
            rest = &rest[special + 1..];
        }
        text.extend_from_slice(if value.is_some() { rest } else { b"\\N" });
        text.push(if place == batch.columns.len() { b'\n' } else { b'\t' });
    }
    text
}
