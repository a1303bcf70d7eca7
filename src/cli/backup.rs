//! `assay backup` and `assay restore`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use chrono::Utc;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use secrecy::SecretString;
use tempfile::TempDir;

use super::{Error, Exit};
use crate::rules::counted;
use crate::store::{Store, StoreError};

#[derive(clap::Args)]
pub struct StoreArgs {
    /// The store: sqlite:PATH?mode=rwc, or a PostgreSQL URL
    #[arg(long, env = "ASSAY_STORE_URL", hide_env_values = true, value_name = "URL")]
    pub store_url: SecretString,
}

#[derive(clap::Args)]
pub struct BackupArgs {
    #[command(flatten)]
    store: StoreArgs,
    /// The file to create, or - for standard output
    #[arg(default_value = "-")]
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    store: StoreArgs,
    /// A backup, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Drop the history that the store has
    #[arg(long)]
    replace: bool,
}

pub async fn backup(BackupArgs { store, file }: BackupArgs) -> Result<Exit, Error> {
    let file = Some(file).filter(|file| file != "-");
    match &file {
        Some(file) if file.exists() => return Err(Error::Usage(format!("{} exists already", file.display()))),
        None if io::stdout().is_terminal() => {
            return Err(Error::Usage("a backup is binary: name a file, or redirect the output".into()));
        }
        _ => {}
    }
    let failed = |cause| failure("back the store up", cause);
    let source = Store::connect(&store.store_url).await.map_err(failed)?;
    // Beside the file, so that it appears whole or not at all.
    let folder = file.as_ref().and_then(|file| file.parent()).map_or_else(TempDir::new, TempDir::new_in)?;
    let path = folder.path().join("store.db");
    let copy = Store::open(&url_of(&path)).await.map_err(failed)?;
    let results = copy.back_up(&source).await.map_err(failed)?;
    copy.close().await;
    source.close().await;
    match file {
        Some(file) => std::fs::rename(path, file)?,
        None => drop(io::copy(&mut File::open(path)?, &mut io::stdout())?),
    }
    eprintln!("Backed up {}.", counted(results, "result"));
    Ok(Exit::Success)
}

pub async fn restore(RestoreArgs { store, file, replace }: RestoreArgs) -> Result<Exit, Error> {
    // A copy, since an older backup is migrated in place.
    let folder = TempDir::new()?;
    let path = folder.path().join("store.db");
    let mut copy = File::create(&path)?;
    let from = Some(file.clone()).filter(|file| file != "-");
    if from.is_none() && io::stdin().is_terminal() {
        return Err(Error::Usage("name a backup, or redirect the input".into()));
    }
    // On another thread, so that a signal is heard.
    let copied = tokio::task::spawn_blocking(move || match from {
        Some(file) => io::copy(&mut File::open(file)?, &mut copy),
        None => io::copy(&mut io::stdin(), &mut copy),
    });
    let copied = copied.await.map_err(io::Error::from).flatten();
    copied.map_err(|cause| Error::Usage(format!("cannot read {}: {cause}", file.display())))?;

    let opened = async {
        let unmigrated = Store::connect(&url_of(&path)).await?;
        unmigrated.version().await?;
        unmigrated.close().await;
        Store::open(&url_of(&path)).await
    };
    let source = opened.await.map_err(|cause| Error::Usage(format!("this is not a whole backup: {cause}")))?;
    let failed = |cause| failure("restore the store", cause);
    let target = Store::open(&store.store_url).await.map_err(failed)?;
    let results = target.restore(&source, replace, Utc::now()).await.map_err(failed)?;
    target.close().await;
    source.close().await;
    eprintln!("Restored {}.", counted(results, "result"));
    Ok(Exit::Success)
}

pub(super) fn url_of(path: &Path) -> SecretString {
    format!("sqlite:{}?mode=rwc", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)).into()
}

fn failure(doing: &str, cause: StoreError) -> Error {
    match cause {
        StoreError::Url | StoreError::Foreign | StoreError::HasHistory => {
            Error::Usage(format!("cannot {doing}: {cause}"))
        }
        _ => Error::fatal(doing, &cause),
    }
}
