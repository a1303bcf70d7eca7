//! Rules that hold a column against a list of values.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Asked;
use super::arguments::{Call, given, number};
use crate::rules::time::TimeColumn;
use crate::rules::{
    Column, ColumnType, Condition, Literal, Literals, Measure, Question, Unanswerable, Verdict, counted, plain,
    read_time,
};

/// Up to this many required values are counted one by one, so that the message can name the missing.
const MAX_NAMED: usize = 50;
/// Each is a pair of comparisons, and SQLite nests those at most 1,000 deep.
const MAX_TIMES: usize = 500;

struct List {
    column: Column,
    time: Option<TimeColumn>,
    values: Vec<Literal>,
}

impl List {
    fn read(call: &Call) -> Result<Self, Unanswerable> {
        let column = call.column()?;
        let is_time = matches!(column.meant_kind(), ColumnType::Time(_));
        let literal = |item: &Value| {
            let literal = match (column.kind, item) {
                (_, Value::String(text)) if is_time => {
                    read_time(text, call.context.zone).map(|instant| Literal::Text(instant.to_rfc3339()))
                }
                (ColumnType::Boolean | ColumnType::Untyped, Value::Bool(truth)) => Some(Literal::Boolean(*truth)),
                // MySQL's names for a boolean.
                (_, Value::Bool(truth)) if ["tinyint(1)", "bit(1)"].contains(&&*column.declared) => {
                    Some(Literal::Number(u8::from(*truth).into()))
                }
                (ColumnType::Boolean, _) => item.as_str().and_then(|text| text.parse().ok()).map(Literal::Boolean),
                (kind, _) if kind.is_number() || kind == ColumnType::Untyped && item.is_number() => {
                    number(item).ok().map(Literal::Number)
                }
                _ => item
                    .as_str()
                    .filter(|text| (call.context.can_hold)(&column, text))
                    .map(|text| Literal::Text(text.into())),
            };
            let hint =
                if item.is_string() { "" } else { "; put texts in quotes, since YAML reads NO as false and 010 as 8" };
            literal.ok_or_else(|| {
                let cause = format!("{} is of type {}, and the list holds {item}{hint}", column.name, column.declared);
                column.blame_misfit(
                    if item.is_number() { ColumnType::Decimal } else { ColumnType::Other },
                    Unanswerable(cause),
                )
            })
        };
        let values: BTreeSet<_> = given(&call.properties.list)?.iter().map(literal).collect::<Result<_, _>>()?;
        if is_time && values.len() > MAX_TIMES {
            return Err(Unanswerable(format!("a list of dates or timestamps may have {MAX_TIMES} values")));
        }
        let time = is_time.then(|| TimeColumn::find(&column.name, call.context)).transpose()?;
        Ok(Self { column, time, values: values.into_iter().collect() })
    }

    fn is_among(&self, values: &[Literal]) -> Condition {
        let is_at = |time: &TimeColumn, value: &Literal| {
            let instant = shown(value).trim_matches('"').parse().ok()?;
            Some(Condition::all([time.at_or_after(instant), time.after(instant).negated()]))
        };
        match &self.time {
            _ if values.is_empty() => Condition::NEVER,
            Some(time) => Condition::any(values.iter().filter_map(|value| is_at(time, value))),
            None => Condition::In(self.column.clone(), Literals(values.to_vec().into())),
        }
    }

    fn finish(&self, question: Question, call: &Call) -> Asked {
        Ok(self.time.iter().fold(question, |question, time| time.refusing_other_values(question, call.context)))
    }
}

fn shown(value: &Literal) -> String {
    match value {
        Literal::Boolean(truth) => truth.to_string(),
        Literal::Number(number) => plain(number),
        Literal::Text(text) => format!("\"{text}\""),
    }
}

pub fn expected(call: &Call) -> Asked {
    let list = List::read(call)?;
    let passes = if list.values.is_empty() { Condition::is_null(&list.column) } else { list.is_among(&list.values) };
    list.finish(call.rows(passes.negated(), format!("{} that is not in the list", call.field()))?, call)
}

pub fn forbidden(call: &Call) -> Asked {
    let list = List::read(call)?;
    list.finish(call.rows(list.is_among(&list.values), format!("{} that is in the list", call.field()))?, call)
}

pub fn required(call: &Call) -> Asked {
    let (list, filter) = (List::read(call)?, &call.context.filter);
    let is_named = list.values.len() <= MAX_NAMED || list.time.is_some();
    let measures = match is_named {
        true => list.values.chunks(1).map(|value| Measure::Count(list.is_among(value).among(filter))).collect(),
        false => vec![Measure::Distinct(list.column.clone(), list.is_among(&list.values).among(filter))],
    };
    let (values, field) = (list.values.clone(), call.field().to_owned());
    let question = Question::new(measures.clone(), move |readings| {
        let counts = measures.iter().map(|measure| readings.count(measure)).collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> = values
            .iter()
            .zip(&counts)
            .filter(|(_, count)| is_named && **count == 0)
            .map(|(value, _)| shown(value))
            .collect();
        let missing = if is_named { names.len() as i64 } else { values.len() as i64 - counts[0] };
        let names =
            if names.is_empty() { String::new() } else { format!(": {}", names[..names.len().min(10)].join(", ")) };
        Ok(Verdict::of_number(
            missing == 0,
            None,
            format!("{field} lacks {missing} of {}{names}", counted(values.len(), "required value")),
        ))
    });
    list.finish(question, call)
}
