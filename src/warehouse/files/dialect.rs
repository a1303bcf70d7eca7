//! DataFusion's SQL.

use bigdecimal::BigDecimal;
use chrono::{DateTime, NaiveDateTime, Utc};
use sqlparser::dialect::PostgreSqlDialect;

use super::Files;
use crate::plan::{Dialect, Words, aggregate_by_case, text_literal};
use crate::rules::{Column, ColumnType, Flavour, Pattern, TimeKind, plain};
use crate::warehouse::decimals;

fn hex(value: &str) -> String {
    format!("encode(CAST({value} AS bytea), 'hex')")
}

impl Dialect for Files {
    fn grammar(&self) -> &dyn sqlparser::dialect::Dialect {
        &PostgreSqlDialect {}
    }

    /// Tables and columns have their names in lower case, however a file spells them.
    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.to_lowercase().replace('"', "\"\""))
    }

    /// A window would hold all failing rows in memory.
    fn can_materialize(&self) -> bool {
        true
    }

    fn max_select_items(&self) -> usize {
        1000
    }

    /// Nothing counts bits, but their sum differs from their union if one repeats.
    fn words(&self, value: &str) -> Option<Words> {
        let bit = format!("1 << ({value} & 31)");
        Some(Words { word: format!("{value} >> 5"), has_repeats: format!("sum({bit}) <> bit_or({bit})") })
    }

    /// `FILTER` would copy all columns of the rows that pass it.
    fn aggregate_where(&self, function: &str, value: &str, condition: &str) -> String {
        match value {
            "*" => format!("count(nullif({condition}, FALSE))"),
            _ => aggregate_by_case(function, value, condition),
        }
    }

    fn printable(&self, value: &str, column: &Column) -> String {
        match &*column.declared {
            "real" => format!("CAST({} AS double)", self.as_text(value)),
            "bytes" => hex(value),
            "uuid" => format!(
                "regexp_replace({}, '(.{{8}})(.{{4}})(.{{4}})(.{{4}})', '${{1}}-${{2}}-${{3}}-${{4}}-')",
                hex(value)
            ),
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

    fn can_hold(&self, column: &Column, text: &str) -> bool {
        column.declared != "uuid" || uuid::Uuid::try_parse(text).is_ok() && matches!(text.len(), 32 | 36)
    }

    fn text(&self, value: &str, column: &Column) -> String {
        if column.declared == "text" { value.into() } else { self.as_text(&self.printable(value, column)) }
    }

    fn matches(&self, value: &str, pattern: &Pattern) -> String {
        // The branch that never matches keeps the pattern from being rewritten as LIKE.
        format!("regexp_like({value}, {})", text_literal(&format!("(?:{})|a^", pattern.written(Flavour::JAVA))))
    }

    fn number(&self, number: &BigDecimal, column: &Column) -> String {
        match column.kind {
            ColumnType::Float => {
                let is_single = column.declared == "real" && decimals::fits_single_precision(number);
                format!("CAST('{}' AS {})", number.to_scientific_notation(), if is_single { "real" } else { "double" })
            }
            _ => plain(&decimals::stand_in(number, column)),
        }
    }

    fn not_a_number(&self, value: &str, column: &Column) -> Option<String> {
        (column.kind == ColumnType::Float).then(|| format!("isnan({value})"))
    }

    fn strays(&self, value: &str, column: &Column, expression: &str, tolerance: &str) -> String {
        format!("{} > {tolerance}", decimals::distance(value, column, expression, "real"))
    }

    fn sum(&self, value: &str, column: &Column, over: &dyn Fn(&str, &str) -> String) -> String {
        decimals::sum(self, value, column, over)
    }

    fn instant(&self, now: DateTime<Utc>) -> String {
        format!("cast_to_type({}, now())", self.time_bound(TimeKind::Instant, now.naive_utc()))
    }

    /// A literal would be in nanoseconds.
    fn time_bound(&self, kind: TimeKind, bound: NaiveDateTime) -> String {
        match kind {
            TimeKind::Date => format!("CAST({} AS date)", bound.and_utc().timestamp().div_euclid(86_400)),
            TimeKind::WallClock => format!("arrow_cast({}, 'Timestamp(µs)')", bound.and_utc().timestamp_micros()),
            TimeKind::Instant => {
                format!("arrow_cast({}, 'Timestamp(µs, \"UTC\")')", bound.and_utc().timestamp_micros())
            }
        }
    }

    fn epoch_micros(&self, value: &str, kind: TimeKind) -> String {
        format!("{}{}", self.whole(value), if kind == TimeKind::Date { " * 86400000000" } else { "" })
    }
}
