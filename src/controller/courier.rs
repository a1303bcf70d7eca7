//! Routes notices and drains the outbox. Each channel sends on its own, so none delays another.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tokio::task::{Id, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Error, Operator, channels, silences};
use crate::alerts::Router;
use crate::api::{Kind, public_id};
use crate::store::{Attempt, ChannelRef, StoreError};

/// Timers do not follow a wall clock that jumps, so no wait is long.
const MAX_SLEEP: TimeDelta = TimeDelta::minutes(1);
const PAUSE_AFTER_AN_ERROR: TimeDelta = TimeDelta::seconds(2);

#[derive(Default)]
struct Courier {
    /// Each gives the time until which its message counts against the vendor's rate, and that rate's count.
    deliveries: JoinSet<Option<(DateTime<Utc>, usize)>>,
    sending: HashMap<Id, ChannelRef>,
    /// For each channel, those times and that count.
    recent: HashMap<ChannelRef, (VecDeque<DateTime<Utc>>, usize)>,
}

pub(super) async fn run(operator: &Arc<Operator>, stop: &CancellationToken) {
    let mut courier = Courier::default();
    while !stop.is_cancelled() {
        let next = courier.pass(operator).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "alerts were not routed, and will be later");
            Some(Utc::now() + PAUSE_AFTER_AN_ERROR)
        });
        let wait = next.map_or(MAX_SLEEP, |at| (at - Utc::now()).min(MAX_SLEEP));
        tokio::select! {
            () = stop.cancelled() => {}
            () = operator.mail.notified() => {}
            () = sleep(wait.to_std().unwrap_or_default()) => {}
            Some(done) = courier.deliveries.join_next_with_id() => {
                let (id, spent) = done.unwrap_or_else(|panic| (panic.id(), Some((Utc::now() + MAX_SLEEP, 1))));
                if let (Some(at), Some((until, count))) = (courier.sending.remove(&id), spent) {
                    let recent = courier.recent.entry(at).or_default();
                    recent.0.push_back(until);
                    recent.1 = count;
                }
            }
        }
    }
    // A message that is cut off here would be sent twice.
    while courier.deliveries.join_next().await.is_some() {}
}

impl Courier {
    /// Says when to look again.
    async fn pass(&mut self, operator: &Arc<Operator>) -> Result<Option<DateTime<Utc>>, Error> {
        if !operator.leads() {
            return Ok(None);
        }
        let now = Utc::now();
        let (ripe, later) = operator.store.ripe_namespaces(now).await?;
        let mut next: Vec<_> = later.into_iter().collect();
        let mut concerned = Vec::new();
        for namespace in &ripe {
            let router = router(namespace, operator, now);
            concerned
                .push(operator.store.route(namespace, now, |queued, memories| router.route(queued, memories)).await?);
            // What a Silence has just held back has a new time.
            next.push(now);
        }
        self.recent.retain(|_, (times, _)| {
            times.retain(|until| *until > now);
            !times.is_empty()
        });
        for backlog in operator.store.backlogs().await? {
            let full_until =
                self.recent.get(&backlog.at).filter(|(times, count)| times.len() >= *count).map(|(times, _)| times[0]);
            match backlog.due.max(full_until.unwrap_or(now)) {
                _ if self.sending.values().any(|at| *at == backlog.at) => {}
                due if due > now => next.push(due),
                _ => {
                    _ = self
                        .sending
                        .insert(self.deliveries.spawn(deliver(backlog.at.clone(), operator.clone())).id(), backlog.at)
                }
            }
        }
        for (namespace, sources) in ripe.into_iter().zip(concerned) {
            let operator = operator.clone();
            // After a moment, so that a prompt delivery spares each status a write.
            tokio::spawn(async move {
                sleep(Duration::from_secs(1)).await;
                sources.iter().for_each(|source| operator.nudge(&namespace, source));
            });
        }
        Ok(next.into_iter().min())
    }
}

fn router<'a>(namespace: &'a str, operator: &Operator, now: DateTime<Utc>) -> Router<'a> {
    let appetite = |channel| channels::config_of(channel).map(|config| config.appetite).unwrap_or_default();
    let known = operator.channels.within(namespace);
    Router {
        namespace,
        channels: known.iter().map(|channel| (channel.name().into(), appetite(channel))).collect(),
        silences: operator
            .silences
            .within(namespace)
            .iter()
            .filter_map(|silence| silences::config_of(silence).ok())
            .collect(),
        now,
    }
}

async fn deliver(at: ChannelRef, operator: Arc<Operator>) -> Option<(DateTime<Utc>, usize)> {
    try_deliver(&at, &operator).await.unwrap_or_else(|error| {
        tracing::warn!(namespace = at.namespace, channel = at.name, %error, "an alert will be tried again");
        Some((Utc::now() + PAUSE_AFTER_AN_ERROR, 1))
    })
}

async fn try_deliver(at: &ChannelRef, operator: &Operator) -> Result<Option<(DateTime<Utc>, usize)>, Error> {
    let Some(mut outgoing) = operator.store.next_message(at, Utc::now()).await? else { return Ok(None) };
    for alert in &mut outgoing.message.alerts {
        let page = Kind::of_resource(&alert.resource).map_or("/".into(), |(kind, name)| {
            format!("/checks/{}", public_id([&kind.to_string(), &at.namespace, name]))
        });
        alert.url = operator.settings.dashboard_url.as_ref().and_then(|base| base.join(&page).ok()).map(String::from);
    }
    let object = operator.channels.get(&at.namespace, &at.name);
    let sender = match &object {
        Some(object) => channels::open(object, operator).await?.map_err(|refusal| refusal.explain().1.to_owned()),
        None => Err("the AlertChannel does not exist".into()),
    };
    // As late as can be, since this replica may have been paused while another sent the message.
    operator.store.confirm_lead().await?;
    let (attempt, rate) = match sender {
        Ok(sender) => (sender.send(&outgoing.message, &operator.settings.guard).await, sender.rate()),
        Err(cause) => (Attempt::Unavailable(cause, None), None),
    };
    let (now, alerts) = (Utc::now(), outgoing.message.alerts.len());
    match &attempt {
        Attempt::Delivered => tracing::info!(namespace = at.namespace, channel = at.name, alerts, "delivered"),
        Attempt::Unavailable(cause, _) | Attempt::Refused(cause) => {
            tracing::warn!(namespace = at.namespace, channel = at.name, alerts, cause, "not delivered");
        }
    }
    let medium =
        object.and_then(|object| channels::config_of(&object).ok()).map_or("unknown", |config| config.medium.name());
    operator.metrics.count_delivery(medium, attempt == Attempt::Delivered);
    // Or a store that is full would have the message sent again and again.
    let concerned = loop {
        match operator.store.settle(&outgoing, &attempt, now).await {
            Err(StoreError::Database(_)) if attempt == Attempt::Delivered => sleep(Duration::from_secs(2)).await,
            settled => break settled?,
        }
    };
    for source in concerned {
        operator.nudge(&at.namespace, &source);
    }
    operator.channels.nudge(&at.namespace, &at.name);
    Ok(rate.filter(|_| attempt == Attempt::Delivered).map(|(count, window)| (now + window, count)))
}
