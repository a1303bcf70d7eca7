//! Feeds a kind's agenda to its reconciler, while this replica leads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use futures::stream::FuturesUnordered;
use futures::{StreamExt, future};
use tokio_util::sync::CancellationToken;

use super::agenda::Key;
use super::cache::Feed;
use super::observed::{Observed, Watched};
use super::{Operator, Reconciled};

/// How many objects of a kind are reconciled at once.
const CONCURRENCY: usize = 16;

/// Watches and reconciles until `stop`, and then lets the reconciles in progress finish.
pub(super) async fn drive<K: Watched>(
    feeds: Vec<Feed<K>>,
    reconcile: impl AsyncFn(&Observed<K>, &Operator) -> Reconciled,
    operator: &Operator,
    stop: &CancellationToken,
) {
    let cache = K::cache(operator);
    // What fails for one object is the store or the API server, and so fails for all.
    let (failures, reconcile) = (&AtomicU32::new(0), &reconcile);
    let attempt = async |key: Key| {
        let Some(object) = cache.get(&key.0, &key.1) else { return (key, None) };
        let started = Instant::now();
        let done = reconcile(&object, operator).await;
        operator.metrics.count_reconcile(&K::kind(&()), done.is_ok(), started.elapsed());
        let wait = done.inspect(|_| failures.store(0, Ordering::Relaxed)).unwrap_or_else(|error| {
            tracing::warn!(kind = %K::kind(&()), namespace = key.0, name = key.1, %error, "will try again");
            Some(Duration::from_millis(500 << failures.fetch_add(1, Ordering::Relaxed).min(5)))
        });
        (key, wait.map(|wait| Instant::now() + wait))
    };
    let working = async {
        let mut running = FuturesUnordered::new();
        while !stop.is_cancelled() {
            let has_room = running.len() < CONCURRENCY && operator.leads();
            let next = has_room.then(|| cache.agenda().take(Instant::now())).flatten();
            if let Some(key) = next {
                running.push(attempt(key));
                continue;
            }
            let timer = cache.agenda().next_timer().filter(|_| has_room);
            tokio::select! {
                Some((key, again)) = running.next() => cache.agenda().finish(key, again),
                () = cache.has_work.notified() => {}
                () = tokio::time::sleep_until(timer.unwrap_or_else(Instant::now).into()), if timer.is_some() => {}
                () = stop.cancelled() => {}
            }
        }
        running.count().await;
    };
    let following = future::join_all(feeds.into_iter().map(|feed| feed.follow(operator)));
    tokio::join!(working, stop.run_until_cancelled(following));
}
