//! The operator's memory, on SQLite or PostgreSQL: config revisions, runs, results and the outbox of alerts.
//!
//! Each method is one transaction, and transactions take turns. What a change means is decided by the pure
//! [`Record`]; this module loads and saves it.

mod alerts;
mod anomalies;
mod backup;
mod certificates;
mod due;
mod findings;
mod history;
mod holds;
mod leadership;
mod listing;
mod observations;
mod record;
mod reports;
mod resources;
mod retention;
mod runs;
mod warehouses;

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use chrono::{DateTime, Utc};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, SqlStr};

pub use self::alerts::*;
pub use self::anomalies::{Anomaly, AnomalyFilter, AnomalyKind, AnomalyStatus, Triage};
pub use self::certificates::Certificate;
pub use self::due::DueResource;
pub use self::history::{BadDays, PastResults, PastRun, RunFilter, TREND_DAYS};
pub use self::holds::{BusyTables, Hold};
pub use self::listing::{Page, Window};
pub use self::record::{Due, LaneState, LaneVerdict, Record, Sighting, Ticket};
pub use self::reports::Recorded;
pub use self::resources::{Acceptance, Identity};
pub use self::runs::{Assignment, Run, RunId};
pub use self::warehouses::{AcceptedWarehouse, Contact};
use crate::suite::EngineName;

/// Forward only. A released file never changes.
const MIGRATIONS: &[(&str, &str)] = &[
    ("initial", include_str!("migrations/0001_initial.sql")),
    ("replicas", include_str!("migrations/0002_replicas.sql")),
];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store's URL must start with postgres://, postgresql:// or sqlite:")]
    Url,
    #[error("the store failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the store cannot be migrated: {0}")]
    Migration(#[from] MigrateError),
    #[error("the store holds a value that cannot be read: {0}")]
    Value(#[from] serde_json::Error),
    #[error("another replica leads now")]
    Deposed,
    #[error("it is not a store of this release of Assay")]
    Foreign,
    #[error("the store has history of its own, which only --replace drops")]
    HasHistory,
    #[error("the report has {found} results, but the table has {expected} checks")]
    ReportMismatch { found: usize, expected: usize },
}

type Result<T> = std::result::Result<T, StoreError>;
type Transaction = sqlx::Transaction<'static, Any>;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// For people's queries, which neither wait for the operator's nor hold them up.
    readers: AnyPool,
    engine: EngineName,
    /// The term in which this replica last took the lead.
    term: Arc<AtomicI64>,
}

/// A Warehouse, by namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct WarehouseRef {
    pub namespace: String,
    pub name: String,
}

impl Store {
    /// Creates the tables, or brings them up to this release.
    pub async fn open(url: &SecretString) -> Result<Self> {
        let store = Self::connect(url).await?;
        let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
            Migration::new(version, (*name).into(), MigrationType::Simple, SqlStr::from_static(sql), false)
        });
        Migrator::with_migrations(migrations.collect()).run(&store.pool).await?;
        Ok(store)
    }

    /// Leaves the tables as they are.
    pub async fn connect(url: &SecretString) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let url = url.expose_secret().trim();
        let engine = EngineName::of_url(url)
            .ok()
            .filter(|engine| matches!(engine, EngineName::Postgres | EngineName::Sqlite))
            .ok_or(StoreError::Url)?;
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            // A file does not hang up.
            .test_before_acquire(engine != EngineName::Sqlite)
            .acquire_timeout(Duration::from_secs(20))
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    let settings = match engine {
                        EngineName::Sqlite => {
                            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -12000"
                        }
                        // A replica that is paused or lost in a transaction must not keep its turn.
                        _ => "SET idle_in_transaction_session_timeout = '10s'",
                    };
                    sqlx::Executor::execute(connection, settings).await.map(drop)
                })
            })
            .connect(url)
            .await?;
        Ok(Self {
            pool,
            readers: AnyPoolOptions::new().max_connections(3).idle_timeout(Duration::from_mins(2)).connect_lazy(url)?,
            engine,
            term: Arc::default(),
        })
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(sqlx::query("SELECT 1").execute(&self.pool).await.map(drop)?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.pool.close().await;
    }

    async fn begin_on_any_replica(&self) -> Result<Transaction> {
        // The number is "assay" in ASCII.
        Ok(self
            .pool
            .begin_with(match self.engine {
                EngineName::Sqlite => "BEGIN IMMEDIATE",
                _ => "BEGIN; SELECT pg_advisory_xact_lock(418548310393)",
            })
            .await?)
    }
}

async fn next_number(transaction: &mut Transaction, counter: &str, at_least: i64) -> Result<i64> {
    let next = "INSERT INTO counters (name, last) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE
                SET last = CASE WHEN counters.last < $2 THEN $2 ELSE counters.last + 1 END RETURNING last";
    Ok(sqlx::query_scalar(next).bind(counter).bind(at_least).fetch_one(&mut **transaction).await?)
}

/// Short, and the same in every release.
pub fn digest(text: &str) -> String {
    <sha2::Sha256 as sha2::Digest>::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn encode(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn decode<T: DeserializeOwned>(text: String) -> Result<T> {
    Ok(serde_json::from_str(&text)?)
}

fn micros(time: DateTime<Utc>) -> i64 {
    time.timestamp_micros()
}

fn time(micros: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(micros).unwrap_or(DateTime::<Utc>::MAX_UTC)
}
