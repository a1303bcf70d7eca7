use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use assay::controller::agenda::{Agenda, Lane};
use assay::controller::turns::Turns;
use assay::store::WarehouseRef;
use chrono::TimeDelta;
use proptest::prelude::*;

use crate::support::{NOW, seeded, time};

#[test]
fn a_flood_delays_neither_another_namespace_nor_a_request() {
    let (mut agenda, now) = (Agenda::default(), Instant::now());
    (0..10_000).for_each(|index| agenda.add(("huge".into(), index.to_string()), Lane::Routine));
    agenda.add(("small".into(), "only".into()), Lane::Routine);
    agenda.add(("huge".into(), "9999".into()), Lane::Requested);
    assert_eq!([(); 4].map(|()| agenda.take(now).unwrap().1), ["9999", "0", "only", "1"]);
}

#[test]
fn only_the_echo_of_the_last_reconcile_is_passed_over() {
    for (nudged_at, shown, is_reconciled) in
        [("", "2", false), ("", "3", true), ("the write", "2", true), ("the watch", "2", true)]
    {
        let (mut agenda, now, key) = (Agenda::default(), Instant::now(), ("n".to_owned(), "c".to_owned()));
        agenda.add(key.clone(), Lane::Edited);
        agenda.take(now);
        if nudged_at == "the write" {
            agenda.add(key.clone(), Lane::Routine);
        }
        agenda.wrote(key.clone(), "2".into());
        agenda.finish(key.clone(), None);
        if nudged_at == "the watch" {
            agenda.add(key.clone(), Lane::Routine);
        }
        // This one still has the version before the write.
        agenda.take(now).into_iter().for_each(|key| agenda.finish(key, None));
        agenda.see(key, Lane::Routine, shown);
        assert_eq!(agenda.take(now).is_some(), is_reconciled, "{nudged_at} {shown}");
    }
    // The watch may be quicker than the answer to the write.
    for (shown, is_reconciled) in [(&["2"][..], false), (&["2", "3"], true), (&["3"], true)] {
        let (mut agenda, now, key) = (Agenda::default(), Instant::now(), ("n".to_owned(), "c".to_owned()));
        agenda.add(key.clone(), Lane::Edited);
        agenda.take(now);
        shown.iter().for_each(|version| agenda.see(key.clone(), Lane::Routine, version));
        agenda.wrote(key.clone(), "2".into());
        agenda.finish(key, None);
        assert_eq!(agenda.take(now).is_some(), is_reconciled, "{shown:?}");
    }
}

#[test]
fn a_namespace_leaves_room_for_others_and_the_longest_wait_ends_first() {
    let mut turns = Turns::default();
    let mut ask = |namespace: &str, running: &[(&str, i64)], seconds| {
        let running = running.iter().map(|(name, count)| (name.to_string(), *count)).collect();
        turns.ask(
            &WarehouseRef { namespace: namespace.into(), name: "db".into() },
            running,
            4,
            time(NOW) + TimeDelta::seconds(seconds),
        )
    };
    assert_eq!([ask("a", &[("a", 1)], 0), ask("a", &[("a", 2)], 0), ask("b", &[("a", 2)], 0)], [true, false, true]);
    let (full, one_free) = ([("a", 2), ("b", 1), ("c", 1)], [("a", 2), ("b", 1)]);
    assert_eq!([ask("d", &full, 1), ask("c", &one_free, 2), ask("d", &one_free, 2)], [false, false, true]);
    assert!(ask("e", &one_free, 60), "c has stopped asking");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_change_is_missed_and_no_object_is_reconciled_twice_at_once(steps in prop::collection::vec((0..6_usize, 0..6_u8), 0..80)) {
        let (mut agenda, now) = (Agenda::default(), Instant::now());
        let (mut owed, mut running, mut timed) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
        for (step, object) in steps {
            let key = ((object % 2).to_string(), object.to_string());
            match step {
                0..3 => {
                    agenda.add(key.clone(), [Lane::Requested, Lane::Edited, Lane::Routine][step]);
                    owed.insert(key);
                }
                3 => match agenda.take(now) {
                    Some(key) => prop_assert!(owed.remove(&key) && running.insert(key)),
                    None => prop_assert!(owed.is_subset(&running)),
                },
                _ if running.remove(&key) => {
                    agenda.finish(key.clone(), (step == 4).then(|| now + Duration::from_secs(1)));
                    timed.insert(key, step == 4);
                }
                _ => {}
            }
        }
        owed.extend(timed.into_iter().filter(|(key, is_set)| *is_set && !running.contains(key)).map(|(key, _)| key));
        running.into_iter().for_each(|key| agenda.finish(key, None));
        prop_assert_eq!(BTreeSet::from_iter(std::iter::from_fn(|| agenda.take(now + Duration::from_secs(2)))), owed);
    }
}
