//! The numbers that pass a check.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use serde_json::{Value, json};

use super::Carried;
use crate::draft::written;
use crate::rules::plain;

/// A limit, and whether it is itself within.
pub type Bound = Option<(BigDecimal, bool)>;

#[derive(Clone, Debug, Default)]
pub struct Threshold {
    pub lower: Bound,
    pub upper: Bound,
    /// What passes lies outside the bounds.
    pub is_negated: bool,
}

pub fn number(value: &Value) -> Carried<BigDecimal> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().trim_end_matches('%').trim().into());
    let number = text.parse::<BigDecimal>().ok().filter(|number| number.fractional_digit_count().unsigned_abs() < 100);
    number.ok_or(format!("{value} is not a number"))
}

pub fn bound(value: &Value, is_within: bool) -> Carried<Bound> {
    (!value.is_null()).then(|| Ok((number(value)?, is_within))).transpose()
}

impl Threshold {
    pub fn of(operator: &str, limit: &Value) -> Carried<Self> {
        let limit = bound(limit, !matches!(operator, "<" | ">"))?.ok_or("a limit is missing")?;
        let (lower, upper) = match operator {
            "<" | "<=" => (None, Some(limit)),
            ">" | ">=" => (Some(limit), None),
            "=" | "==" | "!=" | "<>" => (Some(limit.clone()), Some(limit)),
            other => return Err(format!("{other} is not a comparison")),
        };
        Ok(Self { lower, upper, is_negated: matches!(operator, "!=" | "<>") })
    }

    /// Such as `<= 5`.
    pub fn read(text: &str) -> Carried<Self> {
        let text = text.trim();
        let (operator, limit) = text.split_at(text.find(|character| !"<>=!".contains(character)).unwrap_or(text.len()));
        Self::of(operator, &limit.into())
    }

    pub fn zero() -> Self {
        Self { upper: Some((0.into(), true)), ..Self::default() }
    }

    pub fn between(lower: Bound, upper: Bound) -> Carried<Self> {
        (lower.is_some() || upper.is_some())
            .then_some(Self { lower, upper, is_negated: false })
            .ok_or("it has no bound".into())
    }

    pub fn negated(self) -> Self {
        let flipped = |bound: Bound| bound.map(|(limit, is_within)| (limit, !is_within));
        match self {
            Self { lower: None, upper, .. } => Self { lower: flipped(upper), ..Self::default() },
            Self { lower, upper: None, .. } => Self { upper: flipped(lower), ..Self::default() },
            _ => Self { is_negated: !self.is_negated, ..self },
        }
    }

    /// The same for whole numbers that are not negative, with each bound within.
    pub fn for_counts(self) -> Self {
        let lower = self.lower.map(|(limit, is_within)| match is_within {
            true => limit.with_scale_round(0, RoundingMode::Ceiling),
            false => limit.with_scale_round(0, RoundingMode::Floor) + 1,
        });
        let upper = self.upper.map(|(limit, is_within)| match is_within {
            true => limit.with_scale_round(0, RoundingMode::Floor),
            false => limit.with_scale_round(0, RoundingMode::Ceiling) - 1,
        });
        let lower = lower.filter(|limit| *limit > BigDecimal::zero() || upper.is_none());
        let counts = Self {
            lower: lower.map(|limit| (limit, true)),
            upper: upper.map(|limit| (limit, true)),
            is_negated: false,
        };
        if self.is_negated { counts.negated().closed() } else { counts }
    }

    fn closed(self) -> Self {
        if self.is_negated { self } else { self.for_counts() }
    }

    /// The same for a number that is rounded to two decimals before it is compared.
    pub fn before_rounding(self) -> Self {
        let scaled = |bound: Bound| bound.map(|(limit, is_within)| (limit * BigDecimal::from(100), is_within));
        let steps = Self { lower: scaled(self.lower), upper: scaled(self.upper), ..self }.for_counts();
        let widened =
            |bound: Bound, by: i32| bound.map(|(limit, _)| ((limit + BigDecimal::new(by.into(), 1)) / 100, true));
        Self { lower: widened(steps.lower, -5), upper: widened(steps.upper, 5), ..steps }
    }

    /// If all from 0 up to some limit passes, and nothing else.
    pub fn at_most(&self) -> Option<&(BigDecimal, bool)> {
        let starts_at_zero = self
            .lower
            .as_ref()
            .is_none_or(|(limit, is_within)| *limit < BigDecimal::zero() || limit.is_zero() && *is_within);
        self.upper.as_ref().filter(|(limit, is_within)| {
            starts_at_zero && !self.is_negated && (*limit > BigDecimal::zero() || limit.is_zero() && *is_within)
        })
    }

    /// For a percentage of failing rows.
    pub fn coverage(&self) -> Option<f64> {
        let (percent, is_within) = self.at_most()?;
        let nudge = BigDecimal::new(i32::from(!is_within).into(), 13);
        (BigDecimal::from(1) - percent / BigDecimal::from(100) + nudge)
            .to_f64()
            .map(|share| format!("{:.13}", share.max(0.0)).parse().unwrap_or(share))
    }

    /// As the properties `min` and `max`, if they can say it.
    pub fn range(&self) -> Option<Value> {
        let limit = |bound: &Bound| {
            bound.as_ref().map_or(Some(Value::Null), |(limit, is_within)| is_within.then(|| written(limit)))
        };
        let is_empty = self.lower.as_ref().zip(self.upper.as_ref()).is_some_and(|(lower, upper)| lower.0 > upper.0);
        Some(json!({"min": limit(&self.lower)?, "max": limit(&self.upper)?})).filter(|_| !self.is_negated && !is_empty)
    }

    /// Met by a `value` that passes.
    pub fn sql(&self, value: &str) -> String {
        let test = |(bound, operator): (&Bound, &str)| {
            bound.as_ref().map(|(limit, is_within)| {
                format!("{value} {operator}{} {}", if *is_within { "=" } else { "" }, plain(limit))
            })
        };
        let within =
            Vec::from_iter([(&self.lower, ">"), (&self.upper, "<")].into_iter().filter_map(test)).join(" AND ");
        if self.is_negated { format!("NOT ({within})") } else { within }
    }
}
