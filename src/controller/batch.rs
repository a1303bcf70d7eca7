//! Decides when what is due on a Warehouse starts, and what shares a Job. Pure.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};

use crate::rules::TableName;
use crate::store::{BusyTables, DueResource};

/// Bounds a Job's memory, and how much has to be tried again if it is lost.
const MAX_TABLES_PER_RUN: usize = 250;

/// A steady trickle of changes delays a run no longer than this.
const MAX_WAIT: TimeDelta = TimeDelta::seconds(20);

/// The last connection is for requests and for a few urgent tables. More take it only after this wait.
const PATIENCE_FOR_CONNECTIONS: TimeDelta = TimeDelta::minutes(5);
const FEW_TABLES: usize = 10;

/// What a Warehouse's open runs leave for another.
pub struct Room {
    pub busy: BusyTables,
    pub connections_in_use: u32,
    pub max_connections: u32,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Only the end of a running table or Job can change this.
    Blocked,
    WaitUntil(DateTime<Utc>),
    /// The resources of each table, in the order to check them.
    Start {
        tables: Vec<Vec<DueResource>>,
        connections: u32,
    },
}

pub fn decide(due: Vec<DueResource>, room: &Room, now: DateTime<Utc>) -> Decision {
    let mut by_table: BTreeMap<TableName, Vec<DueResource>> = BTreeMap::new();
    for resource in due {
        by_table.entry(resource.table.clone()).or_default().push(resource);
    }
    let is_requested = |resources: &Vec<DueResource>| resources.iter().any(|resource| resource.requested);
    by_table.retain(|table, resources| {
        let is_among = |tables: &[TableName]| tables.iter().any(|busy| busy.may_be(table));
        !is_among(&room.busy.held) && (is_requested(resources) || !is_among(&room.busy.queued))
    });
    let mut tables: Vec<_> = by_table.into_values().collect();
    let has_requests = tables.iter().any(is_requested);
    // A request waits only for other requests.
    let awaited = tables.iter().flatten().filter(|resource| resource.requested == has_requests);
    let times: Vec<_> = awaited.map(|resource| resource.since).collect();
    let free = room.max_connections.saturating_sub(room.connections_in_use);
    let (Some(&first), Some(&last), 1..) = (times.iter().min(), times.iter().max(), free) else {
        return Decision::Blocked;
    };
    // What comes later could not join a Job that is full.
    let is_full = !has_requests && tables.len() > MAX_TABLES_PER_RUN;
    let mut settled = if is_full { now } else { (last + quiet_period(times.len())).min(first + MAX_WAIT) };
    if free == 1 && room.connections_in_use > 0 && tables.len() > FEW_TABLES {
        match has_requests {
            true => tables.retain(is_requested),
            false => settled = first + PATIENCE_FOR_CONNECTIONS,
        }
    }
    if now < settled {
        return Decision::WaitUntil(settled);
    }
    tables.sort_by_cached_key(|resources| resources.iter().map(|resource| (!resource.requested, resource.since)).min());
    tables.truncate(MAX_TABLES_PER_RUN);
    // One connection is left. Two let the keys of a single table run beside its scan.
    let connections = (tables.len() as u32).max(2).min(free - 1).max(1);
    Decision::Start { tables, connections }
}

/// An apply arrives object by object. The more has come, the likelier it is that more follows.
fn quiet_period(resources: usize) -> TimeDelta {
    TimeDelta::milliseconds(500 + 25 * resources.min(60) as i64)
}
