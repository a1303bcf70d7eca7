//! One schema for Parquet files that were written at different times, or by different programs.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use datafusion::error::Result;
use object_store::ObjectMeta;

use super::partitions::shown;
use super::tables::unfit;

/// `schemas` are those of `files`. A column that a file lacks is NULL there.
pub fn merge(schemas: &[SchemaRef], files: &[ObjectMeta]) -> Result<SchemaRef> {
    // By the name in lower case: its place, and the first and the latest file that have it.
    let (mut fields, mut known) = (Vec::<Field>::new(), HashMap::new());
    for (file, field) in
        schemas.iter().enumerate().flat_map(|(file, it)| it.fields().iter().map(move |field| (file, field)))
    {
        let name = field.name().to_lowercase();
        let Some((place, first, latest)) = known.get_mut(&name) else {
            known.insert(name, (fields.len(), file, file));
            fields.push(Field::new(field.name(), field.data_type().clone(), true));
            continue;
        };
        if std::mem::replace(latest, file) == file {
            return Err(unfit(format!("{} has two columns called \"{name}\"", shown(files, file))));
        }
        let merged = &mut fields[*place];
        let Some(kind) = common(merged, field).filter(|_| merged.name() == field.name()) else {
            let [one, other] = [(*first, &*merged), (file, field)]
                .map(|(file, it)| format!("{} has \"{}\" of type {}", shown(files, file), it.name(), it.data_type()));
            return Err(unfit(format!("{one}, but {other}")));
        };
        merged.set_data_type(kind);
    }
    Ok(Arc::new(Schema::new(fields)))
}

fn common(one: &Field, other: &Field) -> Option<DataType> {
    let [mut merged, other] = [one, other].map(|it| Field::new("", it.data_type().clone(), true));
    // This joins NULL with any type, and the members of structures.
    if merged.try_merge(&other).is_ok() {
        return Some(merged.data_type().clone());
    }
    Some(widest(one.data_type())).filter(|kind| *kind == widest(other.data_type()))
}

/// The type in which rules see a value, whichever way it is stored.
pub fn widest(kind: &DataType) -> DataType {
    match kind {
        DataType::Dictionary(_, inner) => widest(inner),
        DataType::Float16 => DataType::Float32,
        DataType::UInt64 => DataType::Decimal128(20, 0),
        DataType::Decimal32(digits, scale) | DataType::Decimal64(digits, scale) => {
            DataType::Decimal128(*digits, *scale)
        }
        DataType::Date64 => DataType::Date32,
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.as_ref().map(|_| "UTC".into())),
        whole if whole.is_integer() => DataType::Int64,
        text if text.is_string() => DataType::Utf8View,
        other => other.clone(),
    }
}
