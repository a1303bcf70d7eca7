//! Folders such as `day=2027-01-01`, which give their files a further column.

use std::collections::BTreeSet;

use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::prelude::{ident, lit, try_cast, when};
use object_store::ObjectMeta;
use object_store::path::Path;

use super::inference::Guesses;
use super::rows::Cell;
use crate::formats::notation::Notation;
use crate::plan::join;
use crate::warehouse::address::decoded;

/// How Hive and Spark name the folder of NULL.
pub const NO_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name and the value of each.
pub fn partitions(file: &Path) -> impl Iterator<Item = (&str, &str)> {
    file.as_ref()
        .rsplit_once('/')
        .into_iter()
        .flat_map(|(folders, _)| folders.split('/').skip(1))
        .filter_map(|part| part.split_once('='))
}

/// One of a table's files, for a message. That holds no row's value, so it has the file's number instead.
pub fn shown(files: &[ObjectMeta], index: usize) -> String {
    let file = &files[index].location;
    if partitions(file).next().is_none() {
        return file.to_string();
    }
    let hidden = |part: &str| part.split_once('=').map_or(part.to_owned(), |(name, _)| format!("{name}=*"));
    format!("{} (file {} in the order of names)", join(file.as_ref().split('/'), "/", hidden), index + 1)
}

/// The column in the type that it would have in CSV, if all of its values are in the standard notation. Else it is text.
pub fn typed(name: &str, values: BTreeSet<&str>, is_text: bool) -> Result<Expr> {
    let values = Vec::from_iter(values.into_iter().filter(|value| *value != NO_PARTITION).map(decoded));
    match type_of(&values).filter(|_| !is_text) {
        Some(kind) => Ok(try_cast(ident(name), kind)),
        None => when(ident(name).not_eq(lit(NO_PARTITION)), ident(name)).end(),
    }
}

fn type_of(values: &[String]) -> Option<DataType> {
    let mut guesses = Guesses::new(Notation::default(), Tz::UTC);
    values.iter().for_each(|value| guesses.see(Cell::Bare(value, false), String::new));
    let mut way = guesses.settle().ok()??;
    // A cast alone would not give these their zone, or make their zeros alike.
    let kind = way
        .data_type()
        .filter(|kind| !matches!(kind, DataType::Timestamp(_, Some(_)) | DataType::Float64 | DataType::Null))?;
    let cast = |value: &str| ScalarValue::try_from_string(value.into(), &kind).ok();
    let casts_as_it_reads = |value: &String| {
        cast(value).is_some_and(|own| way.read(Cell::Bare(value, false)).and_then(|read| cast(&read)) == Some(own))
    };
    values.iter().all(casts_as_it_reads).then_some(kind)
}
