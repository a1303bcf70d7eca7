//! The result of one check, as reports and statuses show it.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Severity;
use super::values::display_as_in_yaml;

/// The kinds that hold checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    QualityCheck,
    TableValidations,
}

impl Kind {
    /// Reads such as `QualityCheck/name`.
    pub fn of_resource(resource: &str) -> Option<(Self, &str)> {
        let (kind, name) = resource.split_once('/')?;
        Some((serde_json::from_value(kind.into()).ok()?, name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Failed,
    Error,
    Unasserted,
    Passed,
}

display_as_in_yaml!(Kind, Outcome);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    /// The kind of the resource that holds the check.
    pub kind: Kind,
    /// The name of that resource.
    pub name: String,
    /// The table that was checked.
    pub table: String,
    /// The QualityCheck's rule, the entry's type, or primary_key.
    pub rule: String,
    /// The constraint's name for unique and foreign keys; else the columns, joined by commas.
    pub subject: String,
    /// Passed, Failed, Unasserted (no rows, or too little history) or Error (it could not be evaluated).
    pub outcome: Outcome,
    /// error or warn.
    pub severity: Severity,
    /// The code of a failed TableValidations check, such as DI_W_23F01.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// How many rows were judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluated_rows: Option<i64>,
    /// How many of them failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_rows: Option<i64>,
    /// With groupBy: how many groups were judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluated_groups: Option<i64>,
    /// How many of them failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_groups: Option<i64>,
    /// How many rows now carry this foreign key's flag, if rows are flagged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flagged_rows: Option<i64>,
    /// How many rows lost that flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleared_rows: Option<i64>,
    /// The number that was judged: a count, a sum, an aggregate, or an age in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<serde_json::Number>,
    /// What was found, in one sentence. It holds no row value.
    pub message: String,
    /// SQL that shows the failing rows, unless it is over 20,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_rows_query: Option<String>,
    /// When the operator recorded the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_at: Option<DateTime<Utc>>,
    /// The channels that have taken an alert for this result. One that could not be reached is left out until it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerts_sent: Vec<String>,
}

/// From each check's rule and subject, what tells it from the others of its resource, from run to run.
pub fn check_keys(kind: Kind, checks: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    let mut seen = HashMap::new();
    let key = |(rule, subject): (String, String)| {
        // A QualityCheck stays the same check when its fields are edited.
        let key = if kind == Kind::QualityCheck { rule } else { format!("{rule} {subject}") };
        match *seen.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => key,
            nth => format!("{key} ({nth})"),
        }
    };
    checks.into_iter().map(key).collect()
}

impl CheckResult {
    /// The [`check_keys`] of one resource's results, which are in the order of its checks.
    pub fn keys<'a>(results: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut results = results.into_iter().peekable();
        let kind = results.peek().map_or(Kind::QualityCheck, |first| first.kind);
        check_keys(kind, results.map(|result| (result.rule.clone(), result.subject.clone())))
    }

    pub fn failed_at(&self, severity: Severity) -> bool {
        self.outcome == Outcome::Failed && self.severity == severity
    }
}
