//! What the warehouse answered for each measure.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::{DateTime, NaiveDateTime};

use super::{Measure, Unanswerable};

/// A row of an answer. Statements cast each value to text.
pub type Row = Vec<Option<String>>;

#[derive(Clone)]
pub enum Reading {
    One(Option<String>),
    /// From each group's values to a row of readings, and this measure's place in those rows.
    PerGroup(Arc<BTreeMap<Row, Row>>, usize),
}

/// Each measure's value, or why there is none.
#[derive(Default)]
pub struct Readings(HashMap<Measure, Result<Reading, Unanswerable>>);

/// A number as engines have them, NaN aside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Amount {
    MinusInfinity,
    Exactly(BigDecimal),
    Infinity,
}

impl Readings {
    pub fn insert(&mut self, measure: Measure, reading: Result<Reading, Unanswerable>) {
        self.0.insert(measure, reading);
    }

    pub fn insert_count(&mut self, measure: &Measure, count: i64) {
        self.insert(measure.clone(), Ok(Reading::One(Some(count.to_string()))));
    }

    pub fn has(&self, measure: &Measure) -> bool {
        self.0.contains_key(measure)
    }

    pub fn get(&self, measure: &Measure) -> Result<&Reading, Unanswerable> {
        let reading =
            self.0.get(measure).ok_or_else(|| Unanswerable("a measure of this check was not taken".into()))?;
        reading.as_ref().map_err(Clone::clone)
    }

    pub fn text(&self, measure: &Measure) -> Result<Option<&str>, Unanswerable> {
        Ok(if let Reading::One(text) = self.get(measure)? { text.as_deref() } else { None })
    }

    pub fn count(&self, measure: &Measure) -> Result<i64, Unanswerable> {
        self.whole(measure)?.ok_or_else(|| Unanswerable("the warehouse did not answer with a count".into()))
    }

    /// An infinite timestamp has no age.
    pub fn time(&self, measure: &Measure) -> Result<Option<NaiveDateTime>, Unanswerable> {
        Ok(self.whole(measure)?.and_then(DateTime::from_timestamp_micros).map(|time| time.naive_utc()))
    }

    /// `None` for NULL and NaN.
    pub fn amount(&self, measure: &Measure) -> Result<Option<Amount>, Unanswerable> {
        let not_a_number = || Unanswerable("the expression does not give a number".into());
        self.text(measure)?.map_or(Ok(None), |text| Amount::read(text).ok_or_else(not_a_number))
    }

    fn whole(&self, measure: &Measure) -> Result<Option<i64>, Unanswerable> {
        Ok(self.text(measure)?.and_then(|text| text.parse::<BigDecimal>().ok()?.to_i64()))
    }
}

impl Amount {
    /// `Some(None)` for NaN.
    pub fn read(text: &str) -> Option<Option<Self>> {
        match &*text.to_lowercase() {
            "nan" => Some(None),
            "inf" | "infinity" => Some(Some(Self::Infinity)),
            "-inf" | "-infinity" => Some(Some(Self::MinusInfinity)),
            // A text such as 1e999999999 must not be written out.
            _ => text
                .parse::<BigDecimal>()
                .ok()
                .filter(|number| number.fractional_digit_count().unsigned_abs() < 20_000)
                .map(|number| Some(Self::Exactly(number))),
        }
    }

    /// Exact if it is whole and fits 64 bits.
    pub fn for_json(&self) -> Option<serde_json::Number> {
        let Self::Exactly(number) = self else { return None };
        let whole = number.to_i64().filter(|_| number.is_integer()).map(Into::into);
        whole.or_else(|| serde_json::Number::from_f64(number.to_scientific_notation().parse().ok()?))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MinusInfinity => formatter.write_str("-Infinity"),
            Self::Exactly(number) => formatter.write_str(&plain(number)),
            Self::Infinity => formatter.write_str("Infinity"),
        }
    }
}

/// With no exponent and no needless zeros.
pub fn plain(number: &BigDecimal) -> String {
    number.normalized().to_plain_string()
}
