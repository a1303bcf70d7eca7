//! Anomalies: what failed checks found, for people to work through.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as};

use super::listing::Where;
use super::{Identity, Page, Result, Store, Transaction, Window, decode, encode, micros};
use crate::api::Kind;
use crate::suite::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AnomalyKind {
    /// One row.
    Record,
    /// The table, or the failing rows that were not sampled.
    Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AnomalyStatus {
    Active,
    Acknowledged,
    Resolved,
    Duplicate,
    Invalid,
    Discarded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anomaly {
    pub id: i64,
    pub kind: AnomalyKind,
    pub status: AnomalyStatus,
    pub assignee: Option<String>,
    /// The key of its check.
    pub check: String,
    /// It holds no row value. A Record's own message is its sample's.
    pub message: String,
    /// A Record's row. For a Shape, repeated keys, failed groups, or rows that missed the coverage.
    pub samples: Vec<Sample>,
    pub first_seen_at: DateTime<Utc>,
    pub last_seen_at: DateTime<Utc>,
    pub last_run: String,
    /// How often people, or a run that passed, have changed it.
    pub version: i64,
}

/// What a person changes. An assignee of `Some(None)` is nobody.
#[derive(Default)]
pub struct Triage {
    pub status: Option<AnomalyStatus>,
    pub assignee: Option<Option<String>>,
    /// The version that the person saw, if they say.
    pub seen: Option<i64>,
}

/// Which anomalies to list. Each that is `None` means any.
#[derive(Default)]
pub struct AnomalyFilter {
    /// The kinds of resource that may be shown, each with its namespace.
    pub places: Option<Vec<(Kind, String)>>,
    pub uids: Option<Vec<String>>,
    pub statuses: Option<Vec<AnomalyStatus>>,
    pub id: Option<i64>,
}

impl Anomaly {
    /// A Record's is its row's, where that may be shown.
    pub fn own_message(&self) -> &str {
        self.samples
            .first()
            .filter(|_| self.kind == AnomalyKind::Record)
            .map_or(&self.message, |sample| &sample.message)
    }
}

impl AnomalyStatus {
    pub const ALL: [Self; 6] =
        [Self::Active, Self::Acknowledged, Self::Resolved, Self::Duplicate, Self::Invalid, Self::Discarded];

    pub fn is_open(self) -> bool {
        matches!(self, Self::Active | Self::Acknowledged)
    }
}

impl Store {
    /// Newest first, each with its resource. Those of a deleted one are hidden until it comes back.
    pub async fn anomalies(&self, filter: &AnomalyFilter, window: Window) -> Result<Page<(Identity, Anomaly)>> {
        let mut rows = Where::new("resource_id NOT IN (SELECT id FROM resources WHERE deleted_at IS NOT NULL)");
        let places = filter
            .places
            .as_ref()
            .map(|places| places.iter().map(|(kind, namespace)| format!("{kind}/{namespace}")).collect());
        rows.among("kind || '/' || namespace IN (?)", places);
        rows.among("resource_id IN (SELECT id FROM resources WHERE uid IN (?))", filter.uids.clone());
        rows.among(
            "status IN (?)",
            filter.statuses.as_ref().map(|all| all.iter().map(|status| format!("{status:?}")).collect()),
        );
        rows.among("id = CAST(? AS bigint)", filter.id.map(|id| vec![id.to_string()]));
        let total = rows.count("anomalies", &self.readers).await?;
        let page = format!("SELECT * FROM anomalies WHERE {rows} ORDER BY id DESC {window}");
        let sql = format!(
            "SELECT r.namespace, r.kind, name, uid, body FROM ({page}) AS a JOIN resources AS r ON r.id = resource_id ORDER BY a.id DESC"
        );
        let item = |(namespace, kind, name, uid, body): (_, String, _, _, _)| {
            Ok((Identity::from_columns(namespace, &kind, name, uid)?, decode(body)?))
        };
        Ok(Page { items: rows.fetch(sql, &self.readers).await?.into_iter().map(item).collect::<Result<_>>()?, total })
    }

    pub async fn delete_anomalies(&self, uid: &str) -> Result<()> {
        let mut transaction = self.begin_on_any_replica().await?;
        query("DELETE FROM anomalies WHERE resource_id IN (SELECT id FROM resources WHERE uid = $1)")
            .bind(uid)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Gives none if the anomaly is gone, or was changed since it was seen.
    pub async fn triage(&self, id: i64, Triage { status, assignee, seen }: Triage) -> Result<Option<Anomaly>> {
        let mut transaction = self.begin_on_any_replica().await?;
        let row: Option<(String, i64)> = query_as("SELECT body, standing FROM anomalies WHERE id = $1")
            .bind(id)
            .fetch_optional(&mut *transaction)
            .await?;
        let Some((body, standing)) = row else { return Ok(None) };
        let mut anomaly: Anomaly = decode(body)?;
        if seen.is_some_and(|seen| seen != anomaly.version) {
            return Ok(None);
        }
        anomaly.version += 1;
        (anomaly.status, anomaly.assignee) = (status.unwrap_or(anomaly.status), assignee.unwrap_or(anomaly.assignee));
        // What is said to be resolved and is found again is news. What was dismissed is not.
        let is_standing = anomaly.status.is_open() || standing == 1 && anomaly.status != AnomalyStatus::Resolved;
        update(&mut transaction, &anomaly, is_standing).await?;
        transaction.commit().await?;
        Ok(Some(anomaly))
    }
}

pub(super) async fn update(transaction: &mut Transaction, anomaly: &Anomaly, is_standing: bool) -> Result<()> {
    query("UPDATE anomalies SET standing = $1, status = $2, last_seen_at = $3, body = $4 WHERE id = $5")
        .bind(i64::from(is_standing))
        .bind(format!("{:?}", anomaly.status))
        .bind(micros(anomaly.last_seen_at))
        .bind(encode(anomaly)?)
        .bind(anomaly.id)
        .execute(&mut **transaction)
        .await?;
    Ok(())
}
