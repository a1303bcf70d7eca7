//! Exact arithmetic on engines whose decimals have a limited number of digits.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use crate::plan::{Dialect, join};
use crate::rules::{Column, ColumnType};

/// A short number that compares with every value of a whole or decimal column as `number` does.
pub fn stand_in(number: &BigDecimal, column: &Column) -> BigDecimal {
    let sizes = column.declared.split(['(', ',', ')']).filter_map(|size| size.trim().parse::<i64>().ok());
    let (digits, scale) = match (column.kind, &sizes.collect::<Vec<_>>()[..]) {
        (ColumnType::Decimal | ColumnType::Integer, &[digits, scale]) => (digits, scale),
        (ColumnType::Decimal, _) => return number.clone(),
        _ => (20, 0),
    };
    let beyond = BigDecimal::new(1.into(), scale - digits);
    let number = number.clone().clamp(-beyond.clone(), beyond);
    let below = number.with_scale_round(scale, RoundingMode::Floor);
    if below == number { number } else { below + BigDecimal::new(5.into(), scale + 1) }
}

pub fn fits_single_precision(number: &BigDecimal) -> bool {
    number.is_zero() || number.to_f32().is_some_and(f32::is_normal)
}

/// `single` names the engine's float of 32 bits, whose own text has too few digits. Such a value becomes the double
/// with the fewest digits that stand for it. `log` names the logarithm to base 10.
pub fn widened(dialect: &dyn Dialect, value: &str, column: &Column, single: &str, log: &str) -> String {
    if !column.declared.starts_with(single) {
        return value.into();
    }
    let (wide, short) =
        (format!("CAST({value} AS double precision)"), format!("CAST({} AS double precision)", dialect.as_text(value)));
    let [seven, eight, nine] = [6, 7, 8]
        .map(|more| format!("round({wide}, {})", dialect.small_whole(&format!("{more} - floor({log}(abs({wide})))"))));
    format!(
        "CASE WHEN {value} <> {value} OR abs({value}) >= 1e7 THEN {wide} WHEN CAST({short} AS {single}) = {value} THEN {short} \
         WHEN CAST({seven} AS {single}) = {value} THEN {seven} WHEN CAST({eight} AS {single}) = {value} THEN {eight} ELSE {nine} END"
    )
}

fn decimal(text: &str) -> String {
    format!("CAST({text} AS decimal(38, 18))")
}

/// [`Dialect::float_text`] for an engine whose own text of a float has too few digits or too many.
pub fn fewest_decimals(dialect: &dyn Dialect, value: &str) -> String {
    let at = |scale| format!("CAST({value} AS decimal(38, {scale}))");
    let exact = join([2, 6, 10, 14], " ", |scale| {
        format!("WHEN CAST({} AS double precision) = {value} THEN {}", at(scale), dialect.as_text(&at(scale)))
    });
    format!(
        "CASE WHEN NOT (abs({value}) BETWEEN 1e-18 AND 9e19) THEN {} {exact} ELSE {} END",
        dialect.as_text(value),
        dialect.as_text(&at(18))
    )
}

/// A double that is compared with an exact number, which the engine would otherwise round to a float. One
/// that is too small or too large keeps its order.
pub fn float_key(dialect: &dyn Dialect, value: &str, against: &Column) -> String {
    let [whole, usual] = [dialect.as_text(&dialect.whole(value)), dialect.float_text(value)].map(|text| decimal(&text));
    let signed = |size: &str| {
        format!(
            "CASE WHEN {value} < 0 THEN {} ELSE {} END",
            decimal(&format!("'-{size}'")),
            decimal(&format!("'{size}'"))
        )
    };
    let [tiny, huge] = ["0.000000000000000001", "99000000000000000000"].map(signed);
    match against.kind {
        ColumnType::Integer | ColumnType::Decimal => format!(
            "CASE WHEN abs({value}) < 9e18 AND {value} = floor({value}) THEN {whole} WHEN abs({value}) < 1e-18 THEN {tiny} \
             WHEN abs({value}) < 9e19 THEN {usual} WHEN abs({value}) >= 9e19 THEN {huge} END"
        ),
        _ => value.into(),
    }
}

/// As text. A sum of floats depends on the order of the rows, so where they fit, the decimals that they show are added.
fn float_sum(dialect: &dyn Dialect, value: &str, over: &dyn Fn(&str, &str) -> String) -> String {
    let exact = over("sum", &format!("CASE WHEN abs({value}) < 1e15 THEN {} END", decimal(&dialect.float_text(value))));
    format!(
        "CASE WHEN {} BETWEEN 1e-6 AND 9e14 THEN {} ELSE {} END",
        over("sum", &format!("abs({value})")),
        dialect.as_text(&exact),
        dialect.float_text(&over("sum", value))
    )
}

/// [`Dialect::sum`] for such an engine.
pub fn sum(dialect: &dyn Dialect, value: &str, column: &Column, over: &dyn Fn(&str, &str) -> String) -> String {
    match column.kind {
        ColumnType::Float => float_sum(dialect, &dialect.printable(value, column), over),
        ColumnType::Integer | ColumnType::Untyped => over("sum", &format!("CAST({value} AS decimal(38, 0))")),
        _ => over("sum", value),
    }
}

/// The shortest text of a float that an engine has written with all of its digits.
pub fn shortest<F: std::str::FromStr + ToString>(text: String) -> String {
    text.parse::<F>().map_or(text, |float| float.to_string())
}

/// How far `value` is from `expression`. A whole number could overflow, and `single` names the float of 32 bits.
pub fn distance(value: &str, column: &Column, expression: &str, single: &str) -> String {
    match column.kind {
        ColumnType::Integer => format!("abs(CAST({value} AS decimal(20, 0)) - {expression})"),
        _ if column.declared.starts_with(single) => format!("abs({value} - CAST({expression} AS {single}))"),
        _ => format!("abs({value} - {expression})"),
    }
}
