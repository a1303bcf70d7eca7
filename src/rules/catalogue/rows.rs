//! Rules about rows that take columns of any type.

use super::Asked;
use super::arguments::{Call, given};
use crate::api::Outcome;
use crate::rules::unique_key::ask_about_repeats;
use crate::rules::{ColumnType, Comparison, Condition, Measure, Nulls, Unanswerable};

pub fn not_null(call: &Call) -> Asked {
    call.rows(Condition::any(call.columns()?.iter().map(Condition::is_null)), format!("NULL in {}", call.any_field()))
}

pub fn any_not_null(call: &Call) -> Asked {
    call.rows(
        Condition::all(call.columns()?.iter().map(Condition::is_null)),
        format!("NULL in all of {}", call.rule.fields.join(", ")),
    )
}

pub fn unique(call: &Call) -> Asked {
    let nulls = if call.properties.nulls_distinct == Some(true) { Nulls::Pass } else { Nulls::Equal };
    ask_about_repeats(call.context, &call.rule.fields, nulls, Outcome::Unasserted)
}

pub fn against_field(call: &Call, is: Comparison) -> Asked {
    let (own, other) = (call.column()?, call.context.table.column(given(&call.properties.field_name)?)?.clone());
    own.comparable_with(&other, call.context.table)?;
    if is != Comparison::Equal {
        own.verify_order().and(other.verify_order())?;
        if own.declared != other.declared && [own.kind, other.kind].contains(&ColumnType::Enum) {
            return Err(Unanswerable(format!(
                "{} and {} have an order only if they are of the same enum",
                own.name, other.name
            )));
        }
    }
    let is = call.as_inclusive(is);
    let only_null = |a, b| Condition::all([Condition::is_null(a), Condition::is_null(b).negated()]);
    let one_null = [only_null(&own, &other), only_null(&other, &own)].into_iter().filter(|_| is == Comparison::Equal);
    let fails = Condition::any(one_null.chain([Condition::Unlike(own.clone(), is, other.clone())]));
    let mut question = call.rows(fails, format!("{} not {} {}", own.name, is.words(), other.name))?;
    question.failing.iter_mut().for_each(|failing| failing.columns.push(other.clone()));
    Ok(question)
}

pub fn satisfies(call: &Call) -> Asked {
    let fails = Condition::Sql(call.expression()?).negated().guarded_by(&call.context.filter);
    call.rows_counted_by(Measure::Count(fails), "values for which the expression is false".into())
}
