//! Turns what a run found into anomalies, and resolves those that it no longer finds.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, SubsecRound, Utc};
use serde_json::json;
use sqlx::{query, query_as};

use super::anomalies::update;
use super::{
    Anomaly, AnomalyKind, AnomalyStatus, Record, Result, Run, Transaction, decode, digest, encode, micros, next_number,
};
use crate::api::{CheckResult, Kind, Outcome, RuleName};
use crate::rules::{Rule, counted};
use crate::suite::{Check, Finding, Sample};

/// Records and resolves the anomalies of the results that the record took from this run. `key` is the table's.
pub(super) async fn note(
    transaction: &mut Transaction,
    id: &str,
    record: &Record,
    run: &Run,
    findings: &[Finding],
    key: &[String],
    now: DateTime<Utc>,
) -> Result<()> {
    let lanes = record.lanes.iter().zip(&record.config.lanes);
    let verdicts = lanes
        .filter_map(|(state, lane)| Some((state.verdict.as_ref().filter(|verdict| verdict.run.id == run.id.0)?, lane)));
    for (verdict, lane) in verdicts {
        for ((result, check_key), check) in
            verdict.results.iter().zip(CheckResult::keys(&verdict.results)).zip(&lane.checks)
        {
            let standing = query_as(
                "SELECT finding, body FROM anomalies WHERE resource_id = $1 AND standing = 1 AND check_key = $2",
            );
            let standing: Vec<(String, String)> =
                standing.bind(id).bind(&check_key).fetch_all(&mut **transaction).await?;
            let standing = standing
                .into_iter()
                .map(|(finding, body)| Ok((finding, decode::<Anomaly>(body)?)))
                .collect::<Result<Vec<_>>>()?;
            match (result.outcome, findings.iter().find(|finding| finding.result == *result)) {
                (Outcome::Passed, _) => resolve(transaction, standing, check).await?,
                (Outcome::Failed, Some(finding)) => {
                    let mut standing: HashMap<_, _> = standing.into_iter().collect();
                    for (identity, kind, message, samples) in found(check, finding, key) {
                        let (now, last_run) = (now.trunc_subsecs(0), run.id.to_string());
                        if let Some(known) = standing.remove(&identity) {
                            update(
                                transaction,
                                &Anomaly { message, samples, last_seen_at: now, last_run, ..known },
                                true,
                            )
                            .await?;
                            continue;
                        }
                        let anomaly = Anomaly {
                            // Counting on from the time does not tell how many other namespaces have.
                            id: next_number(transaction, "anomalies", micros(now)).await?,
                            kind,
                            status: AnomalyStatus::Active,
                            assignee: record.config.assignee.clone(),
                            check: check_key.clone(),
                            message,
                            samples,
                            first_seen_at: now,
                            version: 0,
                            last_seen_at: now,
                            last_run,
                        };
                        insert(transaction, (id, &run.at.namespace, record.config.kind), &identity, &anomaly).await?;
                    }
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Each with what tells it from the check's others, from run to run.
fn found(
    check: &Check,
    Finding { result, samples, .. }: &Finding,
    key: &[String],
) -> Vec<(String, AnomalyKind, String, Vec<Sample>)> {
    let is_about_repeats = match &check.rule {
        Rule::Check(rule) => rule.name == RuleName::Unique,
        other => matches!(other, Rule::PrimaryKey(_) | Rule::UniqueKey(_)),
    };
    let Some(failed) =
        result.failed_rows.filter(|_| check.coverage == 1 && check.group_by.is_empty() && !is_about_repeats)
    else {
        return vec![(String::new(), AnomalyKind::Shape, result.message.clone(), samples.clone())];
    };
    let mut copies: BTreeMap<String, u32> = BTreeMap::new();
    let record = |sample: &Sample| {
        let values = sample.row.iter().filter(|(column, _)| {
            key.is_empty() || key.iter().any(|name| name.to_lowercase() == column.to_lowercase())
        });
        let row = digest(&json!(values.collect::<Vec<_>>()).to_string());
        let copy = copies.entry(row.clone()).and_modify(|copy| *copy += 1).or_default();
        (format!("{row}/{copy}"), AnomalyKind::Record, result.message.clone(), vec![sample.clone()])
    };
    let rest = failed - samples.len() as i64;
    let message = if samples.is_empty() {
        result.message.clone()
    } else {
        format!("{}; {} not sampled", result.message, counted(rest, "row"))
    };
    samples
        .iter()
        .map(record)
        .chain((rest > 0).then(|| (String::new(), AnomalyKind::Shape, message, Vec::new())))
        .collect()
}

async fn resolve(transaction: &mut Transaction, standing: Vec<(String, Anomaly)>, check: &Check) -> Result<()> {
    // A filter that moves with the clock may only have left the row behind.
    let is_moving = check.filter.as_ref().is_some_and(|filter| filter.to_lowercase().contains(":now"));
    for (_, anomaly) in standing.into_iter().filter(|(_, anomaly)| !is_moving || anomaly.kind == AnomalyKind::Shape) {
        let status = if anomaly.status.is_open() { AnomalyStatus::Resolved } else { anomaly.status };
        update(transaction, &Anomaly { status, version: anomaly.version + 1, ..anomaly }, false).await?;
    }
    Ok(())
}

async fn insert(
    transaction: &mut Transaction,
    (resource_id, namespace, kind): (&str, &str, Kind),
    finding: &str,
    anomaly: &Anomaly,
) -> Result<()> {
    query(
        "INSERT INTO anomalies (id, resource_id, check_key, finding, standing, status, last_seen_at, body, namespace, kind)
         VALUES ($1, $2, $3, $4, 1, 'Active', $5, $6, $7, $8)",
    )
    .bind(anomaly.id)
    .bind(resource_id)
    .bind(&anomaly.check)
    .bind(finding)
    .bind(micros(anomaly.last_seen_at))
    .bind(encode(anomaly)?)
    .bind(namespace)
    .bind(kind.to_string())
    .execute(&mut **transaction)
    .await?;
    Ok(())
}
