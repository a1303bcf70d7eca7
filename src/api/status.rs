//! The `status` of each resource.

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::display_as_in_yaml;
use super::{CheckResult, LoadSummary};

/// What the operator knows of the checks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckStatus {
    /// The generation that the operator has last seen; -1 before it has seen any.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    /// Ready is about the configuration, Passing about the data, and AlertsDelivered about the alerts that were due.
    /// Stalled marks a spec that needs an edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The latest run that gave results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<RunSummary>,
    /// The latest load into the table that `assay load` reported. It has no bearing on Passing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_load: Option<LoadSummary>,
    /// When the next run is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_run_at: Option<DateTime<Utc>>,
    /// The next due time, plus one period and the timeout. Past it, the verdict is Overdue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<DateTime<Utc>>,
    /// The latest value of the annotation assay.dev/run-requested that a run has answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_run_request: Option<String>,
    /// The current results, failures first, and at most 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<CheckResult>,
}

pub const READY: &str = "Ready";
pub const STALLED: &str = "Stalled";
pub const PASSING: &str = "Passing";
pub const ALERTS_DELIVERED: &str = "AlertsDelivered";
pub const REACHABLE: &str = "Reachable";
/// On a Warehouse, only while something keeps a due run from starting.
pub const WAITING: &str = "Waiting";

impl CheckStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// The reason and the message of Passing. What is said of an earlier spec, or past its time, is no verdict.
    pub fn verdict(&self, generation: i64, now: DateTime<Utc>) -> (&str, &str) {
        match self.condition(PASSING).filter(|_| self.observed_generation == generation) {
            None => ("Pending", "the operator has not seen this spec"),
            Some(passing) if passing.reason != "Overdue" && self.valid_until.is_some_and(|limit| limit < now) => {
                ("Overdue", "the verdict is past its time")
            }
            Some(passing) => (&passing.reason, &passing.message),
        }
    }

    /// The reason and the message of Ready, if this spec is refused.
    pub fn refusal(&self, generation: i64) -> Option<(&str, &str)> {
        let ready = self.condition(READY).filter(|_| self.observed_generation == generation)?;
        (ready.status == "False").then_some((&ready.reason, &ready.message))
    }

    pub fn has_verdict_for(&self, generation: i64) -> bool {
        let mut current = self.conditions.iter().filter(|condition| condition.observed_generation == Some(generation));
        current.any(|condition| condition.type_ == PASSING && condition.status != "Unknown")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    /// The run's id, which is also in the operator's log.
    pub id: String,
    /// Why it ran: Request, SpecChange, Retry or Schedule.
    pub trigger: Trigger,
    /// When it started.
    pub started_at: DateTime<Utc>,
    /// When this table's results arrived.
    pub finished_at: DateTime<Utc>,
    /// The name of its Job.
    pub job: String,
    /// The generation of the spec that ran.
    pub generation: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Trigger {
    Request,
    SpecChange,
    Retry,
    Schedule,
}

display_as_in_yaml!(Trigger);

/// What the operator knows of the object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlainStatus {
    /// The generation that the operator has last seen; -1 before it has seen any.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    /// Ready is about the configuration. On a Warehouse, Reachable is what the last Job found. Stalled marks a spec
    /// that needs an edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// Flux takes an object whose status names no generation as healthy.
pub(super) fn unobserved() -> i64 {
    -1
}
