//! Tests of one row, in words that no engine owns.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bigdecimal::BigDecimal;
use chrono::NaiveDateTime;

use super::{Column, Comparison, Pattern, TimeKind};

/// As in SQL, a test of NULL is neither met nor unmet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Both are met, and the second is not tried on a row that misses the first.
    Guarded(Box<[Condition; 2]>),
    IsNull(Column),
    /// An expression of the user's that has been checked for this engine.
    Sql(String),
    /// `bound` is on the column's own clock: UTC for an instant, midnight for a date.
    Time {
        column: Column,
        kind: TimeKind,
        is: Comparison,
        bound: NaiveDateTime,
    },
    /// Where times are kept as text: the value is written as this kind of time.
    WrittenAs(Column, TimeKind),
    /// Where times are kept as text: the value is neither NULL nor a time.
    NotATime(Column),
    /// The value is not a number, or breaks one of the bounds.
    Outside(Column, Vec<(Comparison, BigDecimal)>),
    /// The first does not compare so with the second, or either is not a number where it should be.
    Unlike(Column, Comparison, Column),
    /// The value is further from the expression than the tolerance.
    Strays {
        column: Column,
        expression: String,
        tolerance: BigDecimal,
    },
    /// There is at least one value.
    In(Column, Literals),
    /// In characters.
    Length(Column, Comparison, BigDecimal),
    Matches(Column, Pattern),
    /// The text starts with a visible ASCII character.
    StartsVisibly(Column),
    /// For at most 19 digits, between which spaces and dashes may stand: Luhn's check fails.
    BadCheckDigit(Column),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Literal {
    Boolean(bool),
    Number(BigDecimal),
    Text(String),
}

/// Cheap to copy and to look up, since a measure is both for each group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literals(pub Arc<Vec<Literal>>);

impl Hash for Literals {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.len(), self.0.first(), self.0.last()).hash(state);
    }
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let parts =
            conditions.into_iter().flat_map(|part| if let Self::All(inner) = part { inner } else { vec![part] });
        Self::alone_or(parts.collect(), Self::All)
    }

    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        let parts =
            conditions.into_iter().flat_map(|part| if let Self::Any(inner) = part { inner } else { vec![part] });
        Self::alone_or(parts.collect(), Self::Any)
    }

    pub fn negated(self) -> Self {
        Self::Not(self.into())
    }

    pub fn is_null(column: &Column) -> Self {
        if column.never_null { Self::NEVER } else { Self::IsNull(column.clone()) }
    }

    /// The rows that pass `filter` and meet this. Few do the second, so a cheap test goes first.
    pub fn among(self, filter: &Self) -> Self {
        match self {
            _ if *filter == Self::ALWAYS => self,
            Self::IsNull(_) | Self::Outside(..) | Self::Time { .. } => Self::all([self, filter.clone()]),
            _ => Self::all([filter.clone(), self]),
        }
    }

    /// The same, for a test that may break on the rows that the filter keeps out.
    pub fn guarded_by(self, filter: &Self) -> Self {
        if *filter == Self::ALWAYS { self } else { Self::Guarded([filter.clone(), self].into()) }
    }

    fn alone_or(parts: Vec<Self>, combine: fn(Vec<Self>) -> Self) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(combine, |[only]| only)
    }
}

impl Comparison {
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }

    /// Completes "it is ... 5".
    pub fn words(self) -> &'static str {
        match self {
            Self::Less => "less than",
            Self::AtMost => "at most",
            Self::Equal => "equal to",
            Self::AtLeast => "at least",
            Self::Greater => "greater than",
        }
    }

    pub fn or_equal(self, inclusive: bool) -> Self {
        match self {
            Self::Less if inclusive => Self::AtMost,
            Self::Greater if inclusive => Self::AtLeast,
            _ => self,
        }
    }
}
