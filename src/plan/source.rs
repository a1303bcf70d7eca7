//! The rows that a statement aggregates: the table's own, or those of a subquery that has grouped them.

use super::Words;
use super::render::{Renderer, among_of, join, opposite};
use crate::rules::{Change, Column, ColumnType, Condition, Diff, Figure, Measure, Nulls, Parts, plain};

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

pub(super) fn named(groups: &[String]) -> String {
    join(groups.iter().enumerate(), "", |(index, value)| format!("{value} AS g{index}, "))
}
