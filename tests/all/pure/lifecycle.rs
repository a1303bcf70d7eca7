//! One resource through edits, runs and outages, on a simulated clock.

use assay::api::Outcome::{Error, Failed, Passed, Unasserted};
use assay::api::{CheckStatus, Outcome, RunSummary, Trigger};
use assay::controller::verdict::{self, Refusal};
use assay::store::{AcceptedWarehouse, Record, Sighting, Ticket};
use assay::suite::{Check, Suite};
use chrono::{DateTime, TimeDelta, Utc};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::manifests::{before, check, foreign_key, freshness, validations};
use crate::support::records::{accepted, config, finding, sighting};
use crate::support::{NOW, seeded, time};

struct Life {
    record: Record,
    warehouse: AcceptedWarehouse,
    now: DateTime<Utc>,
}

impl Life {
    fn new(manifest: &Value) -> Self {
        let (config, warehouse) = (config(manifest), accepted(1, json!({})));
        Self { record: Record::new(&sighting(1, &config), &config, &warehouse, time(NOW)), warehouse, now: time(NOW) }
    }

    fn passed(manifest: &Value) -> Self {
        let mut life = Self::new(manifest);
        life.run(&[Passed]);
        life
    }

    fn edit(&mut self, manifest: &Value) {
        self.record.update(&sighting(self.record.generation + 1, &config(manifest)), &self.warehouse, self.now);
    }

    fn see(&mut self, request: Option<&str>) {
        let config = self.record.config.clone();
        self.record.update(
            &Sighting { request, ..sighting(self.record.generation, &config) },
            &self.warehouse,
            self.now,
        );
    }

    fn edit_warehouse(&mut self, spec: Value) {
        self.warehouse = accepted(self.warehouse.generation + 1, spec);
        self.see(None);
    }

    fn finish(&mut self, (ticket, Suite { checks, .. }): &(Ticket, Suite), outcomes: &[Outcome], had_mishap: bool) {
        let run = RunSummary {
            id: "r".into(),
            trigger: Trigger::Schedule,
            started_at: self.now,
            finished_at: self.now,
            job: "j".into(),
            generation: 0,
        };
        let results =
            checks.iter().zip(outcomes.iter().cycle()).map(|(check, outcome)| finding(check, *outcome).result);
        self.record.conclude(ticket, &run, results.collect(), had_mishap);
    }

    /// Gives the number of checks that were due.
    fn run(&mut self, outcomes: &[Outcome]) -> usize {
        let started = self.record.dispatch(self.now);
        self.finish(&started, outcomes, false);
        started.1.checks.len()
    }

    fn is_due(&self) -> bool {
        self.record.due_at().is_some_and(|at| at <= self.now)
    }

    fn status(&self) -> CheckStatus {
        verdict::status(&CheckStatus::default(), self.record.generation, None, Some(&self.record), self.now)
    }

    fn passing(&self) -> String {
        let condition = self.status().conditions.pop().unwrap();
        format!("{} {} @{}", condition.status, condition.reason, condition.observed_generation.unwrap())
    }
}

fn hourly() -> Value {
    check("c", json!({"schedule": "0 * * * *"}))
}

#[test]
fn passing_sums_up_the_results() {
    let mut warning = freshness("d", 1.0, "days");
    warning["severity"] = "warn".into();
    let table = validations("v", json!({"primaryKey": ["id"], "objectValidations": [warning]}));
    for (outcomes, wanted) in [
        ([Passed, Passed], "True Passed @1"),
        ([Passed, Failed], "True Warning @1"),
        ([Unasserted, Unasserted], "True NoRows @1"),
        ([Failed, Passed], "False Failed @1"),
        ([Failed, Error], "False Failed @1"),
        ([Passed, Error], "Unknown Error @1"),
        ([Error, Failed], "Unknown Error @1"),
    ] {
        let mut life = Life::new(&table);
        assert_eq!(life.passing(), "Unknown Pending @1");
        life.run(&outcomes);
        assert_eq!(life.passing(), wanted);
    }
}

#[test]
fn a_status_holds_a_hundred_results_with_failures_first() {
    let keys: Vec<_> =
        (0..120).map(|index| json!({"constraintName": format!("uq{index}"), "columns": ["a"]})).collect();
    let mut life = Life::new(&validations("v", json!({"uniqueKeys": keys})));
    life.run(&[vec![Passed; 119], vec![Failed]].concat());
    let results = life.status().results;
    assert_eq!((results.len(), &*results[0].subject), (100, "uq119"));

    let keys = Vec::from_iter((0..120).map(|index| foreign_key(&format!("fk{index}"), &["a"], "p", &["id"])));
    let entry = json!({"type": "async_foreign_key", "enabled": true, "severity": "warn"});
    let mut life = Life::new(&validations("v", json!({"foreignKeys": keys, "objectValidations": [entry]})));
    life.run(&[vec![Failed; 119], vec![Error]].concat());
    assert_eq!([0, 1].map(|place| life.status().results[place].outcome), [Error, Failed], "warnings hide no error");
}

#[test]
fn only_an_edit_that_can_change_the_verdict_starts_a_run() {
    for (changes, reruns) in [
        (json!({"description": "New.", "tags": ["a"], "owner": "me", "alerts": ["ops"]}), false),
        (json!({"schedule": "30 * * * *"}), false),
        (json!({"filter": "id > 0"}), true),
        (json!({"coverage": 0.5}), true),
        (json!({"severity": "warn"}), true),
    ] {
        let mut life = Life::passed(&check("c", json!({})));
        life.edit(&check("c", changes));
        assert_eq!(
            (life.is_due(), &*life.passing()),
            (reruns, if reruns { "Unknown Pending @2" } else { "True Passed @2" })
        );
    }
}

#[test]
fn an_edit_of_the_warehouse_reruns_what_it_can_change() {
    for (outcome, spec, reruns) in [
        (Passed, json!({"timeZone": "Asia/Tokyo"}), true),
        (Passed, json!({"connection": {"url": "sqlite:other"}}), true),
        (Passed, json!({"timeout": "1h"}), false),
        (Error, json!({"timeout": "1h"}), true),
    ] {
        let mut life = Life::new(&hourly());
        life.run(&[outcome]);
        life.edit_warehouse(spec);
        assert_eq!(life.is_due(), reruns);
    }
}

#[test]
fn nothing_is_green_or_due_while_suspended() {
    let mut life = Life::passed(&hourly());
    life.edit_warehouse(json!({"suspend": true}));
    assert_eq!((life.record.due_at(), &*life.passing()), (None, "Unknown Inactive @1"));
    life.edit_warehouse(json!({}));
    assert!(life.is_due());
}

#[test]
fn a_refused_spec_leaves_the_last_one_running() {
    let mut life = Life::passed(&hourly());
    let config = life.record.config.clone();
    life.record.update(&Sighting { config: None, ..sighting(2, &config) }, &life.warehouse, life.now);
    let status =
        verdict::status(&life.status(), 2, Some(&Refusal::InvalidSpec("bad".into())), Some(&life.record), life.now);
    let conditions: Vec<_> = status
        .conditions
        .iter()
        .map(|it| format!("{}={} @{}", it.type_, it.status, it.observed_generation.unwrap()))
        .collect();
    assert_eq!(conditions, ["Ready=False @2", "Stalled=True @2", "Passing=True @1"]);
    assert_eq!(status.next_run_at, Some(time("2027-01-01T13:00:00Z")));
}

#[test]
fn an_outage_makes_a_verdict_overdue_and_its_ticks_one_run() {
    let mut life = Life::passed(&hourly());
    assert_eq!(life.status().valid_until, Some(time("2027-01-01T14:30:00Z")));
    life.now = time("2027-01-01T14:30:00Z");
    assert_eq!(life.passing(), "True Passed @1");
    life.now = time("2027-01-03T09:10:00Z");
    assert_eq!(life.passing(), "Unknown Overdue @1");
    assert_eq!([life.run(&[Passed]), life.run(&[Passed])], [1, 0]);
    assert_eq!((&*life.passing(), life.record.due_at()), ("True Passed @1", Some(time("2027-01-03T10:00:00Z"))));
}

#[test]
fn freshness_runs_on_its_own_schedule_and_keeps_the_other_results() {
    let spec = json!({"schedule": "0 6 * * *", "freshnessSchedule": "*/10 * * * *", "primaryKey": ["id"], "objectValidations": [freshness("d", 1.0, "days")]});
    let mut life = Life::new(&validations("v", spec));
    assert_eq!(life.run(&[Failed, Passed]), 2);
    life.now += TimeDelta::minutes(10);
    assert_eq!((life.run(&[Passed]), life.status().results.len(), &*life.passing()), (1, 2, "False Failed @1"));
}

#[test]
fn only_a_run_that_starts_after_a_request_answers_it() {
    let mut life = Life::new(&check("c", json!({"schedule": "manual"})));
    assert_eq!((life.record.due_at(), life.status().valid_until), (None, None));
    life.see(Some("first"));
    let first = life.record.dispatch(life.now);
    life.see(Some("second"));
    life.finish(&first, &[Passed], false);
    assert_eq!((life.status().last_handled_run_request.as_deref(), life.is_due()), (Some("first"), true));
    life.run(&[Passed]);
    life.see(Some("second"));
    assert_eq!((life.status().last_handled_run_request.as_deref(), life.is_due()), (Some("second"), false));
    assert_eq!(life.status().last_run.unwrap().trigger, Trigger::Request);
}

#[test]
fn a_run_that_a_request_overtook_leaves_its_verdict_alone() {
    let mut life = Life::new(&hourly());
    let overtaken = life.record.dispatch(life.now);
    life.now += TimeDelta::milliseconds(1);
    life.see(Some("asked"));
    life.run(&[Failed]);
    life.finish(&overtaken, &[Passed], false);
    assert_eq!(life.passing(), "False Failed @1");
}

#[test]
fn a_mishap_is_tried_again_a_few_times() {
    let mut life = Life::new(&check("c", json!({"schedule": "0 0 * * *"})));
    let waits = [(); 6].map(|()| {
        let started = life.record.dispatch(life.now);
        life.finish(&started, &[Error], true);
        let next = life.record.due_at().unwrap();
        (next - std::mem::replace(&mut life.now, next)).num_seconds()
    });
    assert_eq!(waits, [20, 60, 180, 600, 1800, 12 * 3600 - 2660]);
}

#[test]
fn a_lost_store_takes_the_verdict_from_the_status() {
    let mut life = Life::passed(&hourly());
    life.see(Some("asked"));
    life.run(&[Failed]);
    let (status, config) = (life.status(), life.record.config.clone());
    life.record = Record::new(
        &Sighting { status: &status, request: Some("asked"), ..sighting(1, &config) },
        &config,
        &life.warehouse,
        life.now,
    );
    assert_eq!((life.status(), life.is_due()), (status.clone(), false));
    life.record =
        Record::new(&Sighting { status: &status, ..sighting(2, &config) }, &config, &life.warehouse, life.now);
    assert_eq!((&*life.passing(), life.is_due()), ("Unknown Pending @2", true));
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Runs pass for one cutoff and fail for the other, however they interleave with edits.
    #[test]
    fn a_verdict_is_always_that_of_the_current_spec(steps in prop::collection::vec(0..6, 0..30)) {
        let (good, bad) = (before("c", "2030-01-01"), before("c", "2000-01-01"));
        let outcome_of = |checks: &[Check]| if checks == config(&good).lanes[0].checks { Passed } else { Failed };
        let (mut life, mut running) = (Life::new(&good), None);
        for step in steps {
            match step {
                0 => life.edit(&good),
                1 => life.edit(&bad),
                2 => life.edit(&check("c", json!({"state": "Draft"}))),
                3 => life.now += TimeDelta::hours(20),
                _ => match running.take() {
                    None => running = life.is_due().then(|| life.record.dispatch(life.now)),
                    Some(started) => life.finish(&started, &[outcome_of(&started.1.checks)], false),
                },
            }
            let wanted = life.record.config.lanes.first().map(|lane| outcome_of(&lane.checks));
            let found = life.status().results.first().map(|result| result.outcome);
            prop_assert!(found == wanted || found.is_none() && (life.is_due() || running.is_some()));
        }
    }
}

#[test]
fn neither_a_new_schedule_nor_a_store_that_is_down_keeps_a_late_verdict_green() {
    let mut life = Life::passed(&hourly());
    let green = life.status();
    assert_eq!(verdict::expired(&green, life.now), None);
    assert_eq!(green.verdict(1, life.now).0, "Passed");
    life.now += TimeDelta::days(1);
    assert_eq!(green.verdict(1, life.now).0, "Overdue", "a reader needs no operator to see it");
    assert_eq!(verdict::expired(&green, life.now).unwrap().conditions[1].reason, "Overdue");
    life.edit(&check("c", json!({"schedule": "30 * * * *"})));
    assert_eq!((life.is_due(), &*life.passing()), (true, "Unknown Overdue @2"));
}

#[test]
fn a_request_whose_run_was_overtaken_by_an_edit_runs_again() {
    let mut life = Life::new(&check("c", json!({"schedule": "manual"})));
    life.see(Some("asked"));
    let started = life.record.dispatch(life.now);
    life.edit(&check("c", json!({"schedule": "manual", "coverage": 0.5})));
    life.finish(&started, &[Passed], false);
    assert_eq!((life.status().last_handled_run_request, life.run(&[Failed])), (None, 1));
    assert_eq!(life.status().last_handled_run_request.as_deref(), Some("asked"));
}

proptest! {
    #![proptest_config(seeded(8))]

    /// 02:30 is skipped or repeated when these zones change their clocks.
    #[test]
    fn a_year_of_clock_changes_and_outages_has_one_run_a_day_and_no_late_green(
        zone in prop::sample::select(&["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"][..]),
        outages in prop::collection::vec((0..365 * 48_i64, 1..200_i64), 6),
    ) {
        let mut life = Life::new(&check("c", json!({"schedule": "30 2 * * *"})));
        life.edit_warehouse(json!({"timeZone": zone}));
        life.run(&[Passed]);
        // The day of the latest 02:30, read off the wall clock. It does not go back when the clock does.
        let zone: chrono_tz::Tz = zone.parse().unwrap();
        let day_at = |now: DateTime<Utc>| (now.with_timezone(&zone).naive_local() - TimeDelta::minutes(150)).date();
        let (mut today, mut served) = (day_at(life.now), day_at(life.now));
        for step in 0..365 * 48 {
            life.now += TimeDelta::minutes(30);
            today = today.max(day_at(life.now));
            if outages.iter().any(|(start, length)| (*start..start + length).contains(&step)) {
                let missed = (today - served).num_days();
                prop_assert!(missed == 2 || life.passing().starts_with("True") == (missed < 2), "{}", life.now);
                continue;
            }
            prop_assert_eq!(life.is_due(), today > served, "{}", life.now);
            if life.is_due() {
                prop_assert_eq!([life.run(&[Passed]), life.run(&[Passed])], [1, 0]);
                served = today;
            }
        }
    }
}
