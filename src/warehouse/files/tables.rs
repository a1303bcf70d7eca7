//! Makes one table of files, with the few types that rules know.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::catalog::TableProvider;
use datafusion::config::TableParquetOptions;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::datasource::provider_as_source;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, cast, ident, isnan, iszero, lit, when};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::conversion::{self, Converted};
use super::folder::Folder;
use super::partitions::{self, partitions, shown};
use super::schemas;
use crate::formats::{FileError, Format};
use crate::rules::Misfits;

/// Under this name, DataFusion knows the Warehouse's folder.
pub const ROOT: &str = "folder://warehouse/";
const MAX_FILES: usize = 100_000;
const FOOTERS_AT_ONCE: usize = 32;

#[derive(Debug)]
pub struct Opened {
    pub table: Arc<dyn TableProvider>,
    converted: Option<Converted>,
}

impl Opened {
    /// Of each: its name, its type and its misfits.
    pub fn columns(&self) -> Vec<[String; 5]> {
        let column = |field: &Arc<Field>| {
            let misfits = self.converted.as_ref().and_then(|converted| converted.misfits.get(field.name()));
            let Misfits { number, time, order } = misfits.cloned().unwrap_or_default();
            [field.name().clone(), declared(field.data_type()), number, time, order]
        };
        self.table.schema().fields().iter().map(column).collect()
    }
}

pub fn unfit(cause: String) -> DataFusionError {
    DataFusionError::External(Box::new(FileError::Unfit(cause)))
}

/// Their folders also hold the files of deleted rows. `entry` is a file or a folder somewhere in `table`.
pub fn refuse_table_formats(entry: &Path, table: &str) -> Result<()> {
    let is_a_log = |part: &str| ["_delta_log", ".hoodie"].contains(&part) || part.ends_with(".metadata.json");
    match entry.as_ref().split('/').any(is_a_log) {
        true => Err(unfit(format!("{table} is a Delta, Hudi or Iceberg table; check it through Trino"))),
        false => Ok(()),
    }
}

/// Writers leave their notes and unfinished work under names that start with `_` or a dot.
pub async fn of_folder(folder: &Folder, path: &Path) -> Result<Opened> {
    let (mut listing, mut files) = (folder.location.store.list(Some(path)), Vec::new());
    while let Some(file) = listing.try_next().await? {
        let parts = Vec::from_iter(file.location.as_ref().split('/').skip(1));
        refuse_table_formats(&file.location, path.as_ref())?;
        if file.size > 0 && !parts.iter().any(|part| part.starts_with(['_', '.']) && !part.contains('=')) {
            files.push(file);
        }
        if files.len() > MAX_FILES {
            return Err(unfit(format!("{path} has more than {MAX_FILES} files")));
        }
    }
    files.sort_by(|a, b| a.location.cmp(&b.location));
    of_files(folder, path, files).await
}

pub async fn of_files(folder: &Folder, path: &Path, files: Vec<ObjectMeta>) -> Result<Opened> {
    let format_of = |file: &ObjectMeta| Format::of_file(file.location.as_ref().as_ref());
    let first = files.first().ok_or_else(|| unfit(format!("{path} has no files")))?;
    let format = format_of(first)
        .ok_or_else(|| unfit(format!("{} is not named as CSV, JSON Lines or Parquet", shown(&files, 0))))?;
    if let Some(other) = files.iter().position(|file| format_of(file) != Some(format)) {
        return Err(unfit(format!("{} and {} are not of one format", shown(&files, 0), shown(&files, other))));
    }
    let is_partitioned = files.iter().any(|file| partitions(&file.location).next().is_some());
    if format == Format::Parquet {
        let table = parquet(folder, ROOT, folder.location.store.clone(), path, &files, is_partitioned).await?;
        return Ok(Opened { table, converted: None });
    }
    let converted = conversion::to_parquet(folder, format, files).await?;
    let store = Arc::new(LocalFileSystem::new());
    let file =
        store.head(&Path::from_filesystem_path(converted.file.path()).map_err(object_store::Error::from)?).await?;
    let table = parquet(folder, "file:///", store, path, &[file], false).await?;
    Ok(Opened { table, converted: Some(converted) })
}

async fn parquet(
    folder: &Folder,
    root: &str,
    store: Arc<dyn ObjectStore>,
    path: &Path,
    files: &[ObjectMeta],
    is_partitioned: bool,
) -> Result<Arc<dyn TableProvider>> {
    let mut settings = TableParquetOptions::default();
    settings.global.clone_from(&folder.state.config_options().execution.parquet);
    let format = Arc::new(ParquetFormat::new().with_options(settings));
    let schema_of = async |index: usize| {
        let schema = format.infer_schema(&folder.state, &store, &files[index..=index]).await;
        schema.map_err(|cause| match cause.find_root() {
            DataFusionError::ObjectStore(_) => cause,
            root => unfit(format!("{} cannot be read as Parquet: {root}", shown(files, index))),
        })
    };
    let schemas: Vec<_> = stream::iter(0..files.len()).map(schema_of).buffered(FOOTERS_AT_ONCE).try_collect().await?;
    let schema = schemas::merge(&schemas, files)?;
    let url = |path: &Path, end: &str| {
        let escaped = path
            .as_ref()
            .split('/')
            .map(|part| percent_encoding::utf8_percent_encode(part, percent_encoding::NON_ALPHANUMERIC).to_string());
        let url = format!("{root}{}{end}", Vec::from_iter(escaped).join("/"))
            .parse()
            .map_err(|cause| unfit(format!("{path}: {cause}")))?;
        ListingTableUrl::try_new(url, None)
    };
    let mut options = ListingOptions::new(format).with_file_extension("");
    let urls = match is_partitioned {
        false => files.iter().map(|file| url(&file.location, "")).collect::<Result<_>>()?,
        true => {
            let keys = |file: &ObjectMeta| Vec::from_iter(partitions(&file.location).map(|(key, _)| key.to_owned()));
            let depth = |file: &ObjectMeta| file.location.parts().count() - 2;
            // DataFusion would pass over such a file in silence.
            let is_odd = |file: &ObjectMeta| {
                keys(file) != keys(&files[0])
                    || depth(file) != keys(file).len()
                    || !file.location.as_ref().ends_with(".parquet")
            };
            if let Some(odd) = files.iter().position(is_odd) {
                return Err(unfit(format!(
                    "{} is not partitioned as the other files of {path} are",
                    shown(files, odd)
                )));
            }
            if let Some(key) = keys(&files[0]).iter().find(|key| schema.index_of(key).is_ok()) {
                return Err(unfit(format!("{path} has the column {key} both in its files and in its folders' names")));
            }
            let columns = keys(&files[0]).into_iter().map(|key| (key, DataType::Utf8)).collect();
            options = options.with_file_extension(".parquet").with_table_partition_cols(columns);
            vec![url(path, "/")?]
        }
    };
    let table = ListingTable::try_new(
        ListingTableConfig::new_with_multi_paths(urls).with_listing_options(options).with_schema(schema),
    )?;

    let (mut names, mut columns) = (HashSet::new(), Vec::new());
    for field in table.schema().fields() {
        let name = field.name().to_lowercase();
        if !names.insert(name.clone()) {
            return Err(unfit(format!("{} has two columns called \"{name}\"", shown(files, 0))));
        }
        let values = files
            .iter()
            .flat_map(|file| partitions(&file.location))
            .filter(|(key, _)| is_partitioned && key == field.name());
        let value = match BTreeSet::from_iter(values.map(|(_, value)| value)) {
            values if values.is_empty() => normalized(field, folder.zone.name())?,
            values => partitions::typed(field.name(), values, folder.location.text.contains(&name))?,
        };
        columns.push(value.alias(name));
    }
    let plan =
        LogicalPlanBuilder::scan("files", provider_as_source(Arc::new(table)), None)?.project(columns)?.build()?;
    Ok(DataFrame::new(folder.state.clone(), plan).into_view())
}

/// Narrow whole numbers would wrap around in users' arithmetic. Arrow tells -0 from 0, and one NaN from another.
fn normalized(field: &Field, zone: &str) -> Result<Expr> {
    let (value, kind) = (ident(field.name()), field.data_type());
    let wanted = match schemas::widest(kind) {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(unit, Some(zone.into())),
        other => other,
    };
    let value = if wanted == *kind { value } else { cast(value, wanted.clone()) };
    if !wanted.is_floating() {
        return Ok(value);
    }
    let [zero, nan] = [0.0, f64::NAN].map(|number| cast(lit(number), wanted.clone()));
    when(iszero(value.clone()), zero).when(isnan(value.clone()), nan).otherwise(value)
}

fn declared(kind: &DataType) -> String {
    match kind {
        DataType::Int64 => "bigint".into(),
        DataType::Decimal128(digits, scale) | DataType::Decimal256(digits, scale) => {
            format!("decimal({digits},{scale})")
        }
        DataType::Float32 => "real".into(),
        DataType::Float64 => "double".into(),
        DataType::Date32 => "date".into(),
        DataType::Timestamp(_, zone) => format!("timestamp{}", if zone.is_some() { "tz" } else { "" }),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text".into(),
        // Writers keep little else so.
        DataType::FixedSizeBinary(16) => "uuid".into(),
        bytes if bytes.is_binary() => "bytes".into(),
        other => other.to_string().to_lowercase(),
    }
}
