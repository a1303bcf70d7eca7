//! MySQL's SQL, in its default mode.

use std::sync::LazyLock;

use bigdecimal::BigDecimal;
use chrono::{DateTime, Datelike, NaiveDateTime, Utc};
use chrono_tz::Tz;
use regex::Regex;
use sqlparser::dialect::MySqlDialect;

use super::MySql;
use crate::plan::{Dialect, Words, aggregate_by_case, escaped_literal, join};
use crate::rules::{ClockChange, Column, ColumnType, Comparison, Flavour, Pattern, TimeKind, plain};
use crate::warehouse::decimals;

const LAST_TIMESTAMP: DateTime<Utc> = DateTime::from_timestamp(1 << 31, 0).unwrap();

fn is_bytes(column: &Column) -> bool {
    ["binary", "varbinary"].iter().any(|name| column.declared.starts_with(name)) || column.declared.ends_with("blob")
}

fn is_single(column: &Column) -> bool {
    column.declared.starts_with("float")
}

/// The session's one offset serves only a zone whose clocks never change.
fn meets_another_clock(column: &Column, against: &Column) -> bool {
    let is_instant = |side: &Column| side.kind == ColumnType::Time(TimeKind::Instant);
    matches!(against.kind, ColumnType::Time(_))
        && is_instant(column) != is_instant(against)
        && clock_changes(column.zone).next().is_some()
}

fn clock_changes(zone: Tz) -> impl Iterator<Item = ClockChange> {
    ClockChange::between(DateTime::UNIX_EPOCH, LAST_TIMESTAMP, zone)
}

/// As a `datetime`. A server knows zones by name only if someone has loaded them, so the offsets are written out.
fn in_utc(value: &str, kind: TimeKind, zone: Tz) -> String {
    if kind == TimeKind::Instant {
        return format!("IF({value} > 0, CAST({value} AT TIME ZONE '+00:00' AS datetime(6)), {value})");
    }
    let changes = Vec::from_iter(clock_changes(zone));
    let walls = join(&changes, ",", |change| change.wall().format("%Y%m%d%H%M%S").to_string());
    let offsets = changes.iter().take(1).map(|first| first.old_offset).chain(changes.iter().map(|it| it.new_offset));
    let offsets = join(offsets, ",", |offset| offset.num_seconds().to_string());
    let era = format!("interval(floor(CAST({value} AS datetime(6)) + 0), {walls})");
    // Arithmetic has no answer for a zero date, or beyond the year 9999. No timestamp is near those.
    let shifted = format!("coalesce({value} - INTERVAL elt(1 + {era}, {offsets}) SECOND, {value})");
    format!("IF({value} BETWEEN '1969-01-01' AND '2039-01-01', {shifted}, {value})")
}

impl Dialect for MySql {
    fn grammar(&self) -> &dyn sqlparser::dialect::Dialect {
        &MySqlDialect {}
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn literal(&self, text: &str) -> String {
        escaped_literal(text)
    }

    /// Groups and samples pass through a temporary table, which in InnoDB has 1,017 columns.
    fn max_select_items(&self) -> usize {
        1000
    }

    fn is_serial(&self) -> bool {
        true
    }

    fn words(&self, value: &str) -> Option<Words> {
        let has_repeats = format!("count({value}) > bit_count(bit_or(1 << ({value} & 63)))");
        Some(Words { word: format!("{value} >> 6"), has_repeats })
    }

    fn aggregate_where(&self, function: &str, value: &str, condition: &str) -> String {
        aggregate_by_case(function, value, condition)
    }

    fn all_aggregates(&self) -> Option<&'static str> {
        Some(
            "avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max min std stddev stddev_pop \
              stddev_samp sum var_pop var_samp variance",
        )
    }

    fn as_text(&self, value: &str) -> String {
        format!("CAST({value} AS char)")
    }

    fn whole(&self, value: &str) -> String {
        format!("CAST({value} AS signed)")
    }

    fn small_whole(&self, value: &str) -> String {
        self.whole(value)
    }

    /// In WHERE, `IS NULL` may take a zero date for one.
    fn is_null(&self, value: &str) -> String {
        format!("{value} <=> NULL")
    }

    /// As text, bytes that are not UTF-8 would be NULL.
    fn printable(&self, value: &str, column: &Column) -> String {
        if is_bytes(column) {
            format!("hex({value})")
        } else if column.declared.starts_with("bit") {
            format!("CAST({value} AS unsigned)")
        } else {
            decimals::widened(self, value, column, "float", "log10")
        }
    }

    /// Against a value of another type, MySQL would read what it can of a text and ignore the rest.
    fn key(&self, value: &str, column: &Column, against: &Column) -> String {
        match column.kind {
            _ if is_bytes(column) != is_bytes(against) => {
                format!("CAST({} AS binary)", if is_bytes(column) { value.into() } else { self.text(value, column) })
            }
            _ if [column, against].iter().any(|side| matches!(side.kind, ColumnType::Text | ColumnType::Enum)) => {
                self.text(value, column)
            }
            ColumnType::Float => decimals::float_key(self, &self.printable(value, column), against),
            ColumnType::Time(kind) if meets_another_clock(column, against) => in_utc(value, kind, column.zone),
            ColumnType::Integer => self.printable(value, column),
            _ => value.into(),
        }
    }

    /// An enum has the order in which it was declared.
    fn comparable(&self, value: &str, column: &Column, against: &Column, is: Comparison) -> String {
        match column.kind {
            ColumnType::Enum if is != Comparison::Equal => format!("({value} + 0)"),
            _ => self.key(value, column, against),
        }
    }

    fn can_hold(&self, column: &Column, text: &str) -> bool {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^-?[0-9]{1,3}:[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?$").expect("a sound pattern")
        });
        match column.declared.split_once('(').unwrap_or((&column.declared, "")) {
            ("binary", size) => size == format!("{})", text.len()),
            ("year", _) => text.len() == 4 && text.bytes().all(|byte| byte.is_ascii_digit()),
            ("time", _) => TIME.is_match(text),
            _ => true,
        }
    }

    fn has_one_offset(&self) -> bool {
        true
    }

    /// The other binary collations ignore trailing spaces.
    fn text(&self, value: &str, column: &Column) -> String {
        match column.kind == ColumnType::Text && !column.collated {
            true => format!("{value} COLLATE utf8mb4_0900_bin"),
            false => format!("CONVERT({} USING utf8mb4) COLLATE utf8mb4_0900_bin", self.printable(value, column)),
        }
    }

    /// `IN` does not compare JSON.
    fn among_texts(&self, value: &str, column: &Column, literals: &[String]) -> String {
        match column.kind {
            ColumnType::Json => {
                format!("({})", join(literals, " OR ", |text| format!("{value} = CAST({text} AS json)")))
            }
            ColumnType::Other => format!("{value} IN ({})", literals.join(", ")),
            _ => format!("{} IN ({})", self.text(value, column), literals.join(", ")),
        }
    }

    fn length(&self, value: &str) -> String {
        format!("char_length({value})")
    }

    /// An empty pattern would be refused.
    fn matches(&self, value: &str, pattern: &Pattern) -> String {
        format!("regexp_like({value}, {}, 'c')", self.literal(&format!("(?:{})", pattern.written(Flavour::JAVA))))
    }

    fn number(&self, number: &BigDecimal, column: &Column) -> String {
        match column.kind {
            ColumnType::Float if is_single(column) && decimals::fits_single_precision(number) => {
                format!("CAST({} AS float)", number.to_scientific_notation())
            }
            ColumnType::Float => number.to_scientific_notation(),
            _ => plain(&decimals::stand_in(number, column)),
        }
    }

    fn not_a_number(&self, _value: &str, _column: &Column) -> Option<String> {
        None
    }

    fn strays(&self, value: &str, column: &Column, expression: &str, tolerance: &str) -> String {
        format!("{} > {tolerance}", decimals::distance(value, column, expression, "float"))
    }

    fn sum(&self, value: &str, column: &Column, over: &dyn Fn(&str, &str) -> String) -> String {
        decimals::sum(self, value, column, over)
    }

    fn divide(&self, value: &str, by: i64) -> String {
        format!("(({value}) DIV {by})")
    }

    fn instant(&self, now: DateTime<Utc>) -> String {
        format!("from_unixtime({})", plain(&BigDecimal::new(now.timestamp_micros().into(), 6)))
    }

    /// A bound beyond the type's range would be NULL or an error.
    fn time_bound(&self, kind: TimeKind, bound: NaiveDateTime) -> String {
        match (kind, bound.year()) {
            (TimeKind::Instant, _) => self.instant(bound.and_utc().clamp(DateTime::UNIX_EPOCH, LAST_TIMESTAMP)),
            (_, ..0) => "TIMESTAMP '0000-01-01 00:00:00'".into(),
            (_, 10_000..) => "TIMESTAMP '9999-12-31 23:59:59.999999'".into(),
            _ => bound.format("TIMESTAMP '%F %T%.f'").to_string(),
        }
    }

    fn epoch_micros(&self, value: &str, kind: TimeKind) -> String {
        match kind {
            TimeKind::Instant => format!("unix_timestamp({value}) * 1000000"),
            _ => format!("timestampdiff(microsecond, '1970-01-01', {value})"),
        }
    }
}
