//! What each rule measures, and the verdict that it draws from the measures.
//!
//! A rule declares [`Measure`]s in words that no engine owns. It writes no SQL and runs nothing.

mod catalog;
mod catalogue;
mod condition;
mod foreign_key;
mod freshness;
mod groups;
mod history;
mod measure;
mod missing_data;
mod pattern;
mod question;
mod readings;
mod table_name;
mod time;
mod unique_key;

use serde::{Deserialize, Serialize};

pub use self::catalog::{AUDIT_ERRORS, AUDIT_TIME, Column, ColumnType, Misfits, Table, TableId, TimeKind, find_table};
pub use self::catalogue::{CheckRule, reference};
pub use self::condition::{Condition, Literal, Literals};
pub use self::foreign_key::ForeignKey;
pub use self::freshness::Freshness;
pub use self::groups::MAX_GROUPS;
pub use self::history::{DEVIATION_WEEKS, Observation, deviation};
pub use self::measure::{Change, Diff, Figure, Grouping, Lookup, Measure, Nulls, Parts};
pub use self::missing_data::MissingData;
pub use self::pattern::{Flavour, Pattern};
pub use self::question::{Context, FailingRows, Question, Unanswerable, Verdict};
pub use self::readings::{Amount, Reading, Readings, Row, plain};
pub use self::table_name::TableName;
pub use self::time::{ClockChange, Cutoff, Intervals, QUARTER_HOUR, Span, instant_of, read_time};
pub use self::unique_key::{PrimaryKey, UniqueKey};
pub use crate::api::Comparison;
use crate::api::admission::FieldError;

pub trait Definition {
    /// The name in results.
    fn name(&self) -> String;

    /// The constraint or the columns that results are about.
    fn subject(&self) -> String;

    /// The end of the error code that a TableValidations reports on failure.
    fn code(&self) -> Option<&'static str> {
        None
    }

    /// Another table that the rule reads.
    fn referenced_table(&self) -> Option<&TableName> {
        None
    }

    fn ask(&self, context: &Context) -> Result<Question, Unanswerable>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// Any rule of a QualityCheck. The others are a TableValidations'.
    Check(Box<CheckRule>),
    Freshness(Freshness),
    MissingData(MissingData),
    PrimaryKey(PrimaryKey),
    UniqueKey(UniqueKey),
    ForeignKey(ForeignKey),
}

impl Rule {
    pub fn definition(&self) -> &dyn Definition {
        match self {
            Self::Check(rule) => &**rule,
            Self::Freshness(rule) => rule,
            Self::MissingData(rule) => rule,
            Self::PrimaryKey(rule) => rule,
            Self::UniqueKey(rule) => rule,
            Self::ForeignKey(rule) => rule,
        }
    }
}

pub fn required<T: Clone>(field: &Option<T>, path: &str) -> Result<T, FieldError> {
    field.clone().ok_or_else(|| FieldError::new(path, "this field is required"))
}

/// `1 row`, `2 rows`.
pub fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
