//! `assay check`.

use std::path::{Path, PathBuf};
use std::pin::pin;

use futures::StreamExt;
use futures::future::OptionFuture;

use super::running::{self, exit_for, progress_bar};
use super::targets::{self, Target};
use super::{Error, Exit, manifests, print, printable, until_signalled};
use crate::api::MAX_SAMPLE_ROWS;
use crate::scan::Scanner;
use crate::store::{Store, WarehouseRef};
use crate::suite::{Finding, Suite};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 nothing failed at severity error; 1 something did; 2 bad usage or a bad \
                        manifest, and nothing ran; 3 a check could not be evaluated.")]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    running: running::Args,
    /// Show up to N failing rows of each failed check
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_SAMPLE_ROWS)))]
    samples: u32,
    /// Flag orphans in place, as a Job would, if the Warehouse is ReadWrite
    #[arg(long, conflicts_with = "dry_run")]
    flag_rows: bool,
    /// Keep the history that `measure` compares with in this SQLite file
    #[arg(long, value_name = "PATH")]
    store: Option<PathBuf>,
    /// Print the SQL that a run would send, and evaluate nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<Exit, Error> {
    let targets = targets::resolve(&manifests::read(&args.paths)?, &args.running.url)?;
    until_signalled(async |stop| {
        let (now, mut scans) = (args.running.now(), Vec::new());
        let store =
            OptionFuture::from(args.store.as_deref().filter(|_| !args.dry_run).map(open_store)).await.transpose()?;
        for Target { at, warehouse, url, mut suites } in targets {
            for (store, suite) in store.iter().cycle().zip(&mut suites) {
                store
                    .recall(&at, suite, now, warehouse.zone)
                    .await
                    .map_err(|cause| Error::fatal("read the history", &cause))?;
            }
            scans.push(Scan {
                scanner: running::scanner(&warehouse, &url, now, args.samples, args.flag_rows, &stop)?,
                at,
                suites,
            });
        }
        if args.dry_run {
            return rehearse(&scans).await;
        }
        let reports = evaluate(&scans).await;
        let findings = reports.iter().flat_map(|(_, _, findings)| findings);
        let findings: Vec<_> =
            findings.map(|finding| Finding { reading: None, sql: None, ..finding.clone() }).collect();
        print(args.running.output.render(&findings, None)?)?;
        if let Some(store) = store {
            for (Scan { at, scanner, .. }, suite, findings) in &reports {
                store
                    .observe(at, suite, findings, now, scanner.setting.zone)
                    .await
                    .map_err(|cause| Error::fatal("keep the history", &cause))?;
            }
            store.close().await;
        }
        Ok(exit_for(&findings))
    })?
}

struct Scan {
    at: WarehouseRef,
    scanner: Scanner,
    suites: Vec<Suite>,
}

async fn open_store(path: &Path) -> Result<Store, Error> {
    let opened = Store::open(&super::backup::url_of(path)).await;
    opened.map_err(|cause| Error::Usage(format!("--store {}: {cause}", path.display())))
}

async fn evaluate(scans: &[Scan]) -> Vec<(&Scan, &Suite, Vec<Finding>)> {
    let tables = scans.iter().map(|scan| scan.suites.len() as u64).sum();
    let progress = progress_bar(tables, "{spinner} {pos}/{len} tables {bar:24} {elapsed}");
    let warehouses = scans.iter().map(async |scan| {
        let mut reports: Vec<_> =
            pin!(scan.scanner.run(&scan.suites).await).inspect(|_| progress.inc(1)).collect().await;
        scan.scanner.pool.close().await;
        reports.sort_by_key(|(index, _)| *index);
        reports.into_iter().map(move |(index, report)| (scan, &scan.suites[index], report.findings))
    });
    let reports = futures::future::join_all(warehouses).await;
    progress.finish_and_clear();
    reports.into_iter().flatten().collect()
}

async fn rehearse(scans: &[Scan]) -> Result<Exit, Error> {
    let mut errors = Vec::new();
    for Scan { scanner, suites, .. } in scans {
        let (tables, problems) = scanner.rehearse(suites).await;
        scanner.pool.close().await;
        for (table, statements) in tables {
            let statements: String = statements.iter().map(|sql| format!("{sql};\n\n")).collect();
            print(format!("-- {}\n{statements}", printable(&table.to_string())))?;
        }
        errors.extend(problems.into_iter().flat_map(|report| report.findings));
    }
    for Finding { result, .. } in &errors {
        print(format!("-- Error in {}/{}: {}\n", result.kind, result.name, printable(&result.message)))?;
    }
    Ok(exit_for(&errors))
}
