//! The `assay` command: one file per subcommand.

mod anomalies;
mod backup;
mod check;
mod cluster;
mod crds;
mod dashboard;
mod drafts;
mod import;
mod init;
mod job;
mod link;
mod load;
mod manifests;
mod operator;
mod output;
mod run;
mod running;
mod selection;
mod status;
mod targets;
mod validate;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

/// Data quality checks, declared as Kubernetes manifests.
#[derive(Parser)]
#[command(name = "assay", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Evaluate manifests now, with no cluster
    Check(check::Args),
    /// Refuse offline what a cluster would refuse, with the file and line
    Validate(validate::Args),
    /// Append rows to a table, checking their foreign keys on the way in
    Load(Box<load::Args>),
    /// Profile tables, and write a first set of manifests
    Init(init::Args),
    /// Turn other tools' checks into manifests
    Import(import::Args),
    /// Show the verdicts of a cluster's checks
    Status(status::Args),
    /// Ask a cluster for a run, and perhaps wait for it
    Run(run::Args),
    /// List and triage what a cluster's checks have found
    Anomalies(anomalies::Args),
    /// Open the cluster's dashboard, with your kubeconfig
    Dashboard(dashboard::Args),
    /// Copy the history out of a live store
    Backup(backup::BackupArgs),
    /// Copy a backup into a store, on either engine
    Restore(backup::RestoreArgs),
    /// Print the reference of the rules
    Rules,
    /// Print the CustomResourceDefinitions
    Crds(crds::Args),
    /// Print shell completions
    Completions {
        /// The shell to complete for
        shell: clap_complete::Shell,
    },
    /// Run the operator, as the chart's Deployment does
    Operator(operator::Args),
    /// Check the tables of one run, as the operator's Jobs do
    Job(job::Args),
}

/// The public exit codes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Error = 3,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Manifests(#[from] manifests::BadManifests),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Fatal(String),
}

impl Error {
    fn stopped() -> Self {
        Self::Fatal("stopped by a signal".into())
    }

    fn fatal(doing: &str, cause: &dyn std::error::Error) -> Self {
        Self::Fatal(format!("cannot {doing}: {}", with_causes(cause)))
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    start_logging(matches!(command, Command::Operator(_) | Command::Job(_)));
    let exit = run(command).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error}");
        match error {
            Error::Usage(_) | Error::Manifests(_) => Exit::Usage,
            Error::Io(_) | Error::Fatal(_) => Exit::Error,
        }
    });
    ExitCode::from(exit as u8)
}

fn run(command: Command) -> Result<Exit, Error> {
    match command {
        Command::Check(args) => check::run(args),
        Command::Validate(args) => validate::run(&args),
        Command::Load(args) => load::run(*args),
        Command::Init(args) => until_signalled(|stop| init::run(args, stop))?,
        Command::Import(args) => import::run(&args),
        Command::Status(args) => interruptibly(status::run(args)),
        Command::Run(args) => interruptibly(run::run(args)),
        Command::Anomalies(args) => interruptibly(anomalies::run(args)),
        Command::Backup(args) => interruptibly(backup::backup(args)),
        Command::Restore(args) => interruptibly(backup::restore(args)),
        Command::Rules => print(crate::rules::reference::markdown()).map(|()| Exit::Success),
        Command::Dashboard(args) => until_signalled(|stop| dashboard::run(args, stop))?,
        Command::Crds(args) => crds::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "assay", &mut script);
            print(script).map(|()| Exit::Success)
        }
        Command::Operator(args) => until_signalled(|stop| operator::run(args, stop))?,
        Command::Job(args) => until_signalled(|stop| job::run(args, stop))?,
    }
}

/// Runs `work` to its end. A signal only asks it to stop, so that it can cancel its statements first.
fn until_signalled<F: Future>(work: impl FnOnce(CancellationToken) -> F) -> io::Result<F::Output> {
    // Every command mostly waits, for a warehouse or for the API server.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(async {
        let stop = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
        }
        Ok(work(stop).await)
    });
    // A name lookup that hangs cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    done
}

/// For work that leaves nothing to cancel.
fn interruptibly(work: impl Future<Output = Result<Exit, Error>>) -> Result<Exit, Error> {
    until_signalled(async |stop| stop.run_until_cancelled(work).await)?.unwrap_or(Err(Error::stopped()))
}

/// Libraries stay quiet unless ASSAY_LOG asks for them, since they log URLs and statements.
fn start_logging(as_json: bool) {
    let default = if as_json { "assay=info" } else { "assay=warn" };
    let filter = EnvFilter::try_from_env("ASSAY_LOG").unwrap_or_else(|_| default.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_target(false);
    if as_json { logs.json().flatten_event(true).init() } else { logs.without_time().with_ansi(false).init() }
}

/// A reader that has left, such as `head`, does not change the exit code.
fn print(text: impl AsRef<[u8]>) -> Result<(), Error> {
    match io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Keeps names and row values from acting on a terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(
            |character| {
                if character.is_control() { character.escape_default().collect() } else { character.to_string() }
            },
        )
        .collect()
}
