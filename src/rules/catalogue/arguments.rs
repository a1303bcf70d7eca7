//! Reads a rule's fields and properties against the table.

use bigdecimal::BigDecimal;
use serde_json::Value;

use super::{Asked, CheckRule};
use crate::api::{Outcome, Properties};
use crate::rules::{
    Column, ColumnType, Comparison, Condition, Context, FailingRows, Measure, Question, Table, Unanswerable, plain,
};

/// A float holds any decimal of this many digits.
const SAFE_DIGITS: u64 = 15;

pub type Bounds = Vec<(Comparison, BigDecimal)>;

/// One rule, being asked of one table.
pub struct Call<'a> {
    pub rule: &'a CheckRule,
    pub properties: &'a Properties,
    pub context: &'a Context<'a>,
}

pub fn number(value: &Value) -> Result<BigDecimal, &'static str> {
    let text = if let Value::String(text) = value { text.trim().to_owned() } else { value.to_string() };
    let number: BigDecimal =
        text.parse().ok().filter(|_| text.len() <= 200 && !text.contains('_')).ok_or("must be a number")?;
    match () {
        () if number.fractional_digit_count().unsigned_abs() > 300 => Err("is too large or too small"),
        () if value.is_f64() && number.normalized().digits() > SAFE_DIGITS && number.abs() >= 1_u64 << 53 => {
            Err("is so long that it has been rounded; put it in quotes")
        }
        () => Ok(number),
    }
}

/// A property that the rule's shape demands.
pub fn given<T>(property: &Option<T>) -> Result<&T, Unanswerable> {
    property.as_ref().ok_or_else(|| Unanswerable("a property of this check is missing".into()))
}

pub fn given_number(property: &Option<Value>) -> Result<BigDecimal, Unanswerable> {
    number(given(property)?).map_err(|cause| Unanswerable(format!("a property of this check {cause}")))
}

/// Such as `at least 1 and less than 5`.
pub fn in_words(bounds: &Bounds) -> String {
    bounds.iter().map(|(is, bound)| format!("{} {}", is.words(), plain(bound))).collect::<Vec<_>>().join(" and ")
}

impl Call<'_> {
    pub fn columns(&self) -> Result<Vec<Column>, Unanswerable> {
        self.context.table.columns_named(&self.rule.fields)
    }

    pub fn field(&self) -> &str {
        self.rule.fields.first().map_or("", String::as_str)
    }

    pub fn column(&self) -> Result<Column, Unanswerable> {
        self.context.table.column(self.field()).cloned()
    }

    pub fn numbers(&self) -> Result<Vec<Column>, Unanswerable> {
        self.typed(ColumnType::Decimal, "a number")
    }

    pub fn texts(&self) -> Result<Vec<Column>, Unanswerable> {
        self.typed(ColumnType::Text, "text")
    }

    pub fn number(&self) -> Result<Column, Unanswerable> {
        self.numbers().and_then(|_| self.column())
    }

    pub fn text(&self) -> Result<Column, Unanswerable> {
        self.texts().and_then(|_| self.column())
    }

    /// `value`, as a bound.
    pub fn bound(&self, is: Comparison) -> Result<Bounds, Unanswerable> {
        Ok(vec![(is, given_number(&self.properties.value)?)])
    }

    /// Those of `min` and `max` that are given.
    pub fn range(&self) -> Result<Bounds, Unanswerable> {
        let Properties { min, max, inclusive_min, inclusive_max, .. } = self.properties;
        let ends = [(Comparison::Greater, inclusive_min, min), (Comparison::Less, inclusive_max, max)];
        let ends = ends.into_iter().filter(|(_, _, bound)| bound.is_some());
        ends.map(|(is, inclusive, bound)| Ok((is.or_equal(inclusive.unwrap_or(true)), given_number(bound)?))).collect()
    }

    /// `is`, or with `inclusive` also equal.
    pub fn as_inclusive(&self, is: Comparison) -> Comparison {
        is.or_equal(self.properties.inclusive == Some(true))
    }

    pub fn expression(&self) -> Result<String, Unanswerable> {
        (self.context.sql)("expression", given(&self.properties.expression)?, self.context.table)
    }

    /// `refTable`, which defaults to this one, and `refFilter`.
    pub fn reference(&self) -> Result<(&Table, Condition), Unanswerable> {
        let table =
            self.rule.referenced.as_ref().map_or(Ok(self.context.table), |name| self.context.referenced(name))?;
        let filter = self.properties.ref_filter.as_deref().filter(|filter| !filter.trim().is_empty());
        Ok((
            table,
            filter.map_or(Ok(Condition::ALWAYS), |filter| {
                (self.context.sql)("refFilter", filter, table).map(Condition::Sql)
            })?,
        ))
    }

    /// A rule that the evaluated rows fail if they meet `fails`. `fault` completes "a row has ...".
    pub fn rows(&self, fails: Condition, fault: String) -> Asked {
        self.rows_counted_by(Measure::Count(fails.among(&self.context.filter)), fault)
    }

    pub fn rows_counted_by(&self, measure: Measure, fault: String) -> Asked {
        Ok(Question::about_rows(
            self.context,
            FailingRows { measure, columns: self.columns()?, fault },
            Outcome::Unasserted,
        ))
    }

    /// Such as `a or b`.
    pub fn any_field(&self) -> String {
        self.rule.fields.join(" or ")
    }

    /// Any type of number serves for another.
    fn typed(&self, wanted: ColumnType, words: &str) -> Result<Vec<Column>, Unanswerable> {
        let fits =
            |kind: ColumnType| [wanted, ColumnType::Untyped].contains(&kind) || kind.is_number() && wanted.is_number();
        let columns = self.columns()?;
        match columns.iter().find(|column| !fits(column.kind)) {
            Some(misfit) => Err(misfit.is_not(wanted, words)),
            None => Ok(columns),
        }
    }
}
