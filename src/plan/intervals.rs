//! Counts rows by the hour, day, week or month of a zone, with arithmetic that every engine has.

use super::render::{Renderer, join};
use super::source::named;
use crate::api::Interval;
use crate::rules::{Condition, Intervals, QUARTER_HOUR};

/// From a first of March 5,200 years before the year 0 to 1970, so that no division meets a negative number.
const DAYS_BEFORE_1970: i64 = 719_468 + 13 * 146_097;

impl Renderer<'_> {
    /// Rows are first counted by the quarter hour, so that the zone's arithmetic is done on few of them.
    pub(super) fn intervals(
        &self,
        Intervals { column, interval, clocks }: &Intervals,
        among: &Condition,
        groups: &[String],
    ) -> String {
        let divide = |value: &str, by| self.dialect.divide(value, by);
        let by_clock = |value: &dyn Fn(usize) -> String| {
            let branches = join(clocks.iter().enumerate(), " ", |(index, clock)| {
                format!("WHEN {} THEN {}", self.condition(&clock.applies), value(index))
            });
            format!("CASE {branches} END")
        };
        let micros = by_clock(&|index| {
            self.dialect.epoch_micros(&self.dialect.time(&self.column(column), clocks[index].kind), clocks[index].kind)
        });
        let quarter = divide(
            &format!("{micros} + {}", DAYS_BEFORE_1970 * 86_400_000_000),
            QUARTER_HOUR.num_seconds() * 1_000_000,
        );
        let rows = self.rows(&Condition::IsNull(column.clone()).negated().among(among));
        let first = |count: usize| join(1..=groups.len() + count, ", ", |place| place.to_string());
        let clock = by_clock(&|index| index.to_string());
        let quarters = format!(
            "SELECT {}{clock} AS clock, {quarter} AS quarter, count(*) AS size {rows} GROUP BY {}",
            named(groups),
            first(2)
        );

        let passed_on = join(0..groups.len(), "", |index| format!("g{index}, "));
        let regroup = |place: String, below: String| {
            format!(
                "SELECT {passed_on}{place} AS place, sum(size) AS size FROM ({below}) AS finer GROUP BY {}",
                first(1)
            )
        };
        let shift = join(clocks.iter().enumerate(), " ", |(index, clock)| {
            format!("WHEN {index} THEN {}", shift_of(&clock.shifts))
        });
        let even = regroup(
            divide(&format!("quarter + CASE clock {shift} END"), if *interval == Interval::Hour { 4 } else { 96 }),
            quarters,
        );
        match interval {
            Interval::Hour | Interval::Day => even,
            // Day 0 was a Wednesday.
            Interval::Week => regroup(divide("place + 2", 7), even),
            // From March on, centuries, years and months each have a regular length in quarter or fifth days.
            Interval::Month => {
                let (century, in_century) =
                    (divide("4 * place + 3", 146_097), format!("(4 * {} + 3)", divide("(4 * place + 3) % 146097", 4)));
                let month = divide(&format!("5 * {} + 2", divide(&format!("{in_century} % 1461"), 4)), 153);
                regroup(format!("{century} * 1200 + {} * 12 + {month}", divide(&in_century, 1461)), even)
            }
        }
    }
}

/// A binary search for the shift that holds at `quarter`.
fn shift_of(shifts: &[(i64, i64)]) -> String {
    match shifts.split_at(shifts.len() / 2) {
        ([], only) => only.first().map_or(0, |(_, shift)| *shift).to_string(),
        (early, late) => format!(
            "CASE WHEN quarter < {} THEN {} ELSE {} END",
            late[0].0 + DAYS_BEFORE_1970 * 96,
            shift_of(early),
            shift_of(late)
        ),
    }
}
