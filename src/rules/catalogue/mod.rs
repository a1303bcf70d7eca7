//! The rules of a QualityCheck. `entries` lists them; the other files each hold a family.

mod arguments;
mod entries;
mod lists;
mod numbers;
pub mod reference;
mod references;
mod rows;
mod schema;
mod sizes;
mod texts;
mod times;
mod totals;

use serde::{Deserialize, Serialize};

use self::arguments::{Call, number};
use super::{Context, Cutoff, Definition, Question, TableName, Unanswerable};
use crate::api::admission::FieldError;
use crate::api::{Basis, FieldType, Properties, RuleName, TimeUnit};

type Asked = Result<Question, Unanswerable>;

/// A rule with fields and properties that fit it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRule {
    pub name: RuleName,
    pub fields: Vec<String>,
    pub properties: Properties,
    referenced: Option<TableName>,
}

impl CheckRule {
    pub fn new(name: RuleName, fields: Vec<String>, properties: Properties) -> Result<Self, FieldError> {
        name.admit(fields.len(), &properties)?;
        Self::admit_values(&properties)?;
        let referenced = properties.ref_table.as_deref().and_then(|table| table.parse().ok());
        Ok(Self { name, fields, properties, referenced })
    }

    /// Refuses what no schema can.
    pub fn admit_values(properties: &Properties) -> Result<(), FieldError> {
        let Properties { value, min, max, min_time, max_time, list, ref_table, field_type, .. } = properties;
        let at = |key: &str, cause: &dyn ToString| FieldError::new(format!("spec.properties.{key}"), cause.to_string());
        let read = |key, value: &Option<_>| value.as_ref().map(number).transpose().map_err(|cause| at(key, &cause));
        let instant = |text: &Option<crate::api::TimestampText>| Some(text.as_ref()?.0.parse::<Cutoff>().ok()?.instant);

        read("value", value)?;
        if read("min", min)?.zip(read("max", max)?).is_some_and(|(min, max)| min > max) {
            return Err(at("min", &"must not be above max"));
        }
        if instant(min_time).zip(instant(max_time)).is_some_and(|(min, max)| min > max) {
            return Err(at("minTime", &"must not be later than maxTime"));
        }
        // The schema sees one object, and a template may give one of the two.
        if matches!(properties.unit, Some(TimeUnit::Months | TimeUnit::Years))
            && properties.threshold.is_some_and(|amount| amount.fract() != 0.0)
        {
            return Err(at("threshold", &"must be a whole number of months or years; use days for a part of one"));
        }
        for (index, item) in list.iter().flatten().enumerate() {
            let fault = match item {
                serde_json::Value::Number(_) => number(item).err(),
                serde_json::Value::String(text) if text.contains('\0') => Some("holds a NUL character"),
                _ if item.is_string() || item.is_boolean() => None,
                _ => Some("must be a text, a number or a boolean; NULL passes without being listed"),
            };
            fault.map_or(Ok(()), |cause| Err(at(&format!("list[{index}]"), &cause)))?;
        }
        if *field_type == Some(FieldType::String) {
            return Err(at(
                "fieldType",
                &"any text reads as a String; use Integral, Fractional, Boolean, Date or Timestamp",
            ));
        }
        ref_table.as_deref().map(str::parse::<TableName>).transpose().map(drop).map_err(|cause| at("refTable", &cause))
    }

    /// What the bounds apply to, if the rule keeps a history.
    pub fn basis(&self) -> Option<Basis> {
        self.name.shape().optional.contains(&"measure").then(|| self.properties.measure.unwrap_or_default())
    }

    /// Why `groupBy` makes no sense here, if it does not.
    pub fn obstacle_to_groups(&self) -> Option<String> {
        match (self.name, self.basis().unwrap_or_default()) {
            (RuleName::FieldCount | RuleName::ExpectedSchema | RuleName::DataDiff, _) => {
                Some(format!("{} cannot be judged per group", self.name))
            }
            (_, Basis::AbsoluteValue) => None,
            (_, basis) => {
                Some(format!("no history is kept per group, which {basis} needs; use a check with a filter for each"))
            }
        }
    }
}

impl Definition for CheckRule {
    fn name(&self) -> String {
        self.name.to_string()
    }

    fn subject(&self) -> String {
        self.fields.join(",")
    }

    fn referenced_table(&self) -> Option<&TableName> {
        self.referenced.as_ref()
    }

    fn ask(&self, context: &Context) -> Asked {
        (entries::of(self.name).ask)(&Call { rule: self, properties: &self.properties, context })
    }
}
