//! `Deviation` on generated daily series with a weekly rhythm, a trend, noise and planted drops.

use assay::rules::{Amount, DEVIATION_WEEKS, Observation, deviation};
use chrono::TimeDelta;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::{NOW, seeded, time};

const RHYTHM: [f64; 7] = [1.0, 1.05, 1.1, 1.05, 0.9, 0.4, 0.3];

/// The shares of drops that were missed and of sound days that raised an alarm, with bounds of 3 either way.
fn judge(drop: f64, weeks: std::ops::Range<usize>) -> (f64, f64) {
    let (mut runner, mut tally) = (TestRunner::new(seeded(1)), [[0.0; 2]; 2]);
    let mut chance = || (0.0..1.0_f64).new_tree(&mut runner).unwrap().current();
    for series in 0..60 {
        let (growth, mut days) = (f64::from(series % 5 - 1) * 0.001, Vec::<Observation>::new());
        for day in 0..weeks.end * 7 {
            // Twelve even chances add up to nearly a normal one.
            let (noise, is_drop): (f64, bool) = ((0..12).map(|_| chance()).sum::<f64>() - 6.0, chance() < 0.03);
            let rows = 1e5
                * RHYTHM[day % 7]
                * (1.0 + growth * day as f64)
                * (1.0 + 0.03 * noise)
                * if is_drop { 1.0 - drop } else { 1.0 };
            let today = Observation { at: time(NOW) + TimeDelta::days(day as i64), value: (rows as i64).into() };
            let history: Vec<_> =
                days.iter().skip(day % 7).step_by(7).rev().take(DEVIATION_WEEKS as usize).rev().cloned().collect();
            if day >= weeks.start * 7 {
                let deviations = deviation(&today.value, &history, today.at).unwrap().1;
                let is_alarm = !(Amount::Exactly((-3).into())..=Amount::Exactly(3.into())).contains(&deviations);
                tally[usize::from(is_drop)][usize::from(is_alarm)] += 1.0;
            }
            days.push(today);
        }
    }
    let [[quiet, false_alarms], [missed, caught]] = tally;
    println!(
        "drops of {drop}, weeks {weeks:?}: {missed} of {} missed, {false_alarms} of {} false alarms",
        missed + caught,
        quiet + false_alarms
    );
    (missed / (missed + caught), false_alarms / (quiet + false_alarms))
}

#[test]
fn drops_are_found_and_sound_days_are_left_alone() {
    let [(half, false_alarms), (fifth, _), (_, early_alarms)] =
        [judge(0.5, 12..30), judge(0.2, 12..30), judge(0.5, 4..12)];
    assert!(half < 0.03 && fifth < 0.25 && false_alarms < 0.03 && early_alarms < 0.08);
}

#[test]
fn a_history_with_no_noise_allows_a_little() {
    let history: Vec<_> = (1..=4)
        .rev()
        .map(|weeks| Observation { at: time(NOW) - TimeDelta::weeks(weeks), value: 1000.into() })
        .collect();
    assert_eq!(deviation(&1020.into(), &history, time(NOW)), Some((1000.into(), Amount::Exactly(2.into()))));
    assert_eq!(deviation(&1020.into(), &history[1..], time(NOW)), None);
}

#[test]
fn a_run_that_started_a_little_late_is_still_a_week_old() {
    let history = [(4, 1, 200), (3, -1, 900), (2, 3600, 1600), (1, 1, 2300)].map(|(weeks, seconds, value)| {
        Observation { at: time(NOW) - TimeDelta::weeks(weeks) + TimeDelta::seconds(seconds), value: value.into() }
    });
    assert_eq!(deviation(&3000.into(), &history, time(NOW)), Some((3000.into(), Amount::Exactly(0.into()))));
}
