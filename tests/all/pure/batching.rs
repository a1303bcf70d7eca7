use assay::api::Kind;
use assay::controller::batch::{Decision, Room, decide};
use assay::store::{BusyTables, DueResource, Identity};
use chrono::TimeDelta;
use proptest::prelude::*;

use crate::support::{NOW, seeded, time};

fn due(table: &str, milliseconds_ago: i64, requested: bool) -> DueResource {
    let identity = Identity { namespace: "n".into(), kind: Kind::QualityCheck, name: table.into(), uid: table.into() };
    let since = time(NOW) - TimeDelta::milliseconds(milliseconds_ago);
    DueResource { id: table.into(), identity, generation: 1, table: table.parse().unwrap(), since, requested }
}

fn started(due: Vec<DueResource>, busy: &[&str], free: u32) -> Option<(Vec<String>, u32)> {
    let busy = BusyTables { held: busy.iter().map(|name| name.parse().unwrap()).collect(), queued: Vec::new() };
    started_in(due, &Room { busy, connections_in_use: 0, max_connections: free })
}

fn started_in(due: Vec<DueResource>, room: &Room) -> Option<(Vec<String>, u32)> {
    match decide(due, room, time(NOW)) {
        Decision::Start { tables, connections } => {
            Some((tables.iter().map(|all| format!("{}*{}", all[0].table, all.len())).collect(), connections))
        }
        _ => None,
    }
}

#[test]
fn a_run_waits_for_an_apply_to_end_but_not_for_ever() {
    assert_eq!(started(vec![due("a", 5000, false), due("b", 100, false)], &[], 4), None);
    assert_eq!(started(vec![due("a", 5000, false), due("a", 900, false)], &[], 4), Some((vec!["a*2".into()], 2)));
    assert_eq!(
        started(vec![due("a", 21_000, false), due("b", 0, false)], &[], 4),
        Some((vec!["a*1".into(), "b*1".into()], 2))
    );
    let flood = |tables| Vec::from_iter((0..tables).map(|index| due(&format!("t{index}"), 0, false)));
    assert_eq!([250, 251].map(|tables| started(flood(tables), &[], 4).is_some()), [false, true], "a full Job");
}

#[test]
fn a_request_goes_first() {
    assert_eq!(
        started(vec![due("a", 9000, false), due("b", 5000, true)], &[], 1),
        Some((vec!["b*1".into(), "a*1".into()], 1))
    );
}

#[test]
fn a_table_that_may_be_running_under_another_spelling_waits() {
    let all = || vec![due("ORDERS", 9000, true), due("other.orders", 9000, false)];
    assert_eq!(started(all(), &["public.orders"], 4), Some((vec!["other.orders*1".into()], 2)));
    assert_eq!(started(all(), &["orders"], 4), None);
}

#[test]
fn a_backlog_leaves_the_last_connection_to_a_request_which_overtakes_a_queued_table() {
    let busy = BusyTables { held: Vec::new(), queued: vec!["queued".parse().unwrap()] };
    let room = Room { busy, connections_in_use: 3, max_connections: 4 };
    let backlog = |age| Vec::from_iter((0..50).map(|index| due(&format!("t{index}"), age, false)));
    assert_eq!(started_in(backlog(60_000), &room), None);
    assert_eq!(started_in(backlog(301_000), &room).unwrap().0.len(), 50);
    assert_eq!(started_in(vec![due("queued", 9000, false)], &room), None);
    assert_eq!(
        started_in([backlog(0), vec![due("queued", 900, true)]].concat(), &room),
        Some((vec!["queued*1".into()], 1))
    );
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_run_stays_within_its_bounds(tables in 1..400, free in 0..9_u32) {
        let due = (0..tables).map(|index| due(&format!("t{index}"), 9000, false)).collect();
        match started(due, &[], free) {
            Some((chosen, connections)) => {
                prop_assert!(connections >= 1 && (connections < free || free == 1));
                prop_assert_eq!(chosen.len() as i32, tables.min(250));
            }
            None => prop_assert_eq!(free, 0),
        }
    }
}
