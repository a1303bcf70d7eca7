//! Writes a run for what is due on a Warehouse, if the time is right and the cluster has room.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use kube::runtime::events::EventType;

use super::batch::{self, Decision, Room};
use super::jobs::Outlook;
use super::observed::Observed;
use super::{Error, Operator};
use crate::api::Warehouse;
use crate::rules::counted;
use crate::store::{AcceptedWarehouse, WarehouseRef};

const MAX_REST: Duration = Duration::from_secs(1);

pub(super) async fn start_due(
    object: &Observed<Warehouse>,
    at: &WarehouseRef,
    accepted: &AcceptedWarehouse,
    operator: &Operator,
) -> Result<Outlook, Error> {
    let (store, now, began) = (&operator.store, Utc::now(), Instant::now());
    let (mut due, next) = store.due(at, now).await?;
    if due.is_empty() {
        return Ok(Outlook { next_look: next, obstacle: None });
    }
    // A record that lags behind its object, as after an outage, may hold a check that was since archived or deleted.
    let all_due = due.len();
    due.retain(|due| {
        operator
            .generations(&due.identity)
            .is_some_and(|(current, observed)| current == due.generation || current == observed)
    });
    let soon = now + TimeDelta::seconds(1);
    let lagging = (due.len() < all_due).then_some(soon);
    let room = Room {
        connections_in_use: store.open_runs(at).await?.iter().map(|run| run.connections).sum(),
        max_connections: accepted.config.max_connections,
        busy: store.busy_tables(at).await?,
    };
    let outlook = |again, obstacle| Outlook { next_look: [next, lagging, again].into_iter().flatten().min(), obstacle };
    let again = match batch::decide(due, &room, now) {
        Decision::Blocked => None,
        Decision::WaitUntil(settled) => Some(settled),
        Decision::Start { tables, connections } => {
            // Held until the run is written, so that no other Warehouse counts without it.
            let (mut turns, cap) = (operator.turns.lock().await, operator.settings.max_running_jobs);
            if !turns.ask(at, store.count_open_runs().await?, cap, Utc::now()) {
                let why = format!("a run waits for this namespace's share of maxRunningJobs, which is {cap}");
                return Ok(outlook(Some(soon), Some(("JobLimit", why))));
            }
            let started = store.start_run(at, accepted, &tables, connections, now).await?;
            drop(turns);
            let Some(run) = started else { return Ok(outlook(Some(soon), None)) };
            operator.metrics.count_run(&at.namespace, &at.name, run.tables);
            let note = format!("the Job {} checks {}", run.job_name(), counted(run.tables, "table"));
            operator.emit(object, EventType::Normal, "RunStarted", note).await;
            return Ok(outlook(Some(now), None));
        }
    };
    // Reading thousands of due checks after each report would take most of the operator's time.
    tokio::time::sleep((began.elapsed() * 20).min(MAX_REST)).await;
    Ok(outlook(again, None))
}
