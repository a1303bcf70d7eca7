//! What `assay load` tells the operator, in an annotation on the TableValidations.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CheckResult;

/// Each load has an annotation of its own, so that concurrent loads lose none.
const ANNOTATION_PREFIX: &str = "assay.dev/load-";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadTotals {
    /// The rows of the load: those inserted and those routed.
    pub rows: i64,
    /// The rows that went into the table.
    pub inserted: i64,
    /// The inserted rows that lack a parent.
    pub flagged: i64,
    /// The rows that went into the table of failed rows.
    pub routed: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadSummary {
    /// The load's id.
    pub id: String,
    /// When it ended.
    pub finished_at: DateTime<Utc>,
    #[serde(flatten)]
    pub totals: LoadTotals,
    /// Why it failed. It then loaded nothing, unless this says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The result of each foreign_key check.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<CheckResult>,
}

impl LoadSummary {
    pub fn annotation(&self) -> String {
        format!("{ANNOTATION_PREFIX}{}", self.id)
    }

    /// The loads that an object's annotations tell of, oldest first.
    pub fn all_in(annotations: Option<&BTreeMap<String, String>>) -> Vec<Self> {
        let reports = annotations.into_iter().flatten().filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX));
        let read = |(key, json): (&String, &String)| {
            serde_json::from_str::<Self>(json).ok().filter(|load| load.annotation() == *key)
        };
        let mut loads: Vec<_> = reports.filter_map(read).collect();
        loads.sort_by_key(|load| load.finished_at);
        loads
    }
}

impl std::fmt::Display for LoadTotals {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { rows, inserted, flagged, routed } = self;
        write!(formatter, "{rows} read, {inserted} inserted ({flagged} flagged), {routed} routed")
    }
}
