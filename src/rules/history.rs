//! `measure`: a number against what earlier runs found.

use bigdecimal::{BigDecimal, FromPrimitive, RoundingMode, Signed, ToPrimitive, Zero};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Amount, plain};
use crate::api::Basis;

/// How many weeks `Deviation` looks back, and how many of them it needs.
pub const DEVIATION_WEEKS: i64 = 12;
const LEAST_WEEKS: usize = 4;
/// Further than this many median deviations from the trend, a week was a fault and not noise.
const OUTLIER: f64 = 9.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub at: DateTime<Utc>,
    pub value: BigDecimal,
}

/// The number that the bounds apply to and the words for it, or why the history does not give one. `history` is
/// oldest first.
pub fn compare(
    basis: Basis,
    value: &Amount,
    history: &[Observation],
    now: DateTime<Utc>,
) -> Result<(Amount, String), String> {
    let last = || history.last().map(|last| &last.value).ok_or("there is no earlier run to compare with");
    let Amount::Exactly(value) = value else { return Ok((value.clone(), String::new())) };
    let rounded = |amount: &Amount| match amount {
        Amount::Exactly(number) => plain(&number.with_scale_round(2, RoundingMode::HalfUp)),
        infinite => infinite.to_string(),
    };
    Ok(match basis {
        Basis::AbsoluteValue => (Amount::Exactly(value.clone()), String::new()),
        Basis::AbsoluteChange => {
            let change = Amount::Exactly(value - last()?);
            let words = format!(", a change of {change} since the last run");
            (change, words)
        }
        Basis::PercentageChange => {
            let change = ratio((value - last()?) * BigDecimal::from(100), last()?.abs());
            let words = format!(", a change of {}% since the last run", rounded(&change));
            (change, words)
        }
        Basis::Deviation => {
            let too_few = || {
                format!(
                    "{LEAST_WEEKS} earlier weeks with a run at this hour and weekday are needed, and there are {}",
                    history.len()
                )
            };
            let (expected, deviations) = deviation(value, history, now).ok_or_else(too_few)?;
            let words = format!(
                ", {} standard deviations from the expected {}",
                rounded(&deviations),
                rounded(&Amount::Exactly(expected))
            );
            (deviations, words)
        }
    })
}

fn ratio(part: BigDecimal, whole: BigDecimal) -> Amount {
    match () {
        () if part.is_zero() => Amount::Exactly(part),
        () if !whole.is_zero() => Amount::Exactly(part / whole),
        () if part.is_positive() => Amount::Infinity,
        () => Amount::MinusInfinity,
    }
}

/// The value that the trend expects, and how many standard deviations `value` is above it.
///
/// A Theil-Sen line finds the weeks that were faults. Least squares through the others gives the trend and its
/// error, since with a dozen points a median of deviations is so unsteady that it raises many false alarms.
pub fn deviation(value: &BigDecimal, history: &[Observation], now: DateTime<Utc>) -> Option<(BigDecimal, Amount)> {
    let base = &history.get(LEAST_WEEKS - 1)?.value;
    // Runs start a little early or late, and clocks change.
    let day = |seen: &Observation| ((seen.at - now).as_seconds_f64() / 86_400.0).round();
    let point = |seen: &Observation| Some((day(seen), (&seen.value - base).to_f64()?));
    let mut points = history.iter().map(point).collect::<Option<Vec<_>>>()?;

    let pairs = points.iter().flat_map(|a| points.iter().filter(|b| b.0 > a.0).map(|b| (b.1 - a.1) / (b.0 - a.0)));
    let slope = median(pairs)?;
    let level = median(points.iter().map(|(day, seen)| seen - slope * day))?;
    let distance = |(day, seen): &(f64, f64)| (seen - level - slope * day).abs();
    let usual = median(points.iter().map(distance))?;
    // At most a quarter can be faults, which also keeps a line through a few equal values from ousting the rest.
    points.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let sound = points.iter().filter(|point| distance(point) <= OUTLIER * usual).count();
    points.truncate(sound.max(points.len() - (points.len() - 1) / 4));

    let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|(day, seen)| term(*day, *seen)).sum::<f64>();
    let count = points.len() as f64;
    let (mean_day, mean) = (sum(&|day, _| day) / count, sum(&|_, seen| seen) / count);
    let spread = sum(&|day, _| (day - mean_day).powi(2));
    let slope = sum(&|day, seen| (day - mean_day) * (seen - mean)) / spread;
    let variance = sum(&|day, seen| (seen - mean - slope * (day - mean_day)).powi(2)) / (count - 2.0);
    let error = (variance * (1.0 + 1.0 / count + mean_day.powi(2) / spread)).sqrt();

    let expected = base + BigDecimal::from_f64(mean - slope * mean_day)?;
    // A history with no noise at all would make any difference infinite.
    let is_flat = error <= 1e-9 * sum(&|_, seen| seen.abs());
    let error = if is_flat { expected.abs() / BigDecimal::from(100) } else { BigDecimal::from_f64(error)? };
    Some((expected.clone(), ratio(value - expected, error)))
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
