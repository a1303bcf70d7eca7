use assay::api::Outcome;
use assay::store::{Anomaly, AnomalyFilter, AnomalyStatus, Triage, Window};
use assay::suite::{Report, Sample};
use chrono::TimeDelta;
use serde_json::json;

use super::{Fixture, on_each_engine};
use crate::support::block_on;
use crate::support::manifests::{check, rule, validations};
use crate::support::records::finding;

impl Fixture {
    /// A day later, `failed` rows fail, of which those with these ids are sampled. Gives all anomalies of `c`.
    fn fail(&mut self, failed: i64, sampled: &[u8]) -> String {
        self.now += TimeDelta::days(1);
        self.run_with(|suite| {
            let mut finding = finding(&suite.checks[0], if failed > 0 { Outcome::Failed } else { Outcome::Passed });
            let row = |id: &u8| [("id".into(), Some(id.to_string())), ("d".into(), Some(self.now.to_string()))].into();
            finding.samples = sampled.iter().map(|id| Sample { message: "late".into(), row: row(id) }).collect();
            finding.result.failed_rows = Some(failed);
            Report { findings: vec![finding], mishap: None }
        });
        let anomalies = self.anomalies();
        anomalies
            .iter()
            .zip(1..)
            .map(|(it, nth)| format!("{nth}:{:?}:{:?}", it.kind, it.status))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn anomalies(&self) -> Vec<Anomaly> {
        let filter = AnomalyFilter { uids: Some(vec!["c".into()]), ..AnomalyFilter::default() };
        block_on(self.store.anomalies(&filter, Window::first(99)))
            .unwrap()
            .items
            .into_iter()
            .rev()
            .map(|(_, anomaly)| anomaly)
            .collect()
    }

    fn triage(&self, nth: usize, status: AnomalyStatus) {
        let id = self.anomalies()[nth - 1].id;
        block_on(self.store.triage(id, Triage { status: Some(status), ..Triage::default() })).unwrap().unwrap();
    }
}

#[test]
fn bad_days_are_given_for_all_namespaces_or_for_one() {
    on_each_engine(|it| {
        it.apply(&check("c", json!({"schedule": "@daily"})));
        for failed in [1, 0, 1] {
            it.fail(failed, &[]);
        }
        let days = |namespace| block_on(it.store.bad_days(namespace, it.now)).unwrap().get("c").map(|days| days.failed);
        assert_eq!([None, Some("shop"), Some("other")].map(days), [Some(0b101), Some(0b101), None]);
    });
}

#[test]
fn a_finding_is_recorded_once_until_it_is_resolved() {
    on_each_engine(|it| {
        it.apply(&validations("v", json!({"primaryKey": ["ID"], "schedule": "manual"})));
        it.apply(&check("c", json!({"defaultAnomalyAssignee": "oncall"})));
        assert_eq!(it.fail(9, &[1, 2, 3]), "1:Record:Active 2:Record:Active 3:Record:Active 4:Shape:Active");
        it.triage(1, AnomalyStatus::Acknowledged);
        it.triage(2, AnomalyStatus::Resolved);
        it.triage(3, AnomalyStatus::Invalid);
        assert_eq!(
            it.fail(9, &[3, 2, 1]),
            "1:Record:Acknowledged 2:Record:Resolved 3:Record:Invalid 4:Shape:Active 5:Record:Active"
        );
        let first = it.anomalies().remove(0);
        assert_eq!(
            (first.assignee.as_deref(), first.last_seen_at - first.first_seen_at),
            (Some("oncall"), TimeDelta::days(1))
        );

        let resolved = "1:Record:Resolved 2:Record:Resolved 3:Record:Invalid 4:Shape:Resolved 5:Record:Resolved";
        assert_eq!(it.fail(0, &[]), resolved);
        let stale = Triage { status: Some(first.status), seen: Some(first.version), ..Triage::default() };
        assert_eq!(block_on(it.store.triage(first.id, stale)).unwrap(), None);
        assert_eq!(it.fail(2, &[3, 3]), format!("{resolved} 6:Record:Active 7:Record:Active"));

        it.apply_as("c", 2, &check("c", json!({"state": "Discarded"})));
        assert_eq!(it.database.count("anomalies"), 7, "the archive keeps them");
        block_on(it.store.retire(|_| false, it.now)).unwrap();
        block_on(it.store.purge(TimeDelta::days(90), it.now + TimeDelta::days(8))).unwrap();
        assert_eq!(it.database.count("anomalies"), 0);
    });
}

#[test]
fn other_failures_are_one_shape() {
    for spec in [json!({"coverage": 0.9}), json!({"groupBy": ["id"]}), json!({"rule": "unique", "properties": null})] {
        on_each_engine(|it| {
            it.apply(&check("c", spec.clone()));
            assert_eq!([it.fail(2, &[1, 2]), it.fail(3, &[7])], ["1:Shape:Active"; 2]);
        });
    }
}

#[test]
fn a_row_that_a_moving_filter_leaves_behind_is_not_resolved() {
    on_each_engine(|it| {
        it.apply(&check("c", json!({"filter": "d > :now"})));
        it.fail(2, &[1]);
        assert_eq!(it.fail(0, &[]), "1:Record:Active 2:Shape:Resolved");
    });
}

#[test]
fn a_job_is_given_the_last_reading() {
    on_each_engine(|it| {
        it.apply(&rule("c", "rule: volumetric, properties: {measure: AbsoluteChange, min: 0}"));
        for (reading, recalled) in [(7, None), (8, Some(7)), (9, Some(8))] {
            it.run_with(|suite| {
                assert_eq!(
                    suite.checks[0].history.iter().map(|seen| seen.value.clone()).collect::<Vec<_>>(),
                    Vec::from_iter(recalled.map(bigdecimal::BigDecimal::from))
                );
                let finding = assay::suite::Finding {
                    reading: Some(reading.into()),
                    ..finding(&suite.checks[0], Outcome::Passed)
                };
                Report { findings: vec![finding], mishap: None }
            });
            it.now += TimeDelta::days(1);
        }
    });
}
