//! A statement that takes measures the plain way, on any engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::render::{Renderer, join};
use super::sampling::{self, SampleRows, Sampler};
use super::source::Source;
use crate::rules::{Amount, Column, ColumnType, MAX_GROUPS, Measure, Reading, Readings, Row, Unanswerable};

#[derive(Clone)]
pub struct Statement<'a> {
    renderer: Renderer<'a>,
    /// Of one family and one grouping.
    measures: Vec<&'a Measure>,
    /// For a key: what to show of its failing rows, and of how many.
    sample: Option<(&'a Sampler, u32)>,
}

impl<'a> Statement<'a> {
    pub(super) fn new(renderer: Renderer<'a>, measures: Vec<&'a Measure>, sample: Option<(&'a Sampler, u32)>) -> Self {
        Self { renderer, measures, sample }
    }

    pub fn sql(&self) -> String {
        match (self.sample, self.measures[0].grouping()) {
            (Some((_, limit)), _) => format!("{}\nLIMIT {limit}", self.unlimited()),
            (_, Some(_)) => format!("{}\nLIMIT {}", self.unlimited(), MAX_GROUPS + 1),
            _ => self.unlimited(),
        }
    }

    /// A cheaper query that gives no row if there is nothing to count.
    pub fn screening(&self) -> Option<String> {
        let (_, words) = self.renderer.suspect_words(self.measures[0])?;
        Some(format!("SELECT '' FROM ({words}) AS words LIMIT 1"))
    }

    /// What it then would answer.
    pub fn answer_of_nothing(&self) -> Vec<Row> {
        Vec::from_iter(self.sample.is_none().then(|| vec![Some("0".into())]))
    }

    /// Makes the engine check the statement without reading a row, so an error from it quotes none.
    pub fn rehearsal(&self) -> String {
        format!("{}\nLIMIT 0", self.unlimited())
    }

    /// Two statements that take the same measures, unless there is only one.
    pub fn halves(&self) -> Option<[Self; 2]> {
        let (first, second) = self.measures.split_at(self.measures.len() / 2);
        (!first.is_empty()).then(|| [first, second].map(|measures| Self::new(self.renderer, measures.to_vec(), None)))
    }

    pub(super) fn width(&self) -> usize {
        self.measures.len()
    }

    pub fn takes(&self, measure: &Measure) -> bool {
        self.measures.contains(&measure)
    }

    /// The same count, if this statement also shows rows.
    pub fn without_samples(&self) -> Option<Self> {
        self.sample.map(|_| Self { sample: None, ..self.clone() })
    }

    /// Puts halves, and halves of halves, back together.
    pub fn rejoin(parts: Vec<Self>) -> Option<Self> {
        parts.into_iter().reduce(|mut whole, part| {
            whole.measures.extend(part.measures);
            whole
        })
    }

    pub fn read(&self, mut rows: Vec<Row>, readings: &mut Readings, samples: &mut SampleRows) {
        if let (Some((sampler, _)), [measure]) = (self.sample, &self.measures[..]) {
            // Each failing row comes with the count of all of them.
            let count = rows.first().map_or(Some("0".into()), |row| row.first().cloned().flatten());
            let values = rows.into_iter().map(|row| row.into_iter().skip(1).collect()).collect();
            samples.insert((*measure).clone(), (sampler.selected().cloned().collect(), values));
            rows = vec![vec![count]];
        }
        let columns = self.measures[0].grouping().map_or(&[][..], |grouping| &grouping.columns);
        let width = columns.len();
        let is_narrow = rows.iter().any(|row| row.len() < width + self.measures.len());
        let mut insert = |reading: &dyn Fn(usize) -> Reading| {
            self.measures
                .iter()
                .enumerate()
                .for_each(|(place, measure)| readings.insert((*measure).clone(), Ok(reading(place))));
        };
        match rows.len() {
            count if count > MAX_GROUPS => {
                self.fail(&Unanswerable(format!("groupBy gives more than {MAX_GROUPS} groups")), readings)
            }
            _ if width > 0 && !is_narrow => {
                let split = |mut row: Row| (row.drain(..width).zip(columns).map(group_name).collect(), row);
                let (count, groups) = (rows.len(), Arc::new(rows.into_iter().map(split).collect::<BTreeMap<_, _>>()));
                match groups.len() == count {
                    true => insert(&|place| Reading::PerGroup(groups.clone(), place)),
                    false => self
                        .fail(&Unanswerable("two groups are written alike, and cannot be told apart".into()), readings),
                }
            }
            1 if !is_narrow => insert(&|place| Reading::One(rows[0][place].clone())),
            _ => self.fail(&Unanswerable("the warehouse's answer has an unexpected shape".into()), readings),
        }
    }

    pub fn fail(&self, cause: &Unanswerable, readings: &mut Readings) {
        for measure in &self.measures {
            readings.insert((*measure).clone(), Err(cause.clone()));
        }
    }

    fn unlimited(&self) -> String {
        if let Some((sampler, _)) = self.sample {
            return self.with_samples(sampler);
        }
        let Source { rows, groups, items } = self.renderer.source(&self.measures);
        let (dialect, columns) =
            (self.renderer.dialect, self.measures[0].grouping().into_iter().flat_map(|it| &it.columns));
        let names = groups.iter().zip(columns).map(|(key, column)| dialect.of_key(key, column));
        let selected = join(names.chain(items), ",\n  ", |value| dialect.selected(&value));
        let grouped = if groups.is_empty() { String::new() } else { format!("\nGROUP BY {}", groups.join(", ")) };
        format!("SELECT\n  {selected}\n{rows}{grouped}")
    }

    fn with_samples(&self, sampler: &Sampler) -> String {
        let (renderer, dialect, measure) = (self.renderer, self.renderer.dialect, self.measures[0]);
        let is_grouped = matches!(measure, Measure::Repeats { .. });
        let (copies, rows) = if is_grouped {
            ("count(*)", renderer.repeats(measure))
        } else {
            ("1", renderer.source(&self.measures).rows)
        };
        let columns = || sampler.selected().enumerate();
        let kept = join(columns(), ", ", |(index, column)| {
            format!(
                "{} AS c{index}",
                match (is_grouped, column.kind) {
                    (true, ColumnType::Text | ColumnType::Float) => dialect.of_key(&renderer.key(column), column),
                    (true, _) => dialect.printable(&renderer.key(column), column),
                    (false, _) => renderer.printable(column),
                }
            )
        });
        let shown = join(columns(), ", ", |(index, _)| sampling::shown(dialect, &format!("c{index}")));
        if !dialect.can_materialize() {
            return format!(
                "SELECT {}, {shown} FROM (SELECT {copies} AS copies, {kept} {rows}) AS failing",
                dialect.as_text("sum(copies) OVER ()")
            );
        }
        // Materialized, or the LIMIT would tempt the planner into a nested loop.
        format!(
            "WITH failing AS MATERIALIZED (SELECT {copies} AS copies, {kept} {rows})\nSELECT {}, {shown} FROM failing",
            dialect.as_text("(SELECT sum(copies) FROM failing)")
        )
    }
}

/// Two statements may write one number as 1 and as 1.00.
fn group_name((text, column): (Option<String>, &Column)) -> Option<String> {
    let number = text.as_deref().filter(|_| column.kind.is_number()).and_then(Amount::read).flatten();
    number.map(|number| number.to_string()).or(text)
}
