//! Makes unlike types meet as they do on PostgreSQL.
//!
//! DataFusion would round a float that meets a decimal to 15 places, start a date at midnight in UTC, and count in
//! nanoseconds, which end in the year 2262.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType as Micros;
use chrono::DateTime;
use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType::{self, Timestamp};
use datafusion::arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, LogicalPlan, TryCast, Volatility, create_udf,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::prelude::{cast, try_cast};

use crate::rules::instant_of;

pub fn coerce(plan: LogicalPlan, options: &ConfigOptions, zone: Tz) -> Result<LogicalPlan> {
    let plan = TypeCoercion::new().analyze(rewrite(plan, meet)?, options)?;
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

/// Converts an operand before DataFusion finds the type in which it meets the others.
fn meet(node: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let (mut has_float, mut has_instant) = (false, false);
    node.apply_children(|operand| {
        let kind = operand.get_type(schema).unwrap_or(DataType::Null);
        has_float |= kind.is_floating();
        has_instant |= matches!(kind, Timestamp(_, Some(_)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !has_float && !has_instant {
        return Ok(Transformed::no(node));
    }
    node.map_children(|operand| {
        Ok(match operand.get_type(schema) {
            // Through its text, a decimal becomes the nearest float.
            Ok(kind) if has_float && kind.is_decimal() => {
                Transformed::yes(cast(cast(operand, DataType::Utf8), DataType::Float64))
            }
            Ok(DataType::Date32) if has_instant => Transformed::yes(cast(operand, Timestamp(Microsecond, None))),
            _ => Transformed::no(operand),
        })
    })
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
    let is_on_the_wall = matches!(value.get_type(schema)?, DataType::Date32 | Timestamp(_, None));
    let wanted = Timestamp(if unit == Nanosecond { Microsecond } else { unit }, wanted_zone.clone());
    Ok(match wanted_zone {
        Some(_) if is_on_the_wall => Transformed::yes(cast(instant(value.clone(), zone), wanted)),
        _ if unit == Nanosecond => Transformed::yes(convert(value.clone(), wanted)),
        _ => Transformed::no(node),
    })
}

fn instant(wall: Expr, zone: Tz) -> Expr {
    let convert = move |arguments: &[ColumnarValue]| {
        let instants =
            ColumnarValue::values_to_arrays(arguments)?[0].as_primitive::<Micros>().unary::<_, Micros>(|micros| {
                DateTime::from_timestamp_micros(micros)
                    .map_or(micros, |wall| instant_of(wall.naive_utc(), zone).timestamp_micros())
            });
        Ok(ColumnarValue::Array(Arc::new(instants.with_timezone(zone.name()))))
    };
    let (from, to) = (Timestamp(Microsecond, None), Timestamp(Microsecond, Some(zone.name().into())));
    create_udf("instant", vec![from.clone()], to, Volatility::Immutable, Arc::new(convert)).call(vec![cast(wall, from)])
}
