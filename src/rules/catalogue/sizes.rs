//! Rules about how the rows are spread over intervals or values.

use super::Asked;
use super::arguments::{Call, given, in_words};
use crate::api::Interval;
use crate::rules::time::TimeColumn;
use crate::rules::{
    ColumnType, Comparison, Condition, Figure, Measure, Parts, Question, TimeKind, Unanswerable, Verdict, counted,
};

pub fn partitions(call: &Call, is: Comparison) -> Asked {
    let (parts, bounds, names) = (Parts::Values(call.columns()?), call.bound(is)?, call.rule.fields.join(", "));
    let measure = |figure| Measure::Sizes { parts: parts.clone(), among: call.context.filter.clone(), figure };
    let (all, wrong) = (measure(Figure::Filled), measure(Figure::Outside(bounds.clone())));
    Ok(Question::new(vec![all.clone(), wrong.clone()], move |readings| {
        let (all, wrong) = (readings.count(&all)?, readings.count(&wrong)?);
        let message = format!(
            "in {wrong} of {} by {names}, the count of rows is not {}",
            counted(all, "partition"),
            in_words(&bounds)
        );
        Ok(Verdict::of_number(wrong == 0, None, message))
    }))
}

pub fn intervals(call: &Call) -> Asked {
    let (time, interval, bounds) =
        (TimeColumn::find(call.field(), call.context)?, *given(&call.properties.interval)?, call.range()?);
    let (intervals, filter, field) = (time.intervals(interval), &call.context.filter, call.field().to_owned());
    let kinds = intervals.clocks.iter().filter(|_| interval == Interval::Hour);
    let kinds: Vec<_> = kinds
        .map(|clock| (clock.kind, Measure::Count(Condition::all([filter.clone(), clock.applies.clone()]))))
        .collect();
    if let [(TimeKind::Date, _)] = kinds[..] {
        return Err(time.column.is_not(ColumnType::Time(TimeKind::Instant), "a timestamp, which hours need"));
    }
    // Where times are text, one column can hold several kinds.
    let kinds = if call.context.times_are_text { kinds } else { Vec::new() };
    let is_one_line = intervals.clocks.iter().all(|clock| clock.shifts == intervals.clocks[0].shifts);

    let parts = Parts::Intervals(intervals);
    let figures = [Figure::Span, Figure::Filled, Figure::Outside(bounds.clone())];
    let figures = figures.map(|figure| Measure::Sizes { parts: parts.clone(), among: filter.clone(), figure });
    let measures = figures.iter().chain(kinds.iter().map(|(_, count)| count)).cloned().collect();
    let question = Question::new(measures, move |readings| {
        let mut found = Vec::new();
        for (kind, count) in &kinds {
            found.extend((readings.count(count)? > 0).then_some(*kind));
        }
        if found.contains(&TimeKind::Date) || found.len() > 1 && !is_one_line {
            return Err(Unanswerable(format!(
                "hours need timestamps that all have an offset or all lack one, and {field} has others"
            )));
        }
        let [span, filled, outside] = figures.each_ref().map(|figure| readings.count(figure));
        let (span, may_be_empty) =
            (span?, bounds.iter().all(|(is, bound)| is.holds(bigdecimal::BigDecimal::from(0).cmp(bound))));
        let empty = if may_be_empty { 0 } else { span - filled? };
        let wrong = outside? + empty;
        let gaps = if empty > 0 { format!(" ({empty} empty)") } else { String::new() };
        let message = format!(
            "in {wrong} of {} of {field}{gaps}, the count of rows is not {}",
            counted(span, &interval.to_string()),
            in_words(&bounds)
        );
        Ok(Verdict::of_number(wrong == 0, None, message))
    });
    Ok(time.refusing_other_values(question, call.context))
}
