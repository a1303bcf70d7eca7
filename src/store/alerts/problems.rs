//! Keeps what is wrong with each resource, and queues the news of it.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::{query, query_as, query_scalar};

use super::{AlertState, Cadence, Memory, Notice, Told, queue};
use crate::api::{PASSING, REACHABLE, READY};
use crate::store::{Record, Result, Run, Store, Transaction, decode, encode, micros};
use crate::suite::Mishap;

/// What a reconciler sees of one resource.
pub struct Review<'a> {
    pub namespace: &'a str,
    pub resource: &'a str,
    /// Its conditions that call for an alert.
    pub conditions: Vec<Notice>,
    /// The keys of the checks that still run.
    pub checks: Vec<String>,
}

/// The alerts of a resource that have yet to go out.
#[derive(Debug, Default, PartialEq)]
pub struct Undelivered {
    /// Each channel that has a message waiting, and why the last attempt failed, if one has.
    pub channels: BTreeMap<String, Option<String>>,
    /// Some wait for the rest of their run.
    pub unrouted: bool,
    pub silenced: bool,
}

impl Review<'_> {
    /// No run brings a condition up again, so it is offered to its channels this often.
    pub const REMINDER: TimeDelta = TimeDelta::hours(1);
}

impl Store {
    /// Raises and ends the problems that are not results, and says if there were any.
    pub async fn review(&self, review: Review<'_>, now: DateTime<Utc>) -> Result<(Undelivered, bool)> {
        let Review { namespace, resource, conditions, checks } = review;
        if conditions.is_empty() && self.is_quiet(namespace, resource).await? {
            return Ok((Undelivered::default(), false));
        }
        let mut transaction = self.begin().await?;
        let mut open = open_problems(&mut transaction, namespace, resource).await?;
        let mut has_news = false;
        for notice in conditions {
            let before = open.remove(&notice.alert.topic);
            let is_known =
                |before: &Notice| before.channels == notice.channels && now < before.alert.at + Review::REMINDER;
            if !before.as_ref().is_some_and(is_known) {
                raise(&mut transaction, namespace, "", notice, before.as_ref(), now).await?;
                has_news = true;
            }
        }
        for (topic, before) in open {
            let (state, message) = match &*topic {
                READY => (AlertState::Resolved, "the spec is accepted"),
                PASSING => (AlertState::Resolved, "it is no longer overdue"),
                _ if topic == REACHABLE || checks.contains(&topic) => continue,
                _ => (AlertState::Withdrawn, "it is no longer checked"),
            };
            raise(&mut transaction, namespace, "", before.clone().ended(state, message, now), Some(&before), now)
                .await?;
            has_news = true;
        }
        let undelivered = undelivered(&mut transaction, namespace, resource).await?;
        transaction.commit().await?;
        Ok((undelivered, has_news))
    }

    /// Most resources have no problem and no alert on its way, and are spared a transaction.
    async fn is_quiet(&self, namespace: &str, resource: &str) -> Result<bool> {
        let anything = query(
            "SELECT 1 FROM problems WHERE namespace = $1 AND resource = $2
             UNION ALL SELECT 1 FROM notices WHERE namespace = $1 AND source = $2
             UNION ALL SELECT 1 FROM message_sources WHERE namespace = $1 AND source = $2 LIMIT 1",
        );
        Ok(anything.bind(namespace).bind(resource).fetch_optional(&self.pool).await?.is_none())
    }

    /// Ends the problems of each resource that no longer `exists` in its namespace.
    pub async fn withdraw(&self, exists: impl Fn(&str, &str) -> bool, now: DateTime<Utc>) -> Result<()> {
        let mut transaction = self.begin().await?;
        let troubled: Vec<(String, String)> =
            query_as("SELECT DISTINCT namespace, resource FROM problems").fetch_all(&mut *transaction).await?;
        for (namespace, resource) in troubled.iter().filter(|(namespace, resource)| !exists(namespace, resource)) {
            for before in open_problems(&mut transaction, namespace, resource).await?.into_values() {
                let ended = before.clone().ended(AlertState::Withdrawn, "it was deleted", now);
                raise(&mut transaction, namespace, "", ended, Some(&before), now).await?;
            }
        }
        Ok(transaction.commit().await?)
    }
}

/// The news of a run's results for one record. Errors that only say that the Warehouse is away become its alert.
pub(in crate::store) async fn note_results(
    transaction: &mut Transaction,
    run: &Run,
    id: &str,
    record: &Record,
    mishap: Option<&Mishap>,
    now: DateTime<Utc>,
) -> Result<()> {
    let namespace = &run.at.namespace;
    let outage = mishap.filter(|mishap| !matches!(mishap, Mishap::Interrupted(_))).map(Mishap::cause);
    let open = open_problems(transaction, namespace, &record.resource()).await?;
    for (notice, _) in Notice::of_results(record, id, &run.id.0, now) {
        match outage.filter(|cause| notice.alert.message.contains(cause)) {
            Some(cause) => {
                let alert = Notice::of_contact(run, Some(cause), now).alert;
                note_warehouse(transaction, run, Notice { alert, cadence: Cadence::Never, ..notice }, now).await?;
            }
            None => {
                let before = open.get(&notice.alert.topic);
                raise(transaction, namespace, &run.id.0, notice, before, now).await?;
            }
        }
    }
    Ok(())
}

pub(in crate::store) async fn note_warehouse(
    transaction: &mut Transaction,
    run: &Run,
    notice: Notice,
    now: DateTime<Utc>,
) -> Result<()> {
    let open = open_problems(transaction, &run.at.namespace, &notice.alert.resource).await?;
    raise(transaction, &run.at.namespace, &run.id.0, notice, open.get(REACHABLE), now).await
}

/// For a store that was lost: takes the problems that a status shows as known to those whom it lists.
pub(in crate::store) async fn adopt(
    transaction: &mut Transaction,
    namespace: &str,
    id: &str,
    record: &Record,
) -> Result<()> {
    let mut memory = Memory::new();
    for run in record.lanes.iter().filter_map(|lane| lane.verdict.as_ref()).map(|verdict| &verdict.run) {
        for (notice, heard) in Notice::of_results(record, id, &run.id, run.finished_at) {
            if notice.alert.state.is_problem() {
                let told = Told { state: notice.alert.state, severity: notice.alert.severity, at: run.finished_at };
                memory.insert(
                    notice.alert.topic.clone(),
                    heard.iter().map(|channel| (channel.clone(), told.clone())).collect(),
                );
                save(transaction, namespace, &notice).await?;
            }
        }
    }
    if memory.is_empty() { Ok(()) } else { queue::remember(transaction, namespace, &record.resource(), memory).await }
}

/// `run` is empty for news that no run brought.
async fn raise(
    transaction: &mut Transaction,
    namespace: &str,
    run: &str,
    mut notice: Notice,
    before: Option<&Notice>,
    now: DateTime<Utc>,
) -> Result<()> {
    let is_problem = notice.alert.state.is_problem();
    notice.alert.since = before.map_or(notice.alert.since, |before| before.alert.since);
    match before {
        _ if is_problem => save(transaction, namespace, &notice).await?,
        None => return Ok(()),
        Some(_) => {
            query("DELETE FROM problems WHERE namespace = $1 AND resource = $2 AND topic = $3")
                .bind(namespace)
                .bind(&notice.alert.resource)
                .bind(&notice.alert.topic)
                .execute(&mut **transaction)
                .await?;
        }
    }
    if is_problem && notice.channels.is_empty() && before.is_none_or(|before| before.channels.is_empty()) {
        return Ok(());
    }
    // Under a silence only the latest news counts.
    let source = if is_problem { &*notice.source } else { "" };
    query("DELETE FROM notices WHERE namespace = $1 AND resource = $2 AND topic = $3 AND silenced = 1 AND $4 IN ('', source)")
        .bind(namespace)
        .bind(&notice.alert.resource)
        .bind(&notice.alert.topic)
        .bind(source)
        .execute(&mut **transaction)
        .await?;
    query(
        "INSERT INTO notices (seq, namespace, resource, topic, source, run_id, raised_at, silenced, body)
         VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM notices), $1, $2, $3, $4, $5, $6, 0, $7)",
    )
    .bind(namespace)
    .bind(&notice.alert.resource)
    .bind(&notice.alert.topic)
    .bind(source)
    .bind(run)
    .bind(micros(now))
    .bind(encode(&notice)?)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

async fn save(transaction: &mut Transaction, namespace: &str, notice: &Notice) -> Result<()> {
    query(
        "INSERT INTO problems (namespace, resource, topic, body) VALUES ($1, $2, $3, $4)
         ON CONFLICT (namespace, resource, topic) DO UPDATE SET body = excluded.body",
    )
    .bind(namespace)
    .bind(&notice.alert.resource)
    .bind(&notice.alert.topic)
    .bind(encode(notice)?)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

async fn open_problems(
    transaction: &mut Transaction,
    namespace: &str,
    resource: &str,
) -> Result<BTreeMap<String, Notice>> {
    let rows: Vec<(String, String)> =
        query_as("SELECT topic, body FROM problems WHERE namespace = $1 AND resource = $2")
            .bind(namespace)
            .bind(resource)
            .fetch_all(&mut **transaction)
            .await?;
    rows.into_iter().map(|(topic, body)| Ok((topic, decode(body)?))).collect()
}

async fn undelivered(transaction: &mut Transaction, namespace: &str, source: &str) -> Result<Undelivered> {
    let silenced: Vec<i64> = query_scalar("SELECT DISTINCT silenced FROM notices WHERE namespace = $1 AND source = $2")
        .bind(namespace)
        .bind(source)
        .fetch_all(&mut **transaction)
        .await?;
    let waiting: Vec<(String, String)> = query_as(
        "SELECT channel, max(failure) FROM message_sources JOIN messages USING (seq)
         WHERE message_sources.namespace = $1 AND source = $2 GROUP BY channel",
    )
    .bind(namespace)
    .bind(source)
    .fetch_all(&mut **transaction)
    .await?;
    let channels =
        waiting.into_iter().map(|(channel, failure)| (channel, Some(failure).filter(|cause| !cause.is_empty())));
    Ok(Undelivered { channels: channels.collect(), unrouted: silenced.contains(&0), silenced: silenced.contains(&1) })
}
