//! Conversions of times that DataFusion lacks, or does in UTC.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{DurationMicrosecondType, IntervalMonthDayNanoType, TimestampMicrosecondType as Micros};
use arrow_array::{ArrayRef, TimestampMicrosecondArray};
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType::{self, Duration, Interval, Timestamp};
use datafusion::arrow::datatypes::IntervalUnit::MonthDayNano;
use datafusion::arrow::datatypes::TimeUnit::Microsecond;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};
use datafusion::prelude::{cast, lit};

use crate::rules::instant_of;

pub const WALL: DataType = Timestamp(Microsecond, None);
pub const LENGTH: DataType = Duration(Microsecond);

fn zoned(zone: Tz) -> DataType {
    Timestamp(Microsecond, Some(zone.name().into()))
}

/// Of a date or a zoneless timestamp.
pub fn instant(wall: Expr, zone: Tz) -> Expr {
    function("instant", wall, [WALL, zoned(zone)], move |walls| {
        Arc::new(shifted(walls, |wall| instant_of(wall.naive_utc(), zone)).with_timezone(zone.name()))
    })
}

pub fn wall(instant: Expr, zone: Tz) -> Expr {
    function("wall", instant, [zoned(zone), WALL], move |instants| {
        Arc::new(shifted(instants, |instant| instant.with_timezone(&zone).naive_local().and_utc()))
    })
}

pub fn from_epoch(seconds: Expr, zone: Tz) -> Expr {
    let micros = cast(cast(seconds, DataType::Float64) * lit(1e6), DataType::Int64);
    function("from_epoch", micros, [WALL, zoned(zone)], move |micros| {
        Arc::new(micros.as_primitive::<Micros>().clone().with_timezone(zone.name()))
    })
}

/// As PostgreSQL compares intervals: a month has 30 days, and a day 24 hours.
pub fn length(interval: Expr) -> Expr {
    function("length_of", interval, [Interval(MonthDayNano), LENGTH], |intervals| {
        Arc::new(intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, DurationMicrosecondType>(|it| {
            let days = i64::from(it.months) * 30 + i64::from(it.days);
            days.saturating_mul(86_400_000_000).saturating_add(it.nanoseconds / 1000)
        }))
    })
}

/// A time beyond the calendar is too far out for any offset to matter.
fn shifted(times: &ArrayRef, shift: impl Fn(DateTime<Utc>) -> DateTime<Utc>) -> TimestampMicrosecondArray {
    const REACH: u64 = 8_000_000_000_000_000_000;
    times.as_primitive::<Micros>().unary(|micros| {
        let time = DateTime::from_timestamp_micros(micros).filter(|_| micros.unsigned_abs() < REACH);
        time.map_or(micros, |time| shift(time).timestamp_micros())
    })
}

fn function(
    name: &str,
    argument: Expr,
    [from, to]: [DataType; 2],
    convert: impl Fn(&ArrayRef) -> ArrayRef + Send + Sync + 'static,
) -> Expr {
    let call = move |arguments: &[ColumnarValue]| Ok(convert(&ColumnarValue::values_to_arrays(arguments)?[0]).into());
    create_udf(name, vec![from.clone()], to, Volatility::Immutable, Arc::new(call)).call(vec![cast(argument, from)])
}
