//! The objects of one kind as their watch last showed them, and which of them wait for a reconcile.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, future};
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};
use tokio::sync::{Notify, watch};

use super::Operator;
use super::agenda::{Agenda, Lane};
use super::observed::{Observed, Watched};

pub struct Cache<K: Watched> {
    /// One per watched namespace, or one for all.
    shards: Vec<Shard<K>>,
    agenda: Mutex<Agenda>,
    pub(super) has_work: Notify,
    /// Counts the times that a fresh listing was asked for.
    wanted: watch::Sender<u64>,
}

struct Shard<K: Watched> {
    namespace: Option<String>,
    objects: reflector::Store<Observed<K>>,
    /// The count of `wanted` that the last whole listing began under.
    listed: watch::Receiver<Option<u64>>,
}

/// The other end of a shard.
pub struct Feed<K: Watched> {
    api: Api<Observed<K>>,
    writer: reflector::store::Writer<Observed<K>>,
    listed: watch::Sender<Option<u64>>,
}

impl<K: Watched> Cache<K> {
    pub fn new(client: &Client, namespaces: &[String]) -> (Self, Vec<Feed<K>>) {
        let scopes: Vec<_> =
            if namespaces.is_empty() { vec![None] } else { namespaces.iter().cloned().map(Some).collect() };
        let pair = |namespace: Option<String>| {
            let api = namespace
                .as_ref()
                .map_or_else(|| Api::all(client.clone()), |name| Api::namespaced(client.clone(), name));
            let ((objects, writer), (sender, listed)) = (reflector::store(), watch::channel(None));
            (Shard { namespace, objects, listed }, Feed { api, writer, listed: sender })
        };
        let (shards, feeds) = scopes.into_iter().map(pair).unzip();
        (Self { shards, agenda: Mutex::default(), has_work: Notify::new(), wanted: watch::Sender::new(0) }, feeds)
    }

    /// Waits for a whole listing. With `afresh`, for one that begins now, whatever the watch had missed.
    pub(super) async fn filled(&self, afresh: bool) {
        if afresh {
            self.wanted.send_modify(|count| *count += 1);
        }
        let wanted = Some(*self.wanted.borrow());
        for shard in &self.shards {
            if shard.listed.clone().wait_for(|listed| *listed >= wanted).await.is_err() {
                // The operator is stopping.
                future::pending::<()>().await;
            }
        }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Observed<K>>> {
        self.shard(namespace)?.objects.get(&ObjectRef::new(name).within(namespace))
    }

    /// Has an object reconciled, though it did not change.
    pub(super) fn nudge(&self, namespace: &str, name: &str) {
        let lane = self.get(namespace, name).map_or(Lane::Routine, |object| object.lane());
        self.agenda().add((namespace.into(), name.into()), lane);
        self.has_work.notify_one();
    }

    pub(super) fn nudge_where(&self, namespace: &str, concerned: impl Fn(&Observed<K>) -> bool) {
        self.nudge_each(self.within(namespace).into_iter().filter(|object| concerned(object)).collect());
    }

    pub(super) fn nudge_all(&self) {
        self.nudge_each(self.all());
    }

    pub(super) fn backlog(&self) -> usize {
        self.agenda().backlog()
    }

    pub fn within(&self, namespace: &str) -> Vec<Arc<Observed<K>>> {
        let objects = self.shard(namespace).into_iter().flat_map(|shard| shard.objects.state());
        objects.filter(|object| object.namespace() == namespace).collect()
    }

    pub fn all(&self) -> Vec<Arc<Observed<K>>> {
        self.shards.iter().flat_map(|shard| shard.objects.state()).collect()
    }

    pub(super) fn agenda(&self) -> MutexGuard<'_, Agenda> {
        self.agenda.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Table by table, so that a run that starts meanwhile has all the checks of most of its tables.
    fn nudge_each(&self, mut objects: Vec<Arc<Observed<K>>>) {
        objects.sort_by(|one, other| one.table().cmp(&other.table()));
        objects.iter().for_each(|object| self.nudge(object.namespace(), object.name()));
    }

    fn shard(&self, namespace: &str) -> Option<&Shard<K>> {
        self.shards.iter().find(|shard| shard.namespace.as_deref().is_none_or(|watched| watched == namespace))
    }
}

impl<K: Watched> Feed<K> {
    /// Keeps the shard current. It never ends.
    pub(super) async fn follow(mut self, operator: &Operator) {
        let mut wanted = K::cache(operator).wanted.subscribe();
        loop {
            let count = *wanted.borrow_and_update();
            let events = watcher(self.api.clone(), watcher::Config::default()).default_backoff();
            let mut events = pin!(events.take_until(wanted.changed()));
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => self.apply(event, count, operator),
                    Err(error) => tracing::warn!(kind = %K::kind(&()), %error, "the watch failed, and starts again"),
                }
            }
        }
    }

    /// A new listing reaches the cache only once it is whole.
    fn apply(&mut self, event: watcher::Event<Observed<K>>, count: u64, operator: &Operator) {
        self.writer.apply_watcher_event(&event);
        if matches!(event, watcher::Event::InitDone) {
            self.listed.send_replace(Some(count));
        }
        if !operator.leads() {
            return;
        }
        let cache = K::cache(operator);
        match event {
            watcher::Event::Apply(object) => {
                let version = object.metadata.resource_version.as_deref().unwrap_or_default();
                cache.agenda().see(object.key(), object.lane(), version);
                cache.has_work.notify_one();
            }
            watcher::Event::Delete(object) => {
                cache.nudge(object.namespace(), object.name());
                operator.deletions.notify_one();
            }
            watcher::Event::InitDone => {
                cache.nudge_each(self.writer.as_reader().state());
                operator.deletions.notify_one();
            }
            watcher::Event::Init | watcher::Event::InitApply(_) => {}
        }
    }
}
