//! Makes unlike types meet as they do on PostgreSQL.
//!
//! DataFusion would round a float that meets a decimal to 15 places, take dates and wall clocks for UTC's, add no hours to
//! a date, hold any number of hours to be less than a day, and count in nanoseconds, which end in the year 2262.

use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType::{
    self, Date32, Duration, FixedSizeBinary, Float32, Float64, Interval, Null, Timestamp, Utf8,
};
use datafusion::arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::{cast, lit, try_cast};

use super::clocks::{self, LENGTH, WALL};

/// Those whose arguments meet, or that take a time.
const FUNCTIONS: [&str; 9] =
    ["coalesce", "nvl", "nullif", "least", "greatest", "date_part", "date_trunc", "to_timestamp", "from_unixtime"];

pub fn coerce(plan: LogicalPlan, options: &ConfigOptions, zone: Tz) -> Result<LogicalPlan> {
    let plan = TypeCoercion::new().analyze(rewrite(plan, |node, schema| meet(node, schema, zone))?, options)?;
    rewrite(plan, |node, schema| times(node, schema, zone))
}

fn rewrite(plan: LogicalPlan, change: impl Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|step| {
        let (schema, names) = (merge_schema(&step.inputs()), NamePreserver::new(&step));
        let step = step.map_expressions(|whole| {
            let name = names.save(&whole);
            Ok(whole.transform_up(|node| change(node, &schema))?.update_data(|whole| name.restore(whole)))
        });
        step?.map_data(LogicalPlan::recompute_schema)
    });
    Ok(rewritten?.data)
}

/// Converts operands before DataFusion finds the type in which they meet.
fn meet(node: Expr, schema: &DFSchema, zone: Tz) -> Result<Transformed<Expr>> {
    let (is_operator, compares, function) = match &node {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => (true, is_a_comparison(*op), ""),
        Expr::Between(_) => (true, true, ""),
        Expr::InList(_) => (false, true, ""),
        Expr::Case(_) => (false, false, ""),
        Expr::ScalarFunction(call) if FUNCTIONS.contains(&call.name()) => {
            (false, ["least", "greatest"].contains(&call.name()), call.name())
        }
        _ => return Ok(Transformed::no(node)),
    };
    let mut kinds = Vec::new();
    node.apply_children(|operand| {
        kinds.push(operand.get_type(schema).unwrap_or(Null));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let has = |test: fn(&DataType) -> bool| kinds.iter().any(test);
    let (has_float, has_double) = (has(DataType::is_floating), kinds.contains(&Float64));
    let (has_instant, has_uuid) = (has(|it| matches!(it, Timestamp(_, Some(_)))), kinds.contains(&FixedSizeBinary(16)));
    let has_span = has(|it| matches!(it, Interval(_) | Duration(_)));
    if let (Expr::ScalarFunction(call), "to_timestamp" | "from_unixtime", [kind]) = (&node, function, &kinds[..])
        && kind.is_numeric()
    {
        return Ok(Transformed::yes(clocks::from_epoch(call.args[0].clone(), zone)));
    }
    let (takes_a_time, mut kinds) = (function.starts_with("date_"), kinds.into_iter());
    node.map_children(|operand| {
        Ok(Transformed::yes(match kinds.next().unwrap_or(Null) {
            // Through its text, a decimal becomes the nearest float. Only an operator widens a `real`.
            kind if has_float && kind.is_decimal() => {
                cast(cast(operand, Utf8), if is_operator || has_double { Float64 } else { Float32 })
            }
            Date32 | Timestamp(_, None) if has_instant => clocks::instant(operand, zone),
            Date32 if has_span => cast(operand, WALL),
            Null if takes_a_time => cast(operand, WALL),
            Interval(_) | Utf8 if has_span && compares => clocks::length(operand),
            Duration(_) if compares => cast(operand, LENGTH),
            Utf8 if has_uuid && let Some(uuid) = uuid_in(&operand) => {
                lit(ScalarValue::FixedSizeBinary(16, Some(uuid.into())))
            }
            _ => return Ok(Transformed::no(operand)),
        }))
    })
}

fn is_a_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

fn uuid_in(literal: &Expr) -> Option<uuid::Uuid> {
    literal.as_literal()?.try_as_str()??.parse().ok()
}

/// Corrects what gives a timestamp.
fn times(node: Expr, schema: &DFSchema, zone: Tz) -> Result<Transformed<Expr>> {
    let (value, wanted, convert): (_, _, fn(_, _) -> _) = match &node {
        Expr::Cast(Cast { expr, field }) => (&**expr, field.data_type().clone(), cast),
        Expr::TryCast(TryCast { expr, field }) => (&**expr, field.data_type().clone(), try_cast),
        Expr::ScalarFunction(_) => (&node, node.get_type(schema)?, cast),
        _ => return Ok(Transformed::no(node)),
    };
    let Timestamp(unit, wanted_zone) = wanted else { return Ok(Transformed::no(node)) };
    let value = match (value.get_type(schema)?, &wanted_zone) {
        (Date32 | Timestamp(_, None), Some(name)) if let Ok(zone) = name.parse() => {
            clocks::instant(value.clone(), zone)
        }
        (Timestamp(_, Some(_)), None) => clocks::wall(value.clone(), zone),
        _ if unit == Nanosecond => value.clone(),
        _ => return Ok(Transformed::no(node)),
    };
    Ok(Transformed::yes(convert(value, Timestamp(if unit == Nanosecond { Microsecond } else { unit }, wanted_zone))))
}
