//! Folders such as `day=2027-01-01`, which give their files a further column.

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::prelude::{ident, lit, try_cast, when};
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::plan::join;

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

/// The column in the type that all of its values have. As in CSV, 007 and +49 are codes.
pub fn typed(name: &str, values: &[&str], is_text: bool) -> Result<Expr> {
    let all = |test: fn(&str) -> bool| !is_text && values.iter().all(|value| *value == NO_PARTITION || test(value));
    let value = ident(name);
    Ok(match () {
        () if all(|value| value.parse::<i64>().is_ok_and(|number| number.to_string() == value)) => {
            try_cast(value, DataType::Int64)
        }
        () if all(|value| value.parse::<chrono::NaiveDate>().is_ok()) => try_cast(value, DataType::Date32),
        () => when(value.clone().not_eq(lit(NO_PARTITION)), value).end()?,
    })
}
