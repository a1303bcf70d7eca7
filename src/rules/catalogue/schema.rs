//! Rules about the table's columns. They read no row.

use super::Asked;
use super::arguments::{Call, given_number};
use crate::api::FieldType;
use crate::rules::{ColumnType, Question, TimeKind, Verdict, counted, plain};

fn settled(passed: bool, observed: Option<usize>, message: String) -> Asked {
    Ok(Question::new(Vec::new(), move |_| Ok(Verdict::of_number(passed, observed.map(Into::into), message.clone()))))
}

pub fn field_count(call: &Call) -> Asked {
    let (found, wanted) = (call.context.table.own_columns().count(), given_number(&call.properties.value)?);
    settled(
        wanted == found as u64,
        Some(found),
        format!("the table has {}; it must have {}", counted(found, "column"), plain(&wanted)),
    )
}

pub fn expected(call: &Call) -> Asked {
    const SHOWN: usize = 10;
    let (table, types) = (call.context.table, call.properties.types.clone().unwrap_or_default());
    let (mut faults, mut named) = (Vec::new(), Vec::new());
    for name in call.rule.fields.iter().chain(types.keys().filter(|name| !call.rule.fields.contains(name))) {
        if !table.has_column(name) {
            faults.push(format!("{name} is missing"));
            continue;
        }
        let column = table.column(name)?;
        // A file's column with no value could be of any type.
        let wrong = types
            .get(name)
            .filter(|wanted| column.declared != "null" && field_type(column.meant_kind()) != Some(**wanted));
        faults.extend(wrong.map(|wanted| column.is_not(inferred_type(*wanted), &wanted.to_string()).0));
        named.push(column);
    }
    let others = table
        .own_columns()
        .filter(|column| call.properties.allow_other_fields == Some(false) && !named.contains(column));
    faults.extend(others.map(|column| format!("{} is not expected", column.name)));
    let message = match faults.len() {
        0 => "the columns are as expected".into(),
        1..=SHOWN => faults.join("; "),
        all => format!("{}; and {} more", faults[..SHOWN].join("; "), all - SHOWN),
    };
    settled(faults.is_empty(), None, message)
}

fn field_type(kind: ColumnType) -> Option<FieldType> {
    Some(match kind {
        ColumnType::Integer => FieldType::Integral,
        ColumnType::Decimal | ColumnType::Float => FieldType::Fractional,
        ColumnType::Boolean => FieldType::Boolean,
        ColumnType::Time(TimeKind::Date) => FieldType::Date,
        ColumnType::Time(_) => FieldType::Timestamp,
        ColumnType::Text => FieldType::String,
        ColumnType::Json | ColumnType::Enum | ColumnType::Untyped | ColumnType::Other => return None,
    })
}

/// What a column of a file would be, but for a stray value.
fn inferred_type(wanted: FieldType) -> ColumnType {
    let kinds = [
        ColumnType::Integer,
        ColumnType::Decimal,
        ColumnType::Time(TimeKind::Date),
        ColumnType::Time(TimeKind::Instant),
    ];
    kinds.into_iter().find(|kind| field_type(*kind) == Some(wanted)).unwrap_or(ColumnType::Text)
}
