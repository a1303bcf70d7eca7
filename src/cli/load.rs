//! `assay load`.

use std::path::PathBuf;

use chrono::Utc;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::cluster::{self, Cluster};
use super::running::{self, exit_for, progress_bar};
use super::{Error, Exit, manifests, print, targets, until_signalled};
use crate::api::{Kind, LoadSummary, LoadTotals, TableValidations, Warehouse};
use crate::formats::Format;
use crate::formats::notation::{DateOrder, DecimalMark, Notation};
use crate::rules::TableName;
use crate::scan::load::{LoadError, Source};
use crate::suite::{Checks, Config, Finding, Report, WarehouseConfig};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// Manifests; with none, they are read from the cluster, and the load is reported there
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The TableValidations of the table to append to
    #[arg(long, value_name = "NAME")]
    into: String,
    /// Load a CSV, JSON Lines or Parquet file
    #[arg(long, group = "source")]
    file: Option<PathBuf>,
    /// Load a staging table of the same Warehouse, which is left as it is
    #[arg(long, group = "source", value_name = "TABLE")]
    from_table: Option<TableName>,
    /// Move those rows of <table>_failed_rows whose parents have arrived
    #[arg(long, group = "source")]
    retry_failed: bool,
    /// The file's format, if its name does not tell
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// How to read 01/02/2027
    #[arg(long, value_enum)]
    date_order: Option<DateOrder>,
    /// How to read 1.234 and 1,234
    #[arg(long, value_enum)]
    decimal_mark: Option<DecimalMark>,
    #[command(flatten)]
    running: running::Args,
    #[command(flatten)]
    cluster: cluster::Args,
}

struct Destination {
    config: Config,
    warehouse: WarehouseConfig,
    url: SecretString,
    /// Where the manifests came from, if not from files.
    origin: Option<(Cluster, TableValidations)>,
}

pub fn run(args: Args) -> Result<Exit, Error> {
    // Before signals are caught, since reading standard input cannot be interrupted.
    let (source, given) = (source(&args)?, (!args.paths.is_empty()).then(|| in_files(&args)).transpose()?);
    until_signalled(async |stop| {
        let destination = match given {
            Some(destination) => destination,
            None => stop.run_until_cancelled(in_cluster(&args)).await.ok_or_else(Error::stopped)??,
        };
        load(&args, &source, destination, stop).await
    })?
}

async fn load(args: &Args, source: &Source, destination: Destination, stop: CancellationToken) -> Result<Exit, Error> {
    let Destination { config, warehouse, url, origin } = destination;
    if !warehouse.writable {
        return Err(Error::Usage(format!("a load needs `access: ReadWrite` on the Warehouse \"{}\"", warehouse.name)));
    }
    let scanner = running::scanner(&warehouse, &url, args.running.now(), 0, true, &stop)?;
    let (suite, progress) = (config.load_suite(), progress_bar(0, "{spinner} {human_pos} rows read, {elapsed}"));
    let loaded = scanner.load(&suite, source, &|rows| progress.set_position(rows.unsigned_abs())).await;
    scanner.pool.close().await;
    progress.finish_and_clear();

    let failed = |totals, cause: String| (totals, Report::of_error(&suite, &cause, None).findings, Some(cause));
    let (totals, findings, error) = match loaded {
        Ok((totals, findings)) => (totals, findings, None),
        Err(LoadError::Unfit(cause)) => return Err(Error::Usage(cause)),
        Err(LoadError::Failed(cause)) => failed(LoadTotals::default(), cause),
        Err(LoadError::Partial(totals, cause)) => failed(totals, cause),
    };
    // From here on a failure leaves the exit code alone: a pipeline that tried again would load the rows twice.
    if let Err(error) = args.running.output.render(&findings, Some(totals)).and_then(print) {
        tracing::warn!("the load's report could not be printed ({totals}): {error}");
    }
    if let Some((cluster, object)) = origin {
        report(&cluster, &object, totals, &findings, error.clone()).await;
    }
    match error {
        Some(cause) => Err(Error::Fatal(format!("the load failed: {cause}"))),
        None => Ok(exit_for(&findings)),
    }
}

fn source(args: &Args) -> Result<Source, Error> {
    let Some(path) = args.file.clone() else {
        return Ok(args.from_table.clone().map_or(Source::FailedRows, Source::Table));
    };
    let format = args.format.or_else(|| Format::of_file(&path));
    let format =
        format.ok_or_else(|| Error::Usage(format!("the name {} tells no format; give --format", path.display())))?;
    Ok(Source::File {
        path,
        format,
        notation: Notation { date_order: args.date_order, decimal_mark: args.decimal_mark, ..Notation::default() },
    })
}

fn in_files(args: &Args) -> Result<Destination, Error> {
    let manifests = manifests::read(&args.paths)?;
    let is_in_scope =
        |namespace: &Option<String>| namespace.iter().zip(&args.cluster.namespace).all(|(own, wanted)| own == wanted);
    let wanted = manifests.configs.iter().filter(|it| {
        it.object.kind == Kind::TableValidations && it.object.name == args.into && is_in_scope(&it.namespace)
    });
    let (config, count) = (wanted.clone().next(), wanted.count());
    let Some(config) = config.filter(|_| count == 1) else {
        let hint = if count == 0 { "" } else { "; pick one with --namespace" };
        return Err(Error::Usage(format!("the manifests have {count} TableValidations named \"{}\"{hint}", args.into)));
    };
    let (warehouse, url) = targets::warehouse_of(config, &manifests, &args.running.url)?;
    Ok(Destination { config: config.object.clone(), warehouse, url, origin: None })
}

async fn in_cluster(args: &Args) -> Result<Destination, Error> {
    let cluster = Cluster::connect(&args.cluster).await?;
    let invalid = |kind: &str, cause: &dyn std::error::Error| Error::Usage(format!("the {kind} is not valid: {cause}"));
    let object: TableValidations = cluster.get(&args.into).await?;
    let config = object.spec.config(&args.into, None).map_err(|cause| invalid("TableValidations", &cause))?;
    let spec = cluster.get::<Warehouse>(&config.warehouse).await?.spec;
    let warehouse = WarehouseConfig::new(&config.warehouse, &spec).map_err(|cause| invalid("Warehouse", &cause))?;
    let url = match targets::given_url(&args.running.url, &warehouse.name)? {
        Some(url) => url,
        None => cluster.url_of(&warehouse).await?,
    };
    Ok(Destination { config, warehouse, url, origin: Some((cluster, object)) })
}

async fn report(
    cluster: &Cluster,
    object: &TableValidations,
    totals: LoadTotals,
    findings: &[Finding],
    error: Option<String>,
) {
    let results = findings.iter().map(|finding| finding.result.clone()).collect();
    let load = LoadSummary {
        id: Uuid::new_v4().simple().to_string()[..12].into(),
        finished_at: Utc::now(),
        totals,
        error,
        results,
    };
    if let Err(error) = cluster.report_load(object, &load).await {
        tracing::warn!("the load could not be reported to the cluster: {error}");
    }
}
