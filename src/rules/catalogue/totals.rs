//! Rules that judge one number of the table.

use chrono::{DateTime, TimeDelta, Utc};
use chrono_tz::Tz;

use super::Asked;
use super::arguments::{Bounds, Call, given, in_words};
use crate::api::Outcome;
use crate::rules::{
    Amount, ClockChange, Column, ColumnType, Comparison, Condition, Measure, Question, Table, TimeKind, Unanswerable,
    Verdict, counted, history, read_time,
};

/// `subject` completes "... is 5".
fn bounded(call: &Call, measure: Measure, subject: String, bounds: Bounds) -> Question {
    let (basis, earlier, now) = (call.rule.basis(), call.context.history.to_vec(), call.context.now);
    Question::new(vec![measure.clone()], move |readings| {
        let wanted = in_words(&bounds);
        let Some(value) = readings.amount(&measure)? else {
            let found = if readings.text(&measure)?.is_some() { "NaN" } else { "NULL" };
            return Ok(Verdict::of_number(false, None, format!("{subject} is {found}; it must be {wanted}")));
        };
        let verdict = match history::compare(basis.unwrap_or_default(), &value, &earlier, now) {
            Ok((judged, words)) => {
                let passed = bounds.iter().all(|(is, bound)| is.holds(judged.cmp(&Amount::Exactly(bound.clone()))));
                Verdict::of_number(passed, None, format!("{subject} is {value}{words}; it must be {wanted}"))
            }
            Err(why) => Verdict::new(Outcome::Unasserted, format!("{subject} is {value}; {why}")),
        };
        let observed = value.for_json();
        let reading = if let (Some(_), Amount::Exactly(number)) = (basis, value) { Some(number) } else { None };
        Ok(Verdict { observed, reading, ..verdict })
    })
}

/// Fails in these words if `count` is objected to.
fn failing_if(
    mut question: Question,
    count: Measure,
    object: impl Fn(i64) -> Option<String> + Send + Sync + 'static,
) -> Question {
    let judge = question.judge;
    question.measures.push(count.clone());
    question.judge = Box::new(move |readings| {
        object(readings.count(&count)?).map_or_else(|| judge(readings), |why| Ok(Verdict::new(Outcome::Failed, why)))
    });
    question
}

/// Some engines leave out of an aggregate what is not a number.
fn of_numbers_only(question: Question, column: Column, call: &Call) -> Question {
    let (name, others) =
        (column.name.clone(), Measure::Count(Condition::Outside(column, Vec::new()).among(&call.context.filter)));
    failing_if(question, others, move |rows| {
        (rows > 0).then(|| format!("{name} is not a number in {}", counted(rows, "row")))
    })
}

pub fn distinct_count(call: &Call) -> Asked {
    let bounds = call.bound(call.properties.comparison.unwrap_or(Comparison::Equal))?;
    Ok(bounded(
        call,
        Measure::Distinct(call.column()?, call.context.filter.clone()),
        format!("the count of distinct {}", call.field()),
        bounds,
    ))
}

pub fn sum(call: &Call) -> Asked {
    let sum = Measure::Sum(call.number()?, call.context.filter.clone());
    Ok(of_numbers_only(
        bounded(call, sum, format!("the sum of {}", call.field()), call.bound(Comparison::Equal)?),
        call.number()?,
        call,
    ))
}

pub fn volume(call: &Call) -> Asked {
    Ok(bounded(call, Measure::Count(call.context.filter.clone()), "the count of rows".into(), call.range()?))
}

pub fn aggregate(call: &Call) -> Asked {
    Ok(bounded(
        call,
        Measure::Aggregate(call.expression()?, call.context.filter.clone()),
        "the aggregate".into(),
        call.range()?,
    ))
}

pub fn metric(call: &Call) -> Asked {
    let value = bounded(
        call,
        Measure::Greatest(call.number()?, call.context.filter.clone()),
        call.field().into(),
        call.range()?,
    );
    let object = |rows| (rows != 1).then(|| format!("a metric needs exactly 1 row, and there are {rows}"));
    Ok(failing_if(of_numbers_only(value, call.number()?, call), Measure::Count(call.context.filter.clone()), object))
}

pub fn comparison(call: &Call) -> Asked {
    let ((other, among), is, zone) = (call.reference()?, *given(&call.properties.comparison)?, call.context.zone);
    let counterpart = |own: &Column| {
        let theirs = other.column(&own.name)?.clone().for_grouping();
        let are_alike = own.kind == theirs.kind || own.kind.is_number() && theirs.kind.is_number();
        let unlike = || {
            Unanswerable(format!(
                "{} is of type {} here and {} in {}, so their groups cannot be paired",
                own.name, own.declared, theirs.declared, other.id
            ))
        };
        if are_alike { Ok(theirs) } else { Err(unlike()) }
    };
    let groups = call.context.group_by.iter().map(counterpart).collect::<Result<_, _>>()?;
    let expression = (call.context.sql)("refExpression", given(&call.properties.ref_expression)?, other)?;
    let own_expression = call.expression()?;
    let has_seasons =
        || ClockChange::between(call.context.now - TimeDelta::days(3660), call.context.now, zone).next().is_some();
    let clocks_differ = call.context.has_one_offset
        && names_an_instant(&own_expression, call.context.table) != names_an_instant(&expression, other)
        && has_seasons();
    let theirs = match other.id == call.context.table.id && call.context.group_by.is_empty() {
        true => Measure::Aggregate(expression, among),
        false => Measure::Elsewhere { table: other.id.clone(), expression, among, groups },
    };
    let (own, name) = (Measure::Aggregate(own_expression, call.context.filter.clone()), other.id.clone());

    Ok(Question::new(vec![own.clone(), theirs.clone()], move |readings| {
        let says = |passed| format!("{}{} that of {name}", if passed { "" } else { "not " }, is.words());
        let (Some(a), Some(b)) = (readings.text(&own)?, readings.text(&theirs)?) else {
            return Ok(Verdict::new(Outcome::Failed, format!("the aggregate, or that of {name}, is NULL")));
        };
        // No engine writes a number so.
        let is_code = |text: &str| matches!(text.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]);
        if let (Some(a), Some(b), false) = (Amount::read(a), Amount::read(b), is_code(a) || is_code(b)) {
            let passed = a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| is.holds(a.cmp(b)));
            let shown = |amount: &Option<Amount>| amount.as_ref().map_or("NaN".into(), Amount::to_string);
            let message = format!("the aggregate is {}, which is {}, {}", shown(&a), says(passed), shown(&b));
            return Ok(Verdict::of_number(passed, a.as_ref().and_then(Amount::for_json), message));
        }
        // Anything else may be a row's value, and is not shown.
        let passed = match shown_time(a, zone).zip(shown_time(b, zone)) {
            Some(_) if clocks_differ => {
                return Err(Unanswerable(format!(
                    "this engine cannot compare an aggregate of a timestamp with one of a datetime or a date in {zone}; compare two numbers instead"
                )));
            }
            Some((a, b)) => is.holds(a.cmp(&b)),
            None if is == Comparison::Equal => a == b,
            None => return Err(Unanswerable("only two numbers or two times have an order".into())),
        };
        Ok(Verdict::of_number(passed, None, format!("the aggregate is {}", says(passed))))
    }))
}

fn names_an_instant(expression: &str, table: &Table) -> bool {
    let words = expression.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter_map(|word| table.column(word).ok()).any(|column| column.kind == ColumnType::Time(TimeKind::Instant))
}

/// Trino names an instant's zone after it.
fn shown_time(text: &str, zone: Tz) -> Option<DateTime<Utc>> {
    let named = text.rsplit_once(' ').and_then(|(time, name)| Some((time, name.parse().ok()?)));
    let (time, zone) = named.unwrap_or((text, zone));
    read_time(time, zone)
}
