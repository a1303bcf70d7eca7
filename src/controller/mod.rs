//! The operator's side of a run: reconcilers, the scheduler, Jobs and conditions.
//!
//! ```text
//! QualityCheck, TableValidations ──► checks ─────► store ◄── web ◄── a Job's reports
//! Warehouse ───────────────────────► warehouses ─► starting ─► jobs
//! AlertChannel, Silence ───────────► courier ◄──── the store's notices and outbox
//! deletions, the clock ────────────► janitor
//! ```
//!
//! Every replica watches. Only the `leader` reconciles, starts runs and sends alerts.
//!
//! Decisions are pure (`agenda`, `batch`, `turns`, `verdict`, `diagnosis`, `job_spec`); the other files fetch and write.

pub mod agenda;
mod alerting;
mod allowance;
pub mod batch;
mod cache;
mod channels;
mod checks;
mod conditions;
mod courier;
pub mod diagnosis;
mod driver;
mod janitor;
pub mod job_spec;
mod jobs;
mod leader;
mod lease;
mod metrics;
mod nudges;
mod observed;
mod publishing;
mod silences;
mod starting;
mod templates;
pub mod turns;
pub mod verdict;
mod warehouses;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::Client;
use kube::runtime::events::Recorder;
use tokio::sync::{Mutex, Notify, watch};
use tokio_util::sync::CancellationToken;

pub use self::allowance::Allowance;
pub use self::cache::Cache;
use self::job_spec::JobTemplate;
pub use self::lease::Candidate;
use self::metrics::Metrics;
pub use self::observed::{Observed, Watched, container_id};
use self::turns::Turns;
use crate::alerts::Guard;
use crate::api::{AlertChannel, Kind, QualityCheck, QualityCheckTemplate, Silence, TableValidations, Warehouse};
use crate::store::{Store, StoreError};

/// The field manager, and the source of events.
const MANAGER: &str = "assay";

pub struct Settings {
    /// Empty for all.
    pub namespaces: Vec<String>,
    /// `None` for an operator that has no other replica.
    pub candidate: Option<Candidate>,
    pub max_running_jobs: u16,
    pub job: JobTemplate,
    pub retention: TimeDelta,
    pub guard: Guard,
    /// Where people reach the dashboard, for links in alerts.
    pub dashboard_url: Option<url::Url>,
}

pub struct Operator {
    pub client: Client,
    pub store: Store,
    settings: Settings,
    events: Recorder,
    pub warehouses: Cache<Warehouse>,
    pub checks: Cache<QualityCheck>,
    pub validations: Cache<TableValidations>,
    pub channels: Cache<AlertChannel>,
    pub silences: Cache<Silence>,
    pub templates: Cache<QualityCheckTemplate>,
    metrics: Metrics,
    /// Wakes the courier.
    mail: Notify,
    /// Set once every cache is filled. Before that, a missing object means nothing.
    synced: CancellationToken,
    /// Wakes the janitor.
    deletions: Notify,
    /// Wakes the leader.
    news: Notify,
    leading_since: watch::Sender<Option<DateTime<Utc>>>,
    turns: Mutex<Turns>,
    /// For each namespace's warnings, and for its other events.
    event_allowances: Mutex<HashMap<(String, bool), Allowance<200, 1>>>,
}

/// When to look at the object again, though nothing changes.
type Reconciled = Result<Option<Duration>, Error>;

/// What is worth trying again. A refused spec is no error: it is a status, and waits for the watch.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("the API server failed: {0}")]
    Kubernetes(#[from] kube::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Operator {
    /// The operator, and the work that drives it until `stop`.
    pub fn new(
        client: Client,
        store: Store,
        settings: Settings,
        stop: CancellationToken,
    ) -> (Arc<Self>, impl Future<Output = ()>) {
        let (warehouses, warehouse_feeds) = Cache::new(&client, &settings.namespaces);
        let (checks, check_feeds) = Cache::new(&client, &settings.namespaces);
        let (validations, validation_feeds) = Cache::new(&client, &settings.namespaces);
        let (channels, channel_feeds) = Cache::new(&client, &settings.namespaces);
        let (silences, silence_feeds) = Cache::new(&client, &settings.namespaces);
        let (templates, template_feeds) = Cache::new(&client, &settings.namespaces);
        let operator = Arc::new(Self {
            events: Recorder::new(client.clone(), MANAGER.into()),
            client,
            store,
            settings,
            warehouses,
            checks,
            validations,
            channels,
            silences,
            templates,
            metrics: Metrics::default(),
            mail: Notify::new(),
            synced: CancellationToken::new(),
            deletions: Notify::new(),
            news: Notify::new(),
            leading_since: watch::Sender::new(None),
            turns: Mutex::default(),
            event_allowances: Mutex::default(),
        });
        let this = operator.clone();
        let work = async move {
            let syncing = async {
                this.filled(false).await;
                this.synced.cancel();
                tracing::info!("watching");
            };
            // Unlike a join, this polls only the part that was woken, and each answer of the store wakes one.
            let working = FuturesUnordered::from_iter([
                courier::run(&this, &stop).boxed_local(),
                driver::drive(channel_feeds, channels::reconcile, &this, &stop).boxed_local(),
                driver::drive(template_feeds, templates::reconcile, &this, &stop).boxed_local(),
                driver::drive(silence_feeds, silences::reconcile, &this, &stop).boxed_local(),
                driver::drive(warehouse_feeds, warehouses::reconcile, &this, &stop).boxed_local(),
                driver::drive(check_feeds, checks::reconcile, &this, &stop).boxed_local(),
                driver::drive(validation_feeds, checks::reconcile, &this, &stop).boxed_local(),
                stop.run_until_cancelled(janitor::run(&this)).map(drop).boxed_local(),
                stop.run_until_cancelled(syncing).map(drop).boxed_local(),
            ]);
            tokio::select! {
                _ = working.count() => {}
                () = leader::run(&this) => {}
            }
            leader::resign(&this).await;
        };
        (operator, work)
    }

    pub fn is_synced(&self) -> bool {
        self.synced.is_cancelled()
    }

    pub fn is_disowned(&self) -> bool {
        self.settings.candidate.as_ref().is_some_and(Candidate::is_disowned)
    }

    /// Has results that were just recorded written to the statuses, and their tables' next runs considered.
    pub fn announce(&self) {
        self.news.notify_one();
    }

    fn leads(&self) -> bool {
        self.leading_since.borrow().is_some()
    }

    /// A Job may have had no operator to report to before this time.
    fn listening_since(&self) -> DateTime<Utc> {
        self.leading_since.borrow().unwrap_or_else(Utc::now)
    }

    async fn filled(&self, afresh: bool) {
        tokio::join!(
            self.warehouses.filled(afresh),
            self.checks.filled(afresh),
            self.validations.filled(afresh),
            self.channels.filled(afresh),
            self.silences.filled(afresh),
            self.templates.filled(afresh)
        );
    }

    /// For a stored resource that still exists: its generation, and the one that its status has seen.
    fn generations(&self, identity: &crate::store::Identity) -> Option<(i64, i64)> {
        let (namespace, name) = (&identity.namespace, &identity.name);
        let (uid, generation, observed) = match identity.kind {
            Kind::QualityCheck => self
                .checks
                .get(namespace, name)
                .map(|it| (it.uid().to_owned(), it.generation(), it.status.observed_generation)),
            Kind::TableValidations => self
                .validations
                .get(namespace, name)
                .map(|it| (it.uid().to_owned(), it.generation(), it.status.observed_generation)),
        }?;
        (uid == identity.uid).then_some((generation, observed))
    }
}
