//! Compares a date or timestamp column with instants, by moving each bound onto the column's own clock.
//! The column itself is never converted, so its indexes and partitions still serve.

use chrono::{DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, Utc};
use chrono_tz::Tz;

use super::intervals::{Clock, Intervals};
use super::zone::{self, ClockChange};
use crate::api::Interval;
use crate::rules::Comparison::{self, AtLeast, AtMost, Greater, Less};
use crate::rules::{Column, ColumnType, Condition, Context, Measure, Question, TimeKind, Unanswerable, counted};

#[derive(Clone)]
pub struct TimeColumn {
    pub column: Column,
    /// `None` where times are text, and each value has a kind of its own.
    kind: Option<TimeKind>,
    zone: Tz,
}

impl TimeColumn {
    pub fn find(name: &str, context: &Context) -> Result<Self, Unanswerable> {
        let column = context.table.column(name)?.clone();
        let kind = match column.kind {
            ColumnType::Time(kind) => Some(kind),
            _ if context.times_are_text => None,
            // It holds only NULL.
            ColumnType::Untyped => Some(TimeKind::Instant),
            _ => return Err(column.is_not(ColumnType::Time(TimeKind::Date), "a date or timestamp")),
        };
        Ok(Self { column, kind, zone: context.zone })
    }

    /// The value is not earlier than `cutoff`. A date is the midnight that starts it.
    pub fn at_or_after(&self, cutoff: DateTime<Utc>) -> Condition {
        // Values have microseconds, so a finer cutoff is reached by the next one.
        let cutoff = (cutoff + TimeDelta::nanoseconds(999)).trunc_subsecs(6);
        self.by_kind(|kind| match kind {
            TimeKind::Date => {
                let day = zone::day_of(cutoff, self.zone);
                self.day(if zone::start_of(day, self.zone) < cutoff { Greater } else { AtLeast }, day)
            }
            _ => self.timestamp(kind, AtLeast, cutoff),
        })
    }

    /// The value is later than `cutoff`. A date is the midnight that starts it.
    pub fn after(&self, cutoff: DateTime<Utc>) -> Condition {
        self.at_or_after(cutoff.trunc_subsecs(6) + TimeDelta::microseconds(1))
    }

    pub fn intervals(&self, interval: Interval) -> Intervals {
        let clocks = self.kinds().map(|kind| Clock::new(self.is_of(kind), kind, interval, self.zone));
        Intervals { column: self.column.clone(), interval, clocks: clocks.collect() }
    }

    /// The value lies in (`start`, `end`]. A date does if any of its day does.
    pub fn within(&self, start: DateTime<Utc>, end: DateTime<Utc>) -> Condition {
        self.by_kind(|kind| {
            let begun = match kind {
                TimeKind::Date => self.day(AtLeast, zone::day_of(start, self.zone)),
                _ => self.timestamp(kind, Greater, start),
            };
            Condition::all([begun, self.not_after(kind, end)])
        })
    }

    /// Measures of which one finds the latest value that is not in the future, exactly so near `limit` and now.
    pub fn latest(&self, context: &Context, limit: DateTime<Utc>) -> Vec<(TimeKind, Measure)> {
        let mut measures = Vec::new();
        for kind in self.kinds() {
            // A time that the clocks skipped is a later instant than the times that follow it on the wall.
            let changes =
                [limit, context.now].into_iter().filter_map(|instant| ClockChange::around(instant, self.zone));
            let skips = changes.filter(|change| kind == TimeKind::WallClock && change.new_offset > change.old_offset);
            for part in skips.map(|change| self.compare(kind, Less, change.wall())).chain([Condition::ALWAYS]) {
                let among =
                    Condition::all([context.filter.clone(), self.is_of(kind), self.not_after(kind, context.now), part]);
                measures.push((kind, Measure::Latest { column: self.column.clone(), kind, among }));
            }
        }
        measures
    }

    /// The instant from which a value ages. For a date, that is the end of its day.
    pub fn ages_from(&self, kind: TimeKind, value: NaiveDateTime) -> DateTime<Utc> {
        match kind {
            TimeKind::Date => zone::start_of(value.date() + Days::new(1), self.zone),
            TimeKind::WallClock => zone::instant_of(value, self.zone),
            TimeKind::Instant => value.and_utc(),
        }
    }

    /// Where times are text, a value that is no time would slip through every comparison.
    pub fn refusing_other_values(&self, question: Question, context: &Context) -> Question {
        if self.kind.is_some() {
            return question;
        }
        let Column { name, declared, .. } = self.column.clone();
        let others = Condition::all([context.filter.clone(), Condition::NotATime(self.column.clone())]);
        question.unless_any(others, move |count| {
            format!(
                "{name} is of type {declared}, and holds no ISO-8601 date or timestamp in {}",
                counted(count, "row")
            )
        })
    }

    fn kinds(&self) -> impl Iterator<Item = TimeKind> {
        let all = [TimeKind::Date, TimeKind::WallClock, TimeKind::Instant];
        all.into_iter().filter(|kind| self.kind.is_none_or(|only| only == *kind))
    }

    fn is_of(&self, kind: TimeKind) -> Condition {
        if self.kind.is_some() { Condition::ALWAYS } else { Condition::WrittenAs(self.column.clone(), kind) }
    }

    fn by_kind(&self, test: impl Fn(TimeKind) -> Condition) -> Condition {
        Condition::any(self.kinds().map(|kind| Condition::all([self.is_of(kind), test(kind)])))
    }

    fn not_after(&self, kind: TimeKind, instant: DateTime<Utc>) -> Condition {
        match kind {
            TimeKind::Date => self.day(AtMost, zone::day_of(instant, self.zone)),
            _ => self.timestamp(kind, AtMost, instant),
        }
    }

    fn day(&self, is: Comparison, day: NaiveDate) -> Condition {
        self.compare(TimeKind::Date, is, day.and_time(NaiveTime::MIN))
    }

    fn timestamp(&self, kind: TimeKind, is: Comparison, instant: DateTime<Utc>) -> Condition {
        let at_offset = |offset| self.compare(kind, is, instant.naive_utc() + offset);
        if kind == TimeKind::Instant {
            return at_offset(TimeDelta::zero());
        }
        match ClockChange::around(instant, self.zone).filter(|change| change.blurs(instant)) {
            None => at_offset(zone::offset_at(instant, self.zone)),
            Some(change) => Condition::any([
                Condition::all([self.compare(kind, Less, change.wall()), at_offset(change.old_offset)]),
                Condition::all([self.compare(kind, AtLeast, change.wall()), at_offset(change.new_offset)]),
            ]),
        }
    }

    fn compare(&self, kind: TimeKind, is: Comparison, bound: NaiveDateTime) -> Condition {
        Condition::Time { column: self.column.clone(), kind, is, bound }
    }
}
