//! Time for the rules. Zones are resolved here, so no engine's settings or zone tables affect a verdict.

mod column;
mod intervals;
mod zone;

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Months, NaiveDate, TimeDelta, Utc};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

pub use self::column::TimeColumn;
pub use self::intervals::{Intervals, QUARTER_HOUR};
pub use self::zone::{ClockChange, instant_of, start_of};
use super::counted;
use crate::api::TimeUnit;

/// An instant, and how the user wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cutoff {
    pub written: String,
    pub instant: DateTime<Utc>,
}

#[derive(Debug, thiserror::Error)]
#[error("\"{0}\" is neither a date nor an RFC 3339 timestamp, such as 1999-01-01T00:00:00Z")]
pub struct BadCutoff(String);

impl FromStr for Cutoff {
    type Err = BadCutoff;

    fn from_str(text: &str) -> Result<Self, BadCutoff> {
        let instant = ["", "Z", "T00:00:00Z"]
            .iter()
            .find_map(|missing| DateTime::parse_from_rfc3339(&format!("{text}{missing}")).ok())
            .ok_or_else(|| BadCutoff(text.into()))?;
        Ok(Self { written: text.into(), instant: instant.to_utc() })
    }
}

/// What ISO-8601 text means as a value of a table. A date is the midnight that starts it.
pub fn read_time(text: &str, zone: Tz) -> Option<DateTime<Utc>> {
    if let Ok(day) = text.parse::<NaiveDate>() {
        return Some(start_of(day, zone));
    }
    let text = text.replacen('T', " ", 1);
    ["%F %T%.f", "%F %R"].iter().find_map(|format| {
        let wall = chrono::NaiveDateTime::parse_from_str(&text, format).map(|wall| instant_of(wall, zone));
        wall.or_else(|_| DateTime::parse_from_str(&text, &format!("{format}%#z")).map(|zoned| zoned.to_utc())).ok()
    })
}

/// A length of time, such as 1.5 hours or 2 months.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub amount: f64,
    pub unit: TimeUnit,
}

impl Span {
    /// The moment this long before `now`, and no earlier than the year 1.
    pub fn before(self, now: DateTime<Utc>, zone: Tz) -> DateTime<Utc> {
        let fixed = |seconds: f64| {
            now.checked_sub_signed(TimeDelta::microseconds((self.amount * seconds * 1e6).round() as i64))
        };
        let calendar = |months: f64| {
            let wall = now
                .with_timezone(&zone)
                .naive_local()
                .checked_sub_months(Months::new((self.amount * months) as u32))?;
            (wall > YEAR_ONE.naive_utc()).then(|| zone::instant_of(wall, zone))
        };
        let moment = match self.unit {
            TimeUnit::Minutes => fixed(60.0),
            TimeUnit::Hours => fixed(3600.0),
            TimeUnit::Days => fixed(86400.0),
            TimeUnit::Months => calendar(1.0),
            TimeUnit::Years => calendar(12.0),
        };
        moment.map_or(YEAR_ONE, |moment| moment.max(YEAR_ONE).min(now))
    }
}

const YEAR_ONE: DateTime<Utc> = NaiveDate::from_ymd_opt(1, 1, 1).unwrap().and_time(chrono::NaiveTime::MIN).and_utc();

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&counted(self.amount, self.unit.to_string().trim_end_matches('s')))
    }
}
