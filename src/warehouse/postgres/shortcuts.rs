//! PostgreSQL's faster ways to a count.

use super::Postgres;
use super::dialect::FLAVOUR;
use crate::plan::{Bitmap, Dialect, Shortcuts, text_literal};
use crate::rules::{Column, ColumnType, Pattern, TableId};

/// Stands between joined values. Where a value holds one, the search answers NULL.
const SEPARATOR: char = '\u{1}';
/// Longer values are searched one by one, since compressed they take little of a slice but much memory.
const MAX_JOINED_BYTES: usize = 256;
/// 32 MiB.
const MAX_BITMAP_WORDS: u32 = 1 << 22;

impl Shortcuts for Postgres {
    fn fingerprint(&self, key: &[(String, &Column)]) -> String {
        match key {
            [(value, column)] if matches!(column.kind, ColumnType::Integer | ColumnType::Time(_)) => value.clone(),
            _ => key.iter().fold("0".into(), |seed, (value, column)| match column.kind {
                ColumnType::Text => format!("hashtextextended({value}::text COLLATE \"C\", {seed})"),
                ColumnType::Integer => format!("hashint8extended({value}, {seed})"),
                _ if column.declared == "uuid" => format!("uuid_hash_extended({value}, {seed})"),
                _ => format!("hash_record_extended(ROW({value}), {seed})"),
            }),
        }
    }

    /// `get_bit` counts from the first byte, which `int8send` fills with the highest bits: hence the XOR with 56.
    fn bitmap(&self, name: &str, keys: &str, value: &str) -> Bitmap {
        let definition = format!(
            "{name}_words AS MATERIALIZED (
  SELECT key::bigint >> 6 AS place, bit_or(1::bigint << ((key & 63)::int # 56)) AS word
  FROM ({keys}) AS parent WHERE key IS NOT NULL GROUP BY 1),
{name} AS MATERIALIZED (
  SELECT low << 6 AS low, (high << 6) + 63 AS high, CASE WHEN high - low < least(8 * words + 1024, {MAX_BITMAP_WORDS}) THEN (
    SELECT string_agg(int8send(coalesce(word, 0)), '' ORDER BY place)
    FROM generate_series(low, high) AS place LEFT JOIN {name}_words USING (place)) END AS bits
  FROM (SELECT min(place) AS low, max(place) AS high, count(*) AS words FROM {name}_words) AS span)"
        );
        let [low, high, bits] = ["low", "high", "bits"].map(|field| format!("(SELECT {field} FROM {name})"));
        Bitmap {
            definition,
            is_usable: format!("(SELECT bits IS NOT NULL FROM {name})"),
            lacks: format!(
                "CASE WHEN {value} BETWEEN {low} AND {high} THEN get_bit({bits}, {value} - {low}) = 0 ELSE {value} IS NOT NULL END"
            ),
        }
    }

    /// The engine builds its automaton anew for each search, which for a short value costs more than running it.
    fn count_in_bulk(&self, value: &str, pattern: &Pattern, is_found: bool, among: &str) -> Option<String> {
        let line = pattern.as_line(FLAVOUR, SEPARATOR).filter(|_| !(is_found && pattern.matches_empty_text()))?;
        let line = line.replace(SEPARATOR, r"\u0001");
        let short = format!("{among} AND octet_length({value}) <= {MAX_JOINED_BYTES}");
        let (joined, lines) = (
            self.aggregate_where("string_agg", &format!("{value}, chr(1)"), &short),
            self.aggregate_where("count", "*", &short),
        );
        let counted = match is_found {
            // Each line gets separators of its own, so that one match leaves the next its start.
            true => format!(
                "regexp_count(chr(1) || replace({joined}, chr(1), chr(1) || chr(1)) || chr(1), {})",
                text_literal(&format!(r"\u0001{line}\u0001"))
            ),
            // Each match is a run of good lines and one more. That is a bad one, or the empty one added at the end.
            false => format!(
                "regexp_count({joined} || (chr(1) || chr(1)), {}) - 1",
                text_literal(&format!(r"(?:{line}\u0001)*[^\u0001]*\u0001"))
            ),
        };
        let separators = format!("octet_length({joined}) - octet_length(replace({joined}, chr(1), ''))");
        let long = format!(
            "{among} AND octet_length({value}) > {MAX_JOINED_BYTES} AND {}{}",
            if is_found { "" } else { "NOT " },
            self.matches(value, pattern)
        );
        Some(format!(
            "CASE WHEN {lines} = 0 THEN 0 WHEN {separators} = {lines} - 1 THEN {counted} END + {}",
            self.aggregate_where("count", "*", &long)
        ))
    }

    fn on_pages(&self, first: u64, end: Option<u64>) -> String {
        format!("ctid >= '({first},0)'{}", end.map(|end| format!(" AND ctid < '({end},0)'")).unwrap_or_default())
    }
}

/// The pages of the table or of each partition, if all are heaps (method 2). `regexp_count` came with version 15.
pub fn pages_query(table: &TableId) -> String {
    let table = format!("to_regclass({})", text_literal(&Postgres.table(table)));
    format!(
        "SELECT CASE WHEN bool_and(f.relam = 2 AND NOT f.relhassubclass) AND current_setting('server_version_num')::int >= 150000
                     THEN json_agg(pg_relation_size(f.oid) / current_setting('block_size')::int) END
         FROM pg_catalog.pg_class f
         WHERE f.relkind <> 'p' AND f.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree({table})) || {table}::oid)"
    )
}
