//! Trino's SQL.

use bigdecimal::BigDecimal;
use chrono::{DateTime, NaiveDateTime, Utc};

use super::Trino;
use crate::plan::{Dialect, Words, join, not_exists, text_literal};
use crate::rules::{Column, ColumnType, Flavour, Pattern, TableId, TimeKind, plain};
use crate::warehouse::decimals;

/// Standard SQL, with FILTER and lambdas.
#[derive(Debug)]
struct Grammar;

impl sqlparser::dialect::Dialect for Grammar {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_ascii_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_ascii_alphanumeric() || character == '_'
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_lambda_functions(&self) -> bool {
        true
    }
}

impl Dialect for Trino {
    fn grammar(&self) -> &dyn sqlparser::dialect::Dialect {
        &Grammar
    }

    fn table(&self, id: &TableId) -> String {
        [&id.catalog, &id.schema, &id.name].map(|part| self.quote(part)).join(".")
    }

    /// Wider statements take seconds to plan, and come near the limit of a million characters.
    fn max_select_items(&self) -> usize {
        1000
    }

    fn words(&self, value: &str) -> Option<Words> {
        let (whole, place) = (self.whole(value), self.small_whole(&format!("bitwise_and({value}, 63)")));
        let bits = format!("bitwise_or_agg(bitwise_left_shift(BIGINT '1', {place}))");
        let has_repeats = format!("count({value}) > bit_count({bits}, 64)");
        Some(Words { word: format!("bitwise_right_shift({whole}, 6)"), has_repeats })
    }

    /// `NOT EXISTS` is planned as an outer join to the parent's groups, which costs twice as much. A NULL would spoil `IN`.
    fn not_among(&self, own: &[String], parent: &str, theirs: &[String]) -> String {
        match (own, theirs) {
            ([own], [theirs]) => {
                format!("NOT coalesce({own} IN (SELECT {theirs} FROM {parent} WHERE {theirs} = {theirs}), FALSE)")
            }
            _ => not_exists(own, parent, theirs),
        }
    }

    /// `FILTER` builds a mask of the rows first.
    fn aggregate_where(&self, function: &str, value: &str, condition: &str) -> String {
        match value {
            "*" => format!("count_if({condition})"),
            _ => format!("{function}({value}) FILTER (WHERE {condition})"),
        }
    }

    fn as_text(&self, value: &str) -> String {
        format!("CAST({value} AS varchar)")
    }

    fn printable(&self, value: &str, column: &Column) -> String {
        match column.declared.split('(').next().unwrap_or_default() {
            "real" => decimals::widened(self, value, column, "real", "log10"),
            "varbinary" => format!("to_hex({value})"),
            "json" => format!("json_format({value})"),
            "array" | "map" | "row" => format!("json_format(CAST({value} AS json))"),
            // The cast keeps the padding.
            "char" => format!("trim(TRAILING ' ' FROM {})", self.as_text(value)),
            _ => value.into(),
        }
    }

    fn key(&self, value: &str, column: &Column, against: &Column) -> String {
        match column.kind {
            ColumnType::Float => decimals::float_key(self, &self.printable(value, column), against),
            ColumnType::Text => self.text(value, column),
            _ => value.into(),
        }
    }

    /// NaN would not be found. Adding 0 makes -0 the same as 0.
    fn sought(&self, value: &str, column: &Column, against: &Column) -> String {
        let key = self.key(value, column, against);
        if [column.kind, against.kind] == [ColumnType::Float; 2] { format!("to_ieee754_64({key} + 0e0)") } else { key }
    }

    fn text(&self, value: &str, column: &Column) -> String {
        if column.declared.starts_with("varchar") { value.into() } else { self.as_text(&self.printable(value, column)) }
    }

    fn among_texts(&self, value: &str, column: &Column, literals: &[String]) -> String {
        let (value, literal): (_, &dyn Fn(&String) -> String) = match column.kind {
            ColumnType::Json => (value.into(), &|text| format!("json_parse({text})")),
            ColumnType::Other => (value.into(), &|text| format!("CAST({text} AS {})", column.declared)),
            _ => (self.text(value, column), &String::clone),
        };
        format!("{value} IN ({})", join(literals, ", ", literal))
    }

    fn matches(&self, value: &str, pattern: &Pattern) -> String {
        format!("regexp_like({value}, {})", text_literal(&format!("(?s){}", pattern.written(Flavour::JONI))))
    }

    fn number(&self, number: &BigDecimal, column: &Column) -> String {
        match column.kind {
            ColumnType::Float => {
                let is_single = column.declared == "real" && decimals::fits_single_precision(number);
                format!("{} '{}'", if is_single { "REAL" } else { "DOUBLE" }, number.to_scientific_notation())
            }
            // A bare whole number must fit 64 bits.
            _ => match plain(&decimals::stand_in(number, column)) {
                short if short.len() < 19 => short,
                long => format!("DECIMAL '{long}'"),
            },
        }
    }

    fn not_a_number(&self, value: &str, column: &Column) -> Option<String> {
        (column.kind == ColumnType::Float).then(|| format!("is_nan({value})"))
    }

    fn nan_is_greatest(&self) -> bool {
        false
    }

    fn strays(&self, value: &str, column: &Column, expression: &str, tolerance: &str) -> String {
        format!("NOT ({} <= {tolerance})", decimals::distance(value, column, expression, "real"))
    }

    fn sum(&self, value: &str, column: &Column, over: &dyn Fn(&str, &str) -> String) -> String {
        decimals::sum(self, value, column, over)
    }

    fn instant(&self, now: DateTime<Utc>) -> String {
        format!("at_timezone({}, current_timezone())", self.time_bound(TimeKind::Instant, now.naive_utc()))
    }

    fn time_bound(&self, kind: TimeKind, bound: NaiveDateTime) -> String {
        let written = match kind {
            TimeKind::Date => "DATE '%F'",
            TimeKind::WallClock => "TIMESTAMP '%F %T%.f'",
            TimeKind::Instant => "TIMESTAMP '%F %T%.f UTC'",
        };
        bound.format(written).to_string()
    }

    /// No function counts in microseconds, so the fraction is read from the text.
    fn epoch_micros(&self, value: &str, kind: TimeKind) -> String {
        let wall = format!(
            "CAST({value}{} AS timestamp(6))",
            if kind == TimeKind::Instant { " AT TIME ZONE 'UTC'" } else { "" }
        );
        format!(
            "(date_diff('second', TIMESTAMP '1970-01-01 00:00:00', date_trunc('second', {wall})) * 1000000 + {})",
            self.whole(&format!("substr({}, -6)", self.as_text(&wall)))
        )
    }
}
