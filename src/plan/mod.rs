//! Turns a Suite and its table's columns into the fewest statements, and their answers into findings.
//! Sends none of them.

mod aggregates;
mod dialect;
mod intervals;
mod passes;
mod profiling;
mod quick;
mod render;
mod sampling;
mod shortcuts;
mod source;
mod statement;
mod user_sql;
pub mod writing;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;

pub use self::dialect::{Dialect, Words, aggregate_by_case, escaped_literal, not_exists, opaque, text_literal};
pub use self::passes::Pass;
pub use self::profiling::{Profiling, Summary};
pub use self::quick::QuickScan;
use self::render::Renderer;
pub use self::render::join;
use self::sampling::Sampler;
pub use self::sampling::{SampleRows, Sampling};
pub use self::shortcuts::{Bitmap, Shortcuts};
pub use self::statement::Statement;
use crate::api::Outcome;
pub use crate::rules::Row;
use crate::rules::{
    Column, Condition, Context, Measure, Question, Readings, Rule, Table, TableId, TableName, Unanswerable, Verdict,
};
use crate::suite::{Check, Finding, Suite};

/// A Suite's table, and those that its checks refer to.
pub struct Tables {
    pub checked: Table,
    pub referenced: HashMap<TableName, Result<Table, Unanswerable>>,
}

impl Tables {
    fn find(&self, id: &TableId) -> Option<&Table> {
        self.referenced.values().flatten().chain([&self.checked]).find(|table| table.id == *id)
    }
}

/// What holds for a whole run.
#[derive(Clone, Copy)]
pub struct Setting {
    pub now: DateTime<Utc>,
    pub zone: Tz,
    /// The most failing rows to keep per check.
    pub samples: u32,
}

pub struct Plan<'a> {
    suite: &'a Suite,
    tables: &'a Tables,
    renderer: Renderer<'a>,
    setting: Setting,
    /// One for each check.
    asked: Vec<Result<Asked, Unanswerable>>,
}

struct Asked {
    question: Question,
    sampler: Option<Sampler>,
}

impl<'a> Plan<'a> {
    pub fn new(suite: &'a Suite, tables: &'a Tables, dialect: &'a dyn Dialect, setting: Setting) -> Self {
        let asked = suite.checks.iter().map(|check| ask(check, suite, tables, dialect, setting)).collect();
        Self { suite, tables, renderer: Renderer { dialect, table: &tables.checked.id }, setting, asked }
    }

    pub fn table(&self) -> &TableId {
        &self.tables.checked.id
    }

    /// For each foreign key, a statement that counts its orphans.
    pub fn foreign_keys(&self) -> Vec<Statement<'_>> {
        let keys =
            self.suite.checks.iter().zip(&self.asked).filter(|(check, _)| matches!(check.rule, Rule::ForeignKey(_)));
        let measures = keys.filter_map(|(_, asked)| Some(&asked.as_ref().ok()?.question.failing.as_ref()?.measure));
        measures.flat_map(|measure| self.statements(vec![measure])).collect()
    }

    /// The errors of the checks that no statement serves.
    pub fn unplanned(&self) -> Vec<Finding> {
        let checks = self.suite.checks.iter().zip(&self.asked);
        checks
            .filter_map(|(check, asked)| Some(check.finding(&self.suite.table, asked.as_ref().err()?.clone().into())))
            .collect()
    }

    /// One for each check, without samples of rows.
    pub fn findings(&self, readings: &Readings) -> Vec<Finding> {
        let finding = |(check, asked): (&Check, &Result<Asked, Unanswerable>)| {
            let verdict = asked.as_ref().map_err(Clone::clone).and_then(|asked| (asked.question.judge)(readings));
            let mut finding = check.finding(&self.suite.table, verdict.unwrap_or_else(Verdict::from));
            let failing = asked
                .as_ref()
                .ok()
                .and_then(|asked| asked.question.failing.as_ref())
                .filter(|_| finding.result.outcome == Outcome::Failed);
            finding.result.failing_rows_query =
                failing.and_then(|failing| self.for_people(self.renderer.failing_rows(&failing.measure)));
            finding
        };
        self.suite.checks.iter().zip(&self.asked).map(finding).collect()
    }

    /// The one further scan that finds failing rows for all failed row rules, unless their count brought some.
    pub fn samplings(&self, findings: &[Finding], brought: &SampleRows) -> Vec<Sampling<'_>> {
        let failed = self.asked.iter().zip(findings).enumerate().filter_map(|(index, (asked, finding))| {
            let wanted = finding.result.failed_rows?.min(self.setting.samples.into());
            let sampler =
                failed_sampler(asked, finding).filter(|sampler| !brought.contains_key(&sampler.failing.measure))?;
            let is_found_by_row =
                matches!(sampler.failing.measure, Measure::Count(_)) || self.suits_a_bitmap(&sampler.failing.measure);
            (wanted > 0 && is_found_by_row).then_some((index, sampler, wanted))
        });
        Sampling::of(self.renderer, failed)
    }

    pub fn attach_sql(&self, findings: &mut [Finding]) {
        for (asked, finding) in self.asked.iter().zip(findings) {
            let Ok(Asked { question, .. }) = asked else { continue };
            let plain = self
                .statements(question.measures.iter().collect())
                .into_iter()
                .map(|it| it.without_samples().unwrap_or(it));
            finding.sql = self.for_people(join(plain, "\n\n", |statement| statement.sql() + ";"));
        }
    }

    /// Longer SQL could keep a status from being written, or an alert from being sent.
    fn for_people(&self, sql: String) -> Option<String> {
        const MAX_BYTES: usize = 20_000;
        Some(self.renderer.dialect.for_people(sql)).filter(|sql| (1..=MAX_BYTES).contains(&sql.len()))
    }

    /// Gives each failed key check the rows that its statement returned.
    pub fn attach_key_samples(&self, rows: &SampleRows, findings: &mut [Finding]) {
        for (asked, finding) in self.asked.iter().zip(findings) {
            if let Some(sampler) = failed_sampler(asked, finding) {
                let Some((columns, rows)) = rows.get(&sampler.failing.measure) else { continue };
                finding.samples.extend(rows.iter().map(|row| sampler.sample(columns, row)));
            }
        }
    }
}

fn ask(
    check: &Check,
    suite: &Suite,
    tables: &Tables,
    dialect: &dyn Dialect,
    setting: Setting,
) -> Result<Asked, Unanswerable> {
    let sql = |field: &str, text: &str, table: &Table| {
        let (sql, tree) = user_sql::expression(text, dialect, setting.now)
            .map_err(|cause| Unanswerable(format!("the {field} {cause}")))?;
        user_sql::ordered_columns(&tree, table).into_iter().try_for_each(Column::verify_order).map(|()| sql)
    };
    let context = Context {
        table: &tables.checked,
        referenced: &tables.referenced,
        filter: check
            .filter
            .as_deref()
            .map_or(Ok(Condition::ALWAYS), |filter| sql("filter", filter, &tables.checked).map(Condition::Sql))?,
        coverage: &check.coverage,
        group_by: &Vec::from_iter(tables.checked.columns_named(&check.group_by)?.into_iter().map(Column::for_grouping)),
        history: &check.history,
        sql: &sql,
        can_hold: &|column, text| dialect.can_hold(column, text),
        now: setting.now,
        zone: setting.zone,
        times_are_text: dialect.times_are_text(),
        has_one_offset: dialect.has_one_offset(),
    };
    let question = check.rule.definition().ask(&context)?;
    for measure in &question.measures {
        match measure {
            Measure::Aggregate(expression, _) => aggregates::verify(expression, dialect, &tables.checked)?,
            Measure::Elsewhere { table, expression, .. } => {
                tables.find(table).map_or(Ok(()), |table| aggregates::verify(expression, dialect, table))?
            }
            _ => {}
        }
    }
    if !check.group_by.is_empty() {
        return Ok(Asked { question: question.per_group(&context, setting.samples as usize), sampler: None });
    }
    let sampler = question.failing.clone().map(|failing| Sampler::new(failing, check, &suite.key, &tables.checked));
    Ok(Asked { sampler: sampler.transpose()?, question })
}

fn failed_sampler<'a>(asked: &'a Result<Asked, Unanswerable>, finding: &Finding) -> Option<&'a Sampler> {
    asked.as_ref().ok()?.sampler.as_ref().filter(|_| finding.result.outcome == Outcome::Failed)
}
