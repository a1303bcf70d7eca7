//! Records what runs found, and closes them.

use chrono::{DateTime, SubsecRound, Utc};
use sqlx::{query, query_as, query_scalar};

use super::alerts::{Notice, problems};
use super::runs::{self, Task};
use super::{
    Contact, Result, Run, RunId, Store, StoreError, Transaction, WarehouseRef, decode, encode, history, micros,
    observations, resources, warehouses,
};
use crate::api::{RunSummary, Trigger};
use crate::suite::{Mishap, Report};

/// The resources that have new results, each such as `QualityCheck/name`.
pub type Recorded = Vec<String>;

impl Store {
    /// A repeated report, or one for a closed run, changes nothing.
    pub async fn report(&self, id: &RunId, number: u32, report: Report, now: DateTime<Utc>) -> Result<Recorded> {
        let mut transaction = self.begin_on_any_replica().await?;
        let task: Option<String> = query_scalar("SELECT body FROM tasks WHERE run_id = $1 AND number = $2")
            .bind(&id.0)
            .bind(i64::from(number))
            .fetch_optional(&mut *transaction)
            .await?;
        let (Some(task), Some(run)) = (task, runs::load_open(&mut *transaction, id).await?) else {
            return Ok(Recorded::new());
        };
        let recorded = record(&mut transaction, &run, number, decode(task)?, report, now).await?;
        runs::save(&mut transaction, &Run { progress_at: now, ..run }).await?;
        transaction.commit().await?;
        Ok(recorded)
    }

    /// What was recorded since the last call, by any replica.
    pub async fn take_news(&self) -> Result<Vec<(WarehouseRef, Recorded)>> {
        let mut transaction = self.begin().await?;
        let rows: Vec<(String, String, String)> =
            query_as("DELETE FROM news RETURNING namespace, warehouse, body").fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        rows.into_iter().map(|(namespace, name, body)| Ok((WarehouseRef { namespace, name }, decode(body)?))).collect()
    }

    /// Gives each table that the run has not reported an `Error`.
    pub async fn abandon(&self, run: &Run, mishap: &Mishap, now: DateTime<Utc>) -> Result<Recorded> {
        let mut transaction = self.begin().await?;
        let mut recorded = Recorded::new();
        for (number, task) in runs::tasks(&mut transaction, &run.id).await? {
            let report = Report::of_mishap(&task.suite, mishap);
            recorded.extend(record(&mut transaction, run, number, task, report, now).await?);
        }
        transaction.commit().await?;
        Ok(recorded)
    }
}

async fn record(
    transaction: &mut Transaction,
    run: &Run,
    number: u32,
    task: Task,
    mut report: Report,
    now: DateTime<Utc>,
) -> Result<Recorded> {
    let (found, expected) = (report.findings.len(), task.suite.checks.len());
    if found != expected {
        return Err(StoreError::ReportMismatch { found, expected });
    }
    // Each ticket supplies its own trigger and generation.
    let summary = RunSummary {
        id: run.id.to_string(),
        trigger: Trigger::Schedule,
        started_at: run.started_at.trunc_subsecs(0),
        finished_at: now.trunc_subsecs(0),
        job: run.job_name(),
        generation: 0,
    };
    report.findings.iter_mut().for_each(|finding| finding.result.recorded_at = Some(summary.finished_at));
    history::tally(transaction, &run.id, &report.findings).await?;
    observations::observe(
        transaction,
        &run.at,
        &task.suite,
        &report.findings,
        run.started_at,
        run.warehouse.config.zone,
    )
    .await?;
    let mut findings = report.findings.into_iter();
    let mut recorded = Recorded::new();
    for (id, ticket) in &task.tickets {
        let mut findings: Vec<_> = findings.by_ref().take(ticket.checks()).collect();
        let Some(mut record) = resources::load(transaction, id).await? else { continue };
        history::summarise(transaction, id, &mut findings, now).await?;
        query("INSERT INTO results (resource_id, run_id, generation, finished_at, body) VALUES ($1, $2, $3, $4, $5)")
            .bind(id)
            .bind(&run.id.0)
            .bind(ticket.generation)
            .bind(micros(now))
            .bind(encode(&findings)?)
            .execute(&mut **transaction)
            .await?;
        record.conclude(
            ticket,
            &summary,
            findings.iter().map(|finding| finding.result.clone()).collect(),
            report.mishap.is_some(),
        );
        resources::save(transaction, id, &record).await?;
        super::findings::note(transaction, id, &record, run, &findings, &task.suite.key, now).await?;
        problems::note_results(transaction, run, id, &record, report.mishap.as_ref(), now).await?;
        recorded.push(record.resource());
    }

    // An interruption says nothing of whether the warehouse can be reached.
    if !matches!(report.mishap, Some(Mishap::Interrupted(_))) {
        let news = Notice::of_contact(run, report.mishap.as_ref().map(Mishap::cause), now);
        problems::note_warehouse(transaction, run, news, now).await?;
        let contact = Contact { generation: run.warehouse.generation, failure: report.mishap };
        warehouses::note_contact(transaction, &run.at, &run.warehouse.uid, contact).await?;
    }
    query("INSERT INTO news (namespace, warehouse, body) VALUES ($1, $2, $3)")
        .bind(&run.at.namespace)
        .bind(&run.at.name)
        .bind(encode(&recorded)?)
        .execute(&mut **transaction)
        .await?;
    query("DELETE FROM tasks WHERE run_id = $1 AND number = $2")
        .bind(&run.id.0)
        .bind(i64::from(number))
        .execute(&mut **transaction)
        .await?;
    query("UPDATE runs SET closed_at = $1 WHERE id = $2 AND NOT EXISTS (SELECT 1 FROM tasks WHERE run_id = $2)")
        .bind(micros(now))
        .bind(&run.id.0)
        .execute(&mut **transaction)
        .await?;
    Ok(recorded)
}
