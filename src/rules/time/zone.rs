//! Between wall clocks and instants, across changes of the clocks.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, SubsecRound, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;

/// More than any offset from UTC, and than any change of one.
const REACH: TimeDelta = TimeDelta::hours(25);

pub fn offset_at(instant: DateTime<Utc>, zone: Tz) -> TimeDelta {
    TimeDelta::seconds(zone.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc().into())
}

/// As in PostgreSQL, a time that the clocks repeat is the later one, and one that they skip has the old offset.
pub fn instant_of(wall: NaiveDateTime, zone: Tz) -> DateTime<Utc> {
    match zone.from_local_datetime(&wall).latest() {
        Some(instant) => instant.to_utc(),
        None => wall.and_utc() - offset_at(wall.and_utc() - REACH, zone),
    }
}

pub fn start_of(day: NaiveDate, zone: Tz) -> DateTime<Utc> {
    let midnight = day.and_time(NaiveTime::MIN);
    zone.from_local_datetime(&midnight).earliest().map_or_else(|| instant_of(midnight, zone), |start| start.to_utc())
}

pub fn day_of(instant: DateTime<Utc>, zone: Tz) -> NaiveDate {
    instant.with_timezone(&zone).date_naive()
}

pub struct ClockChange {
    pub at: DateTime<Utc>,
    pub old_offset: TimeDelta,
    pub new_offset: TimeDelta,
}

impl ClockChange {
    /// The change within about a day of `instant`.
    pub fn around(instant: DateTime<Utc>, zone: Tz) -> Option<Self> {
        let second = instant.trunc_subsecs(0);
        let (mut before, mut after) = (second - REACH, second + REACH);
        let (old_offset, new_offset) = (offset_at(before, zone), offset_at(after, zone));
        if old_offset == new_offset {
            return None;
        }
        while (after - before).num_seconds() > 1 {
            let middle = before + TimeDelta::seconds((after - before).num_seconds() / 2);
            *(if offset_at(middle, zone) == old_offset { &mut before } else { &mut after }) = middle;
        }
        Some(Self { at: after, old_offset, new_offset })
    }

    /// Those between two instants, in order.
    pub fn between(start: DateTime<Utc>, end: DateTime<Utc>, zone: Tz) -> impl Iterator<Item = Self> {
        let steps = std::iter::successors(Some(start + REACH), |instant| Some(*instant + REACH * 2));
        steps.take_while(move |instant| *instant - REACH < end).filter_map(move |instant| Self::around(instant, zone))
    }

    /// Wall-clock times from this one on are read with the new offset.
    pub fn wall(&self) -> NaiveDateTime {
        self.at.naive_utc() + self.new_offset
    }

    /// So close to the change, one wall-clock bound cannot stand for `instant`.
    pub fn blurs(&self, instant: DateTime<Utc>) -> bool {
        (instant - self.at).abs() <= (self.new_offset - self.old_offset).abs()
    }
}
