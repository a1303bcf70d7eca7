//! The history as people read it, and the summaries that keep that quick.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use sqlx::{query, query_as};

use super::listing::Where;
use super::{Page, Result, Run, RunId, Store, Transaction, Window, decode, time};
use crate::api::{CheckResult, Outcome};
use crate::suite::Finding;

/// How many days the trend has.
pub const TREND_DAYS: i64 = 30;

pub struct PastRun {
    pub run: Run,
    pub finished_at: Option<DateTime<Utc>>,
    pub results: i64,
    pub failed: i64,
    pub errors: i64,
    pub alerts_sent: Vec<String>,
}

/// What one run found for one resource.
pub struct PastResults {
    pub run: String,
    pub finished_at: DateTime<Utc>,
    pub results: Vec<CheckResult>,
}

/// Each that is `None` means any.
pub struct RunFilter {
    pub namespaces: Option<Vec<String>>,
    pub warehouse: Option<String>,
    pub id: Option<String>,
}

/// Bit 0 is today.
#[derive(Clone, Copy, Default)]
pub struct BadDays {
    pub failed: i64,
    pub errors: i64,
}

fn day_of(instant: DateTime<Utc>) -> i64 {
    instant.timestamp().div_euclid(86_400)
}

impl BadDays {
    fn later(failed: i64, errors: i64, days: i64) -> Self {
        let shift = |bits: i64| (bits << days.clamp(0, TREND_DAYS)) & ((1 << TREND_DAYS) - 1);
        Self { failed: shift(failed), errors: shift(errors) }
    }
}

impl Store {
    /// Newest first.
    pub async fn past_runs(
        &self,
        RunFilter { namespaces, warehouse, id }: RunFilter,
        window: Window,
    ) -> Result<Page<PastRun>> {
        let mut rows = Where::new("1 = 1");
        rows.among("namespace IN (?)", namespaces);
        rows.among("warehouse = ?", warehouse.map(|name| vec![name]));
        rows.among("id = ?", id.map(|id| vec![id]));
        let page = format!("SELECT * FROM runs WHERE {rows} ORDER BY started_at DESC {window}");
        let sql = format!(
            "SELECT state, closed_at, results, failed, errors, (SELECT string_agg(channel, ' ') FROM run_alerts WHERE run_id = page.id)
             FROM ({page}) AS page ORDER BY started_at DESC"
        );
        let item = |(state, closed, results, failed, errors, channels): (_, Option<i64>, _, _, _, Option<String>)| {
            let mut alerts_sent: Vec<_> =
                channels.iter().flat_map(|names| names.split(' ')).map(String::from).collect();
            alerts_sent.sort();
            Ok(PastRun { run: decode(state)?, finished_at: closed.map(time), results, failed, errors, alerts_sent })
        };
        let items = rows.fetch(sql, &self.readers).await?.into_iter().map(item).collect::<Result<_>>()?;
        Ok(Page { items, total: rows.count("runs", &self.readers).await? })
    }

    /// Of the resource with this uid, newest first.
    pub async fn past_results(&self, uid: &str, window: Window) -> Result<Page<PastResults>> {
        let mut rows = Where::new("1 = 1");
        rows.among("resource_id = (SELECT id FROM resources WHERE uid = ?)", Some(vec![uid.into()]));
        let sql =
            format!("SELECT run_id, finished_at, body FROM results WHERE {rows} ORDER BY finished_at DESC {window}");
        let item = |(run, at, body)| Ok(PastResults { run, finished_at: time(at), results: decode(body)? });
        let items = rows.fetch(sql, &self.readers).await?.into_iter().map(item).collect::<Result<_>>()?;
        Ok(Page { items, total: rows.count("results", &self.readers).await? })
    }

    /// The key of each check of the resource, and its SQL.
    pub async fn statements(&self, uid: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT check_key, body FROM statements JOIN resources ON id = resource_id WHERE uid = $1 ORDER BY check_key";
        Ok(query_as(sql).bind(uid).fetch_all(&self.readers).await?)
    }

    /// By uid, for the resources that had any, in one namespace or in all.
    pub async fn bad_days(&self, namespace: Option<&str>, now: DateTime<Utc>) -> Result<HashMap<String, BadDays>> {
        let mut rows = Where::new("1 = 1");
        rows.among("namespace = ?", namespace.map(|name| vec![name.into()]));
        // As one value, since for ten thousand rows the driver would take longer than the query.
        let sql = format!(
            "SELECT coalesce(string_agg(uid || ' ' || day || ' ' || failed || ' ' || errors, ','), '')
             FROM bad_days JOIN resources ON id = resource_id WHERE day > {} AND {rows}",
            day_of(now) - TREND_DAYS
        );
        let (all,): (String,) = rows.fetch(sql, &self.readers).await?.pop().unwrap_or_default();
        let read = |row: &str| {
            let mut cells = row.rsplitn(4, ' ');
            let mut number = || cells.next()?.parse::<i64>().ok();
            let (errors, failed, day) = (number()?, number()?, number()?);
            Some((cells.next()?.to_owned(), BadDays::later(failed, errors, day_of(now) - day)))
        };
        Ok(all.split(',').filter_map(read).collect())
    }

    /// Each is a namespace, a Warehouse and a table.
    pub async fn containers(&self) -> Result<Vec<(String, String, String)>> {
        Ok(query_as("SELECT namespace, warehouse, table_name FROM containers").fetch_all(&self.readers).await?)
    }

    pub async fn register_container(&self, namespace: &str, warehouse: &str, table: &str) -> Result<()> {
        let insert = query(
            "INSERT INTO containers (namespace, warehouse, table_name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        Ok(insert.bind(namespace).bind(warehouse).bind(table).execute(&self.pool).await.map(drop)?)
    }
}

fn count(findings: &[Finding], outcome: Outcome) -> i64 {
    findings.iter().filter(|finding| finding.result.outcome == outcome).count() as i64
}

pub(super) async fn tally(transaction: &mut Transaction, run: &RunId, findings: &[Finding]) -> Result<()> {
    query("UPDATE runs SET results = results + $1, failed = failed + $2, errors = errors + $3 WHERE id = $4")
        .bind(findings.len() as i64)
        .bind(count(findings, Outcome::Failed))
        .bind(count(findings, Outcome::Error))
        .bind(&run.0)
        .execute(&mut **transaction)
        .await?;
    Ok(())
}

/// Notes a bad day of the resource, and takes the SQL out of its findings, since only the latest is kept.
pub(super) async fn summarise(
    transaction: &mut Transaction,
    id: &str,
    findings: &mut [Finding],
    now: DateTime<Utc>,
) -> Result<()> {
    for (key, finding) in
        CheckResult::keys(findings.iter().map(|finding| &finding.result)).into_iter().zip(&mut *findings)
    {
        let Some(sql) = finding.sql.take() else { continue };
        let upsert = "INSERT INTO statements (resource_id, check_key, body) VALUES ($1, $2, $3)
                      ON CONFLICT (resource_id, check_key) DO UPDATE SET body = excluded.body";
        query(upsert).bind(id).bind(key).bind(sql).execute(&mut **transaction).await?;
    }
    let [has_failed, has_erred] = [Outcome::Failed, Outcome::Error].map(|outcome| count(findings, outcome).min(1));
    if has_failed + has_erred == 0 {
        return Ok(());
    }
    let before = query_as("SELECT day, failed, errors FROM bad_days WHERE resource_id = $1")
        .bind(id)
        .fetch_optional(&mut **transaction)
        .await?;
    let days = before.map_or_else(BadDays::default, |(day, failed, errors): (i64, _, _)| {
        BadDays::later(failed, errors, day_of(now) - day)
    });
    query(
        "INSERT INTO bad_days (resource_id, day, failed, errors) VALUES ($1, $2, $3, $4)
         ON CONFLICT (resource_id) DO UPDATE SET day = excluded.day, failed = excluded.failed, errors = excluded.errors",
    )
    .bind(id)
    .bind(day_of(now))
    .bind(days.failed | has_failed)
    .bind(days.errors | has_erred)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}
