//! Derives the status of a QualityCheck or TableValidations from its record. Pure.

use chrono::{DateTime, SecondsFormat, SubsecRound, Utc};

pub use super::conditions::Refusal;
use super::conditions::{Standing, readiness, stamp};
use crate::api::{CheckResult, CheckStatus, Kind, Outcome, PASSING, Severity};
use crate::rules::counted;
use crate::store::Record;
use crate::suite::Schedule;

const MAX_RESULTS: usize = 100;

pub fn status(
    before: &CheckStatus,
    generation: i64,
    refusal: Option<&Refusal>,
    record: Option<&Record>,
    now: DateTime<Utc>,
) -> CheckStatus {
    let lanes = record.map_or(&[][..], |record| &record.lanes);
    let verdicts = || lanes.iter().filter_map(|lane| lane.verdict.as_ref());
    let mut results: Vec<_> = verdicts().flat_map(|verdict| verdict.results.clone()).collect();
    // What decides an exit code must be among those that are kept.
    results.sort_by_key(|result| {
        (result.outcome != Outcome::Error && !result.failed_at(Severity::Error), result.outcome, result.severity)
    });

    let (holds, reason, message) = match (record, refusal) {
        (Some(_), Some(Refusal::WarehouseNotFound(cause))) if !lanes.is_empty() => (None, "Error", cause.clone()),
        (Some(record), _) => passing(record, &results, now),
        (None, _) => (None, "Pending", "nothing runs until the spec is accepted; see the Ready condition".into()),
    };
    // While a spec is refused, the verdict is that of the last accepted one.
    let passing = Standing {
        kind: PASSING,
        holds,
        reason,
        message,
        generation: record.map_or(generation, |record| record.generation),
    };
    results.truncate(MAX_RESULTS);
    CheckStatus {
        observed_generation: generation,
        conditions: stamp([readiness(refusal, generation), vec![passing]].concat(), &before.conditions, now),
        last_run: verdicts().map(|verdict| &verdict.run).max_by_key(|run| run.finished_at).cloned(),
        last_load: record.map_or(&before.last_load, |record| &record.last_load).clone(),
        next_run_at: record.and_then(Record::due_at).map(|at| at.trunc_subsecs(0)),
        valid_until: record.and_then(Record::valid_until),
        last_handled_run_request: record
            .map_or(&before.last_handled_run_request, |record| &record.handled_request)
            .clone(),
        results,
    }
}

/// The status while the store is down, if it has to change: a verdict past its time must not stay.
pub fn expired(before: &CheckStatus, now: DateTime<Utc>) -> Option<CheckStatus> {
    before.valid_until.filter(|limit| *limit < now)?;
    let mut status = before.clone();
    let passing = status.conditions.iter_mut().find(|condition| condition.type_ == PASSING)?;
    let (generation, message) =
        (passing.observed_generation?, "the operator's store is down or full, so nothing runs".into());
    *passing = stamp(
        vec![Standing { kind: PASSING, holds: None, reason: "Overdue", message, generation }],
        &before.conditions,
        now,
    )
    .pop()?;
    Some(status)
}

/// A known failure outranks what is unknown, and whatever is unknown outranks a pass.
fn passing(record: &Record, results: &[CheckResult], now: DateTime<Utc>) -> (Option<bool>, &'static str, String) {
    if record.lanes.is_empty() {
        let why = record.config.inactive.as_deref().unwrap_or("the Warehouse is suspended");
        let request = if record.is_requested() { "; the requested run waits for that to change" } else { "" };
        return (None, "Inactive", format!("{why}{request}"));
    }
    if let Some(limit) = record.valid_until().filter(|limit| *limit < now) {
        let limit = limit.to_rfc3339_opts(SecondsFormat::Secs, true);
        return (
            None,
            "Overdue",
            format!("a run should have finished by {limit}; see the Warehouse's conditions and its Jobs"),
        );
    }
    let those = |test: fn(&CheckResult) -> bool| results.iter().filter(|result| test(result)).collect::<Vec<_>>();
    let failed = those(|result| result.failed_at(Severity::Error));
    let errors = those(|result| result.outcome == Outcome::Error);
    let warned = those(|result| result.failed_at(Severity::Warn));
    let waiting = record.lanes.iter().find(|lane| lane.verdict.is_none());
    match waiting {
        _ if !failed.is_empty() => (Some(false), "Failed", describe(&[failed, errors, warned].concat())),
        _ if !errors.is_empty() => (None, "Error", describe(&errors)),
        Some(lane) if lane.schedule == Schedule::Manual => (
            None,
            "Pending",
            "the schedule is manual, and this spec has not run; set the annotation assay.dev/run-requested".into(),
        ),
        Some(_) => (None, "Pending", "waiting for the first run of this spec".into()),
        None if !warned.is_empty() => (Some(true), "Warning", describe(&warned)),
        None => {
            let all_empty = results.iter().all(|result| result.outcome == Outcome::Unasserted);
            let message = match results {
                [only] => describe(&[only]),
                _ => format!("{} passed", counted(results.len(), "check")),
            };
            (Some(true), if all_empty { "NoRows" } else { "Passed" }, message)
        }
    }
}

fn describe(results: &[&CheckResult]) -> String {
    const SHOWN: usize = 3;
    let alike = results.iter().all(|result| result.message == results[0].message);
    let line = |result: &&CheckResult| match result.kind {
        Kind::TableValidations if !alike || results.len() == 1 => {
            format!("{} {}: {}", result.rule, result.subject, result.message)
        }
        _ => result.message.clone(),
    };
    let lines: Vec<_> = results.iter().take(if alike { 1 } else { SHOWN }).map(line).collect();
    match results.len().saturating_sub(SHOWN) {
        more @ 1.. if !alike => format!("{}. And {more} more", lines.join(". ")),
        _ => lines.join(". "),
    }
}
