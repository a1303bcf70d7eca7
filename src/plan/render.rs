//! Writes conditions and measures as SQL about one table.

use bigdecimal::BigDecimal;

use super::{Dialect, aggregates};
use crate::rules::{Column, ColumnType, Comparison, Condition, Literal, Lookup, Measure, Nulls, TableId, plain};

#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub dialect: &'a dyn Dialect,
    pub table: &'a TableId,
}

fn operator(is: Comparison) -> &'static str {
    match is {
        Comparison::Less => "<",
        Comparison::AtMost => "<=",
        Comparison::Equal => "=",
        Comparison::AtLeast => ">=",
        Comparison::Greater => ">",
    }
}

pub fn opposite(is: Comparison) -> &'static str {
    match is {
        Comparison::Less => ">=",
        Comparison::AtMost => ">",
        Comparison::Equal => "<>",
        Comparison::AtLeast => "<",
        Comparison::Greater => "<=",
    }
}

fn either(tests: impl Iterator<Item = String>) -> String {
    match &tests.collect::<Vec<_>>()[..] {
        [] => "1 = 0".into(),
        [only] => only.clone(),
        several => format!("({})", several.join(" OR ")),
    }
}

impl<'a> Renderer<'a> {
    pub fn about(self, table: &'a TableId) -> Self {
        Self { table, ..self }
    }

    /// The table gets no alias, so that a filter may name it.
    pub fn table(&self) -> String {
        self.dialect.table(self.table)
    }

    /// `FROM`, and `WHERE` if it is needed.
    pub fn rows(&self, among: &Condition) -> String {
        let test =
            if *among == Condition::ALWAYS { String::new() } else { format!(" WHERE {}", self.condition(among)) };
        format!("FROM {}{test}", self.table())
    }

    pub fn column(&self, column: &Column) -> String {
        self.dialect.quote(&column.name)
    }

    pub fn key(&self, column: &Column) -> String {
        self.dialect.key(&self.column(column), column, column)
    }

    pub fn text(&self, column: &Column) -> String {
        self.dialect.text(&self.column(column), column)
    }

    pub fn printable(&self, column: &Column) -> String {
        self.dialect.printable(&self.column(column), column)
    }

    pub fn condition(&self, condition: &Condition) -> String {
        let dialect = self.dialect;
        match condition {
            Condition::All(parts) if parts.is_empty() => "1 = 1".into(),
            Condition::Any(parts) if parts.is_empty() => "1 = 0".into(),
            Condition::All(parts) => join(parts, " AND ", |part| self.nested(part)),
            Condition::Any(parts) => join(parts, " OR ", |part| self.nested(part)),
            Condition::Not(inner) => format!("NOT ({})", self.condition(inner)),
            Condition::Guarded(both) => {
                format!("CASE WHEN {} THEN {} ELSE FALSE END", self.condition(&both[0]), self.condition(&both[1]))
            }
            Condition::IsNull(column) => dialect.is_null(&self.column(column)),
            Condition::Sql(expression) => format!("({expression})"),
            Condition::Time { column, kind, is, bound } => {
                format!(
                    "{} {} {}",
                    dialect.time(&self.column(column), *kind),
                    operator(*is),
                    dialect.time_bound(*kind, *bound)
                )
            }
            Condition::WrittenAs(column, kind) => dialect.written_as(&self.column(column), *kind),
            Condition::NotATime(column) => dialect.not_a_time(&self.column(column)),
            Condition::Outside(column, bounds) => self.outside(column, bounds),
            Condition::Unlike(own, is, other) => self.unlike(own, *is, other),
            Condition::Strays { column, expression, tolerance } => {
                dialect.strays(&self.column(column), column, &format!("({expression})"), &plain(tolerance))
            }
            Condition::In(column, values) => self.among(column, &values.0),
            Condition::Length(column, is, bound) => {
                format!("{} {} {}", dialect.length(&self.text(column)), operator(*is), plain(bound))
            }
            Condition::Matches(column, pattern) => dialect.matches(&self.text(column), pattern),
            Condition::StartsVisibly(column) => dialect.starts_visibly(&self.text(column)),
            Condition::BadCheckDigit(column) => self.bad_check_digit(column),
        }
    }

    /// The rows that a measure is about. For repeats, this is a test of a group, whose size is `copies`.
    pub fn rows_of(&self, measure: &Measure, copies: &str) -> String {
        match measure {
            Measure::Repeats { key, nulls, .. } => {
                // In HAVING, not every engine takes an expression of GROUP BY.
                let is_null = |value| {
                    if copies == "count(*)" { format!("count({value}) = 0") } else { format!("{value} IS NULL") }
                };
                let any_null = join(key, " OR ", |column| is_null(self.column(column)));
                match nulls {
                    Nulls::Fail => format!("{copies} > 1 OR ({any_null})"),
                    Nulls::Pass => format!("{copies} > 1 AND NOT ({any_null})"),
                    Nulls::Equal => format!("{copies} > 1"),
                }
            }
            Measure::Orphans(lookup) => self.orphaned(lookup),
            _ => self.condition(among_of(measure)),
        }
    }

    /// The measure as one of several aggregates over all rows, if it can be one.
    pub fn shared(&self, measure: &Measure) -> Option<String> {
        let among =
            Some(among_of(measure)).filter(|among| **among != Condition::ALWAYS).map(|among| self.condition(among));
        let over = |function: &str, value: &str| match &among {
            Some(among) => self.dialect.aggregate_where(function, value, among),
            None => format!("{function}({value})"),
        };
        match measure {
            Measure::Aggregate(expression, _) => aggregates::rewrite(expression, self.dialect, &over),
            // No row is tested. A composite value, though, IS NULL if all of its fields are.
            Measure::Count(Condition::IsNull(column)) if column.kind != ColumnType::Other => {
                Some(format!("(count(*) - count({}))", self.column(column)))
            }
            _ => self.aggregate(measure, &over),
        }
    }

    /// The measure as an aggregate of the rows that `over` applies a function to.
    pub fn aggregate(&self, measure: &Measure, over: &dyn Fn(&str, &str) -> String) -> Option<String> {
        let dialect = self.dialect;
        Some(match measure {
            Measure::Count(_) => over("count", "*"),
            Measure::Latest { column, kind, .. } => {
                dialect.epoch_micros(&over("max", &dialect.time(&self.column(column), *kind)), *kind)
            }
            Measure::Sum(column, _) => dialect.sum(&self.column(column), column, over),
            Measure::Greatest(column, _) => over("max", &self.printable(column)),
            Measure::Distinct(column, _) => over("count", &format!("DISTINCT {}", self.key(column))),
            _ => return None,
        })
    }

    /// A query for people.
    pub fn failing_rows(&self, measure: &Measure) -> String {
        let failing = self.rows_of(measure, "assay_copies");
        match measure {
            Measure::Repeats { key, among, within, .. } => {
                let key = join(within.iter().chain(key), ", ", |column| self.key(column));
                let counted =
                    format!("SELECT *, count(*) OVER (PARTITION BY {key}) AS assay_copies {}", self.rows(among));
                format!("SELECT * FROM ({counted}) AS counted WHERE {failing}")
            }
            _ => format!("SELECT * FROM {} WHERE {failing}", self.table()),
        }
    }

    fn nested(&self, part: &Condition) -> String {
        match part {
            Condition::All(_) | Condition::Any(_) => format!("({})", self.condition(part)),
            _ => self.condition(part),
        }
    }

    fn outside(&self, column: &Column, bounds: &[(Comparison, BigDecimal)]) -> String {
        let value = self.column(column);
        let broken = bounds
            .iter()
            .map(|(is, bound)| format!("{value} {} {}", opposite(*is), self.dialect.number(bound, column)));
        // An upper bound already catches what is not a number.
        let is_open = !self.dialect.nan_is_greatest()
            || bounds.iter().all(|(is, _)| matches!(is, Comparison::Greater | Comparison::AtLeast));
        either(broken.chain(self.dialect.not_a_number(&value, column).filter(|_| is_open)))
    }

    fn unlike(&self, own: &Column, is: Comparison, other: &Column) -> String {
        let side = |column, against| self.dialect.comparable(&self.column(column), column, against, is);
        let no_number = |(column, against): (&Column, &Column)| {
            let test = self.dialect.not_a_number(&self.column(column), column).filter(|_| column.kind.is_number())?;
            Some(format!("({test} AND {} IS NOT NULL)", self.column(against)))
        };
        let broken = format!("{} {} {}", side(own, other), opposite(is), side(other, own));
        either([broken].into_iter().chain([(own, other), (other, own)].into_iter().filter_map(no_number)))
    }

    fn among(&self, column: &Column, values: &[Literal]) -> String {
        let is_text = values.iter().all(|value| matches!(value, Literal::Text(_)));
        let literals = values.iter().map(|value| match value {
            Literal::Boolean(truth) => truth.to_string(),
            Literal::Number(number) => self.dialect.number(number, column),
            Literal::Text(text) => self.dialect.literal(text),
        });
        let (value, literals) = (self.column(column), Vec::from_iter(literals));
        if is_text {
            self.dialect.among_texts(&value, column, &literals)
        } else {
            format!("{value} IN ({})", literals.join(", "))
        }
    }

    fn bad_check_digit(&self, column: &Column) -> String {
        let digits = format!("replace(replace({}, ' ', ''), '-', '')", self.text(column));
        let term = |place| {
            let digit = self.dialect.small_whole(&self.dialect.digit_from_end(&digits, place));
            // Every second digit counts as the sum of the digits of its double.
            if place % 2 == 1 {
                digit
            } else {
                self.dialect.small_whole(&format!("substring('0246813579', {digit} + 1, 1)"))
            }
        };
        format!("({}) % 10 <> 0", join(1..=19, " + ", term))
    }

    fn orphaned(&self, Lookup { parent, pairs, among, parent_filter, is_found }: &Lookup) -> String {
        let alias = if self.table.name.eq_ignore_ascii_case("parent") { "referenced" } else { "parent" };
        let table = self.dialect.quote(&self.table.name);
        let side = |owner: &str, column, against| {
            self.dialect.sought(&format!("{owner}.{}", self.column(column)), column, against)
        };
        let (own, theirs): (Vec<_>, Vec<_>) =
            pairs.iter().map(|(own, theirs)| (side(&table, own, theirs), side(alias, theirs, own))).unzip();
        let parent = match self.about(parent) {
            parent if *parent_filter == Condition::ALWAYS => parent.table(),
            parent => format!(
                "(SELECT {} {})",
                join(pairs, ", ", |(_, theirs)| self.column(theirs)),
                parent.rows(parent_filter)
            ),
        };
        let complete = join(pairs, " AND ", |(own, _)| format!("{} IS NOT NULL", self.column(own)));
        let missing = self.dialect.not_among(&own, &format!("{parent} AS {alias}"), &theirs);
        let filter = if *among == Condition::ALWAYS { String::new() } else { format!("{} AND ", self.nested(among)) };
        let found = || missing.strip_prefix("NOT ").map_or(format!("NOT {missing}"), String::from);
        format!("{filter}{complete} AND {}", if *is_found { found() } else { missing.clone() })
    }
}

/// The rows of its table that a measure reads.
pub fn among_of(measure: &Measure) -> &Condition {
    match measure {
        Measure::Count(among)
        | Measure::Latest { among, .. }
        | Measure::Sum(_, among)
        | Measure::Greatest(_, among)
        | Measure::Distinct(_, among)
        | Measure::Aggregate(_, among)
        | Measure::Elsewhere { among, .. }
        | Measure::Repeats { among, .. }
        | Measure::Orphans(Lookup { among, .. })
        | Measure::Sizes { among, .. } => among,
        Measure::Differences(diff, _) => &diff.among,
        Measure::PerGroup(_, inner) => among_of(inner),
    }
}

pub fn join<T>(items: impl IntoIterator<Item = T>, separator: &str, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect::<Vec<_>>().join(separator)
}
