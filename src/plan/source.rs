//! The rows that a statement aggregates: the table's own, or those of a subquery that has grouped them.

use super::Words;
use super::render::{Renderer, among_of, join, opposite};
use crate::api::Interval;
use crate::rules::{
    Change, Column, ColumnType, Condition, Diff, Figure, Intervals, Measure, Nulls, Parts, QUARTER_HOUR, plain,
};

/// From a first of March 5,200 years before the year 0 to 1970, so that no division meets a negative number.
const DAYS_BEFORE_1970: i64 = 719_468 + 13 * 146_097;

pub struct Source {
    /// `FROM`, and perhaps `WHERE`.
    pub rows: String,
    /// With `groupBy`, the values that make a group.
    pub groups: Vec<String>,
    /// One aggregate for each measure. More may follow.
    pub items: Vec<String>,
}

/// What measures must have in common to be taken by one statement.
#[derive(PartialEq, Eq, Hash)]
pub enum Family<'a> {
    Rows,
    Sizes(&'a Parts, &'a Condition),
    Diff(&'a Diff),
    Alone(&'a Measure),
}

impl Renderer<'_> {
    pub fn family<'m>(&self, measure: &'m Measure) -> Family<'m> {
        match measure.inner() {
            Measure::Sizes { parts, among, .. } => Family::Sizes(parts, among),
            Measure::Differences(diff, _) => Family::Diff(diff),
            Measure::Count(_) | Measure::Latest { .. } => Family::Rows,
            inner if self.shared(inner).is_some() => Family::Rows,
            inner => Family::Alone(inner),
        }
    }

    /// `measures` are of one family and one grouping.
    pub fn source(&self, measures: &[&Measure]) -> Source {
        let (first, grouping) = (measures[0].inner(), measures[0].grouping());
        let keys = |columns: &[Column]| columns.iter().map(|column| self.key(column)).collect::<Vec<_>>();
        let groups = grouping.map_or(Vec::new(), |grouping| keys(&grouping.columns));
        let derived = |select: String, item: &dyn Fn(&Measure) -> String| Source {
            rows: format!("FROM ({select}) AS parts"),
            groups: (0..groups.len()).map(|index| format!("g{index}")).collect(),
            items: measures.iter().map(|measure| item(measure.inner())).collect(),
        };
        // Counting too makes the statement an aggregate, whatever the user wrote.
        let users = |expression: &str| vec![format!("({expression})"), "count(*)".into()];
        let whole = |function: &str, value: &str| format!("{function}({value})");

        match first {
            Measure::Sizes { parts, among, .. } => {
                derived(self.sizes(parts, among, &groups), &|measure| self.figure(measure))
            }
            Measure::Differences(diff, _) => derived(self.differences(diff), &change),
            Measure::Repeats { .. } => {
                derived(format!("SELECT {}count(*) AS copies {}", named(&groups), self.repeats(first)), &|_| {
                    "coalesce(sum(copies), 0)".into()
                })
            }
            Measure::Orphans(_) => Source {
                rows: format!("FROM {} WHERE {}", self.table(), self.rows_of(first, "")),
                groups,
                items: vec!["count(*)".into()],
            },
            Measure::Elsewhere { table, expression, among, groups } => {
                Source { rows: self.about(table).rows(among), groups: keys(groups), items: users(expression) }
            }
            Measure::Aggregate(expression, among) if measures.len() == 1 => {
                Source { rows: self.rows(among), groups, items: users(expression) }
            }
            // A measure that is alone selects its rows in WHERE, where indexes apply.
            _ if measures.len() == 1 => Source {
                rows: self.rows(among_of(first)),
                groups,
                items: self.aggregate(first, &whole).into_iter().collect(),
            },
            _ => Source {
                rows: self.rows(grouping.map_or(&Condition::ALWAYS, |grouping| &grouping.among)),
                groups,
                items: measures.iter().filter_map(|measure| self.shared(measure.inner())).collect(),
            },
        }
    }

    /// From `FROM` on, a query with a row for each key that fails.
    pub fn repeats(&self, measure: &Measure) -> String {
        let columns =
            if let Measure::Repeats { key, within, .. } = measure { [&within[..], key].concat() } else { Vec::new() };
        let key = join(&columns, ", ", |column| self.key(column));
        let rows = match self.suspect_words(measure) {
            Some((word, words)) => format!(
                "FROM {} WHERE {word} IN (SELECT word FROM ({words}) AS words) AND ({})",
                self.table(),
                self.condition(among_of(measure))
            ),
            None => self.rows(among_of(measure)),
        };
        format!("{rows} GROUP BY {key} HAVING {}", self.rows_of(measure, "count(*)"))
    }

    /// For a key of one whole number: a row's word, and a query for the words that hold a key that fails.
    pub fn suspect_words(&self, measure: &Measure) -> Option<(String, String)> {
        let Measure::Repeats { key, within, nulls, among } = measure else { return None };
        let ([column @ Column { kind: ColumnType::Integer, .. }], []) = (&key[..], &within[..]) else { return None };
        let value = self.key(column);
        let Words { word, has_repeats } = self.dialect.words(&value)?;
        let has_nulls = if *nulls == Nulls::Pass { String::new() } else { format!(" OR count({value}) < count(*)") };
        let word = format!("coalesce({word}, 0)");
        let words = format!("SELECT {word} AS word {} GROUP BY 1 HAVING {has_repeats}{has_nulls}", self.rows(among));
        Some((word, words))
    }

    /// A row for each part, with its `size`, and for an interval its number as `place`.
    fn sizes(&self, parts: &Parts, among: &Condition, groups: &[String]) -> String {
        match parts {
            Parts::Values(columns) => {
                let key =
                    join(groups.iter().cloned().chain(columns.iter().map(|column| self.key(column))), ", ", |value| {
                        value
                    });
                format!("SELECT {}count(*) AS size {} GROUP BY {key}", named(groups), self.rows(among))
            }
            Parts::Intervals(intervals) => self.intervals(intervals, among, groups),
        }
    }

    /// Rows are first counted by the quarter hour, so that the zone's arithmetic is done on few of them.
    fn intervals(
        &self,
        Intervals { column, interval, clocks }: &Intervals,
        among: &Condition,
        groups: &[String],
    ) -> String {
        let divide = |value: &str, by| self.dialect.divide(value, by);
        let by_clock = |value: &dyn Fn(usize) -> String| {
            let branches = join(clocks.iter().enumerate(), " ", |(index, clock)| {
                format!("WHEN {} THEN {}", self.condition(&clock.applies), value(index))
            });
            format!("CASE {branches} END")
        };
        let micros = by_clock(&|index| {
            self.dialect.epoch_micros(&self.dialect.time(&self.column(column), clocks[index].kind), clocks[index].kind)
        });
        let quarter = divide(
            &format!("{micros} + {}", DAYS_BEFORE_1970 * 86_400_000_000),
            QUARTER_HOUR.num_seconds() * 1_000_000,
        );
        let rows = self.rows(&Condition::IsNull(column.clone()).negated().among(among));
        let first = |count: usize| join(1..=groups.len() + count, ", ", |place| place.to_string());
        let clock = by_clock(&|index| index.to_string());
        let quarters = format!(
            "SELECT {}{clock} AS clock, {quarter} AS quarter, count(*) AS size {rows} GROUP BY {}",
            named(groups),
            first(2)
        );

        let passed_on = join(0..groups.len(), "", |index| format!("g{index}, "));
        let regroup = |place: String, below: String| {
            format!(
                "SELECT {passed_on}{place} AS place, sum(size) AS size FROM ({below}) AS finer GROUP BY {}",
                first(1)
            )
        };
        let shift = join(clocks.iter().enumerate(), " ", |(index, clock)| {
            format!("WHEN {index} THEN {}", shift_of(&clock.shifts))
        });
        let even = regroup(
            divide(&format!("quarter + CASE clock {shift} END"), if *interval == Interval::Hour { 4 } else { 96 }),
            quarters,
        );
        match interval {
            Interval::Hour | Interval::Day => even,
            // Day 0 was a Wednesday.
            Interval::Week => regroup(divide("place + 2", 7), even),
            // From March on, centuries, years and months each have a regular length in quarter or fifth days.
            Interval::Month => {
                let (century, in_century) =
                    (divide("4 * place + 3", 146_097), format!("(4 * {} + 3)", divide("(4 * place + 3) % 146097", 4)));
                let month = divide(&format!("5 * {} + 2", divide(&format!("{in_century} % 1461"), 4)), 153);
                regroup(format!("{century} * 1200 + {} * 12 + {month}", divide(&in_century, 1461)), even)
            }
        }
    }

    fn figure(&self, measure: &Measure) -> String {
        match measure {
            Measure::Sizes { figure: Figure::Span, .. } => "coalesce(max(place) - min(place) + 1, 0)".into(),
            Measure::Sizes { figure, parts, .. } => {
                // What is no real date, such as MySQL's zero, has no place.
                let counted = if let Parts::Intervals(_) = parts { "place" } else { "*" };
                let Figure::Outside(bounds) = figure else { return format!("count({counted})") };
                let outside = join(bounds, " OR ", |(is, bound)| format!("size {} {}", opposite(*is), plain(bound)));
                self.dialect.aggregate_where("count", counted, &outside)
            }
            _ => "count(*)".into(),
        }
    }

    /// For each id, how many rows only this table has and how many only the other.
    fn differences(&self, Diff { other, pairs, ids, among, other_filter }: &Diff) -> String {
        let value = |(index, (column, against))| {
            format!("{} AS c{index}", self.dialect.key(&self.column(column), column, against))
        };
        let own = join(pairs.iter().map(|(own, theirs)| (own, theirs)).enumerate(), ", ", value);
        let theirs = join(pairs.iter().map(|(own, theirs)| (theirs, own)).enumerate(), ", ", value);
        let both = format!(
            "SELECT {own}, 1 AS side {} UNION ALL SELECT {theirs}, -1 {}",
            self.rows(among),
            self.about(other).rows(other_filter)
        );
        let first = |count| join(0..count, ", ", |index| format!("c{index}"));
        let (all, id) = (first(pairs.len()), first(if *ids == 0 { pairs.len() } else { *ids }));
        let surplus =
            format!("SELECT {id}, sum(side) AS surplus FROM ({both}) AS sides GROUP BY {all} HAVING sum(side) <> 0");
        let side = |sign: &str| format!("sum(CASE WHEN {sign}surplus > 0 THEN {sign}surplus ELSE 0 END)");
        format!("SELECT {} AS here, {} AS there FROM ({surplus}) AS unmatched GROUP BY {id}", side(""), side("-"))
    }
}

fn change(measure: &Measure) -> String {
    let rows = match measure {
        Measure::Differences(_, Change::Added) => "here > there THEN here - there ELSE 0",
        Measure::Differences(_, Change::Removed) => "there > here THEN there - here ELSE 0",
        _ => "here < there THEN here ELSE there",
    };
    format!("coalesce(sum(CASE WHEN {rows} END), 0)")
}

fn named(groups: &[String]) -> String {
    join(groups.iter().enumerate(), "", |(index, value)| format!("{value} AS g{index}, "))
}

/// A binary search for the shift that holds at `quarter`.
fn shift_of(shifts: &[(i64, i64)]) -> String {
    match shifts.split_at(shifts.len() / 2) {
        ([], only) => only.first().map_or(0, |(_, shift)| *shift).to_string(),
        (early, late) => format!(
            "CASE WHEN quarter < {} THEN {} ELSE {} END",
            late[0].0 + DAYS_BEFORE_1970 * 96,
            shift_of(early),
            shift_of(late)
        ),
    }
}
