//! What a rule asks of a table, and how rules about rows are judged.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use chrono::{DateTime, Utc};
use chrono_tz::Tz;

use super::{Column, Condition, Measure, Observation, Readings, Row, Table, TableName, counted};
use crate::api::Outcome;

/// Why a check has no verdict. The text is shown to users, and holds no row value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unanswerable(pub String);

/// All that a rule may know.
pub struct Context<'a> {
    pub table: &'a Table,
    pub referenced: &'a HashMap<TableName, Result<Table, Unanswerable>>,
    /// The rows to evaluate.
    pub filter: Condition,
    pub coverage: &'a BigDecimal,
    pub group_by: &'a [Column],
    /// What earlier runs found, as far as the rule's `measure` needs it.
    pub history: &'a [Observation],
    pub sql: &'a Vetting<'a>,
    /// Whether a text of a list spells a value of the column's type.
    pub can_hold: &'a dyn Fn(&Column, &str) -> bool,
    pub now: DateTime<Utc>,
    pub zone: Tz,
    /// The engine has no types for dates and times, and keeps them as ISO-8601 text.
    pub times_are_text: bool,
    /// The engine shows instants at one offset, whatever their season, and does not show the offset.
    pub has_one_offset: bool,
}

/// Checks the user's expression about a table for this engine. The first argument names it in an error.
type Vetting<'a> = dyn Fn(&str, &str, &Table) -> Result<String, Unanswerable> + 'a;

impl Context<'_> {
    pub fn referenced(&self, name: &TableName) -> Result<&Table, Unanswerable> {
        let table = self.referenced.get(name).ok_or_else(|| Unanswerable(format!("{name} was not looked up")))?;
        table.as_ref().map_err(Clone::clone)
    }
}

type Judge = Box<dyn Fn(&Readings) -> Result<Verdict, Unanswerable> + Send + Sync>;

pub struct Question {
    pub measures: Vec<Measure>,
    pub judge: Judge,
    /// Set by rules that judge rows.
    pub failing: Option<FailingRows>,
}

#[derive(Clone)]
pub struct FailingRows {
    /// Counts them.
    pub measure: Measure,
    /// The checked columns.
    pub columns: Vec<Column>,
    /// Completes "a row has ...".
    pub fault: String,
}

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub evaluated_rows: Option<i64>,
    pub failed_rows: Option<i64>,
    pub observed: Option<serde_json::Number>,
    pub message: String,
    /// The exact number, for later runs to compare with.
    pub reading: Option<BigDecimal>,
    /// How many groups there are, and how many of them failed.
    pub groups: Option<(i64, i64)>,
    /// The values of some of those, each with its message.
    pub failing_groups: Vec<(Row, String)>,
}

impl Verdict {
    pub fn new(outcome: Outcome, message: String) -> Self {
        Self {
            outcome,
            evaluated_rows: None,
            failed_rows: None,
            observed: None,
            message,
            reading: None,
            groups: None,
            failing_groups: Vec::new(),
        }
    }

    pub fn of_number(passed: bool, observed: Option<serde_json::Number>, message: String) -> Self {
        let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
        Self { observed, ..Self::new(outcome, message) }
    }
}

impl From<Unanswerable> for Verdict {
    fn from(Unanswerable(message): Unanswerable) -> Self {
        Self::new(Outcome::Error, message)
    }
}

impl Question {
    pub fn new(
        measures: Vec<Measure>,
        judge: impl Fn(&Readings) -> Result<Verdict, Unanswerable> + Send + Sync + 'static,
    ) -> Self {
        Self { measures, judge: Box::new(judge), failing: None }
    }

    /// Passes when the share of rows that do not fail reaches the coverage.
    pub fn about_rows(context: &Context, failing: FailingRows, with_no_rows: Outcome) -> Self {
        let (all, bad) = (Measure::Count(context.filter.clone()), failing.measure.clone());
        let (coverage, fault) = (context.coverage.clone(), failing.fault.clone());
        let question = Self::new(vec![all.clone(), bad.clone()], move |readings| {
            let failed = readings.count(&bad)?;
            // Keys are counted in a statement of their own, which may see rows that came later.
            let evaluated = readings.count(&all)?.max(failed);
            let (outcome, message) = match evaluated {
                0 => (with_no_rows, "there are no rows to evaluate".into()),
                _ => judge_rows(evaluated, failed, &coverage, &fault),
            };
            Ok(Verdict { evaluated_rows: Some(evaluated), failed_rows: Some(failed), ..Verdict::new(outcome, message) })
        });
        Self { failing: Some(failing), ..question }
    }

    /// Gives no verdict if any row meets `condition`.
    pub fn unless_any(self, condition: Condition, explain: impl Fn(i64) -> String + Send + Sync + 'static) -> Self {
        self.unless(Measure::Count(condition), move |count| (count > 0).then(|| explain(count)))
    }

    /// Gives no verdict if the count cannot be taken, or if there is an objection to it.
    pub fn unless(mut self, count: Measure, object: impl Fn(i64) -> Option<String> + Send + Sync + 'static) -> Self {
        let judge = self.judge;
        self.measures.push(count.clone());
        self.judge = Box::new(move |readings| {
            object(readings.count(&count)?).map_or_else(|| judge(readings), |cause| Err(Unanswerable(cause)))
        });
        self
    }
}

fn judge_rows(evaluated: i64, failed: i64, coverage: &BigDecimal, fault: &str) -> (Outcome, String) {
    let passed = coverage * BigDecimal::from(evaluated) <= evaluated - failed;
    let mut message =
        format!("{failed} of {} {} {fault}", counted(evaluated, "row"), if failed == 1 { "has" } else { "have" });
    if failed > 0 && *coverage != 1 {
        let percent = (coverage * BigDecimal::from(100)).normalized().to_plain_string();
        message += &format!(", which {} the coverage of {percent}%", if passed { "meets" } else { "misses" });
    }
    (if passed { Outcome::Passed } else { Outcome::Failed }, message)
}
