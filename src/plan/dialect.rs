//! What differs between engines' SQL.

use chrono::{DateTime, NaiveDateTime, Utc};

use super::Shortcuts;
use crate::rules::{Column, ColumnType, Comparison, Pattern, TableId, TimeKind};
use bigdecimal::BigDecimal;

/// Finds repeats in few groups: neighbouring numbers share a word, in which each has a bit.
pub struct Words {
    /// The number of a value's word.
    pub word: String,
    /// Met by a word's group if one of its bits is set twice.
    pub has_repeats: String,
}

/// Arguments named `value` are SQL; names are not yet quoted.
pub trait Dialect: Sync {
    /// For reading users' SQL.
    fn grammar(&self) -> &dyn sqlparser::dialect::Dialect;

    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn literal(&self, text: &str) -> String {
        text_literal(text)
    }

    fn table(&self, id: &TableId) -> String {
        format!("{}.{}", self.quote(&id.schema), self.quote(&id.name))
    }

    /// True if failing rows are better counted through `WITH ... AS MATERIALIZED` than through a window.
    fn can_materialize(&self) -> bool {
        false
    }

    fn max_select_items(&self) -> usize;

    /// True if a statement runs on one thread of the server, so that the longest one is the run's time.
    fn is_serial(&self) -> bool {
        false
    }

    /// For a whole number, if the engine pays dearly for each group.
    fn words(&self, _value: &str) -> Option<Words> {
        None
    }

    /// Faster ways to the same numbers, if the engine has any.
    fn shortcuts(&self) -> Option<&dyn Shortcuts> {
        None
    }

    fn aggregate_where(&self, function: &str, value: &str, condition: &str) -> String {
        format!("{function}({value}) FILTER (WHERE {condition})")
    }

    fn as_text(&self, value: &str) -> String {
        format!("CAST({value} AS text)")
    }

    /// `value` in a form that the driver gives as text, with all of its digits.
    fn selected(&self, value: &str) -> String {
        self.as_text(value)
    }

    /// The decimal that a float shows.
    fn float_text(&self, value: &str) -> String {
        self.as_text(value)
    }

    /// `value` in a form that [`Self::as_text`] takes.
    fn printable(&self, value: &str, _column: &Column) -> String {
        value.into()
    }

    /// As a whole number of 64 bits.
    fn whole(&self, value: &str) -> String {
        format!("CAST({value} AS bigint)")
    }

    /// As the whole number that functions take for a place or a count.
    fn small_whole(&self, value: &str) -> String {
        format!("CAST({value} AS integer)")
    }

    fn is_null(&self, value: &str) -> String {
        format!("{value} IS NULL")
    }

    /// In characters.
    fn length(&self, value: &str) -> String {
        format!("length({value})")
    }

    /// `value` in a form that equals another exactly when the two are the same value, whatever the collation or
    /// the precision of `against`.
    fn key(&self, value: &str, column: &Column, against: &Column) -> String;

    /// From the form of [`Self::key`] back to the value.
    fn of_key(&self, key: &str, _column: &Column) -> String {
        key.into()
    }

    /// True if a window's frame is refused without `ORDER BY`.
    fn frames_need_order(&self) -> bool {
        false
    }

    /// As [`Self::key`], to compare two columns of one row.
    fn comparable(&self, value: &str, column: &Column, against: &Column, _is: Comparison) -> String {
        self.key(value, column, against)
    }

    /// As [`Self::key`], to look a value up in another table.
    fn sought(&self, value: &str, column: &Column, against: &Column) -> String {
        self.key(value, column, against)
    }

    /// False for a text that is no value of the column's type, if the engine would not say so itself.
    fn can_hold(&self, _column: &Column, _text: &str) -> bool {
        true
    }

    /// `value` as text that equals only the same characters.
    fn text(&self, value: &str, column: &Column) -> String;

    /// A value of another type is compared as that type, since its text may have several spellings.
    fn among_texts(&self, value: &str, column: &Column, literals: &[String]) -> String {
        let is_native = matches!(column.kind, ColumnType::Json | ColumnType::Other);
        format!("{} IN ({})", if is_native { value.into() } else { self.text(value, column) }, literals.join(", "))
    }

    /// Every aggregate function, if the engine lets a column stand outside of one and takes its value from some row.
    fn all_aggregates(&self) -> Option<&'static str> {
        None
    }

    /// `value` is in the form of [`Self::text`].
    fn matches(&self, value: &str, pattern: &Pattern) -> String;

    /// `value` is in the form of [`Self::text`].
    fn starts_visibly(&self, value: &str) -> String {
        format!("{value} BETWEEN '!' AND '~'")
    }

    /// One character, counted from 1 at the end of a text of at most 19, or else one that reads as 0.
    fn digit_from_end(&self, value: &str, place: usize) -> String {
        format!("substring(lpad({value}, 19, '0'), {}, 1)", 20 - place)
    }

    /// A number, in the precision of the column that it is compared with.
    fn number(&self, number: &BigDecimal, column: &Column) -> String;

    /// Met by a value that is neither NULL nor a number, if the column can hold one.
    fn not_a_number(&self, value: &str, column: &Column) -> Option<String>;

    /// True if such a value compares as greater than any number.
    fn nan_is_greatest(&self) -> bool {
        true
    }

    /// Met if `value` is further from `expression` than `tolerance`, or either is not a number.
    fn strays(&self, value: &str, column: &Column, expression: &str, tolerance: &str) -> String;

    /// The sum of the decimals that the values show. `over` applies an aggregate function.
    fn sum(&self, value: &str, column: &Column, over: &dyn Fn(&str, &str) -> String) -> String;

    /// Of two whole numbers that are not negative, rounded down.
    fn divide(&self, value: &str, by: i64) -> String {
        format!("({} / {by})", self.whole(value))
    }

    /// Met by a row whose `own` values, none of them NULL, are in no row of `parent` as `theirs`.
    fn not_among(&self, own: &[String], parent: &str, theirs: &[String]) -> String {
        not_exists(own, parent, theirs)
    }

    /// What `:now` stands for.
    fn instant(&self, now: DateTime<Utc>) -> String;

    /// `sql` without what only Assay's own connection knows.
    fn for_people(&self, sql: String) -> String {
        sql
    }

    /// `value` in a form that compares with [`Self::time_bound`].
    fn time(&self, value: &str, _kind: TimeKind) -> String {
        value.into()
    }

    fn time_bound(&self, kind: TimeKind, bound: NaiveDateTime) -> String;

    /// From the form of [`Self::time`] to microseconds since 1970.
    fn epoch_micros(&self, value: &str, kind: TimeKind) -> String;

    /// True if a session has an offset from UTC, and not a zone.
    fn has_one_offset(&self) -> bool {
        false
    }

    /// True if the engine has no time types, and so implements the two tests below.
    fn times_are_text(&self) -> bool {
        false
    }

    fn written_as(&self, _value: &str, _kind: TimeKind) -> String {
        "TRUE".into()
    }

    fn not_a_time(&self, _value: &str) -> String {
        "FALSE".into()
    }
}

/// A string in standard SQL, where a backslash is an ordinary character.
pub fn text_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// [`Dialect::not_among`] in standard SQL.
pub fn not_exists(own: &[String], parent: &str, theirs: &[String]) -> String {
    let equal: Vec<_> = theirs.iter().zip(own).map(|(theirs, own)| format!("{theirs} = {own}")).collect();
    format!("NOT EXISTS (SELECT 1 FROM {parent} WHERE {})", equal.join(" AND "))
}

/// [`Dialect::aggregate_where`] for an engine that has no `FILTER`.
pub fn aggregate_by_case(function: &str, value: &str, condition: &str) -> String {
    let (distinct, value) = value.strip_prefix("DISTINCT ").map_or(("", value), |value| ("DISTINCT ", value));
    format!("{function}({distinct}CASE WHEN {condition} THEN {} END)", if value == "*" { "1" } else { value })
}

/// A string for an engine that reads a backslash as an escape.
pub fn escaped_literal(text: &str) -> String {
    text_literal(&text.replace('\\', r"\\"))
}

/// `value`, hidden from a planner that believes declared keys and would drop the search for repeats or orphans.
pub fn opaque(value: &str) -> String {
    format!("CASE WHEN {value} = {value} THEN {value} END")
}
