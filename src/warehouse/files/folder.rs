//! All that SQL can name: the folder's tables in `public`, their columns in `columns`, and their list as
//! `folder.tables`. A table is opened when it is first named.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use async_trait::async_trait;
use chrono_tz::Tz;
use datafusion::catalog::{MemTable, SchemaProvider, TableProvider};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use object_store::ObjectMeta;
use object_store::path::Path;
use tokio::sync::OnceCell;

use super::location::Location;
use super::tables::{self, Opened, unfit};
use crate::formats::Format;

#[derive(Debug)]
pub struct Folder {
    pub location: Location,
    pub zone: Tz,
    pub state: SessionState,
    entries: Mutex<BTreeMap<String, Arc<Entry>>>,
}

/// What has one table's name.
#[derive(Debug, Default)]
struct Entry {
    files: Vec<ObjectMeta>,
    folders: Vec<Path>,
    opened: OnceCell<Arc<Opened>>,
}

#[derive(Debug)]
pub enum Schema {
    Tables(Arc<Folder>),
    Columns(Arc<Folder>),
    Listing(Arc<Folder>),
}

impl Folder {
    pub fn new(location: Location, zone: Tz, state: SessionState) -> Self {
        Self { location, zone, state, entries: Mutex::default() }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Entry>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forgets what was opened before, which may have changed.
    async fn list(&self) -> Result<Vec<String>> {
        let listed = self.location.store.list_with_delimiter(None).await?;
        let mut logs = listed.common_prefixes.clone();
        if let Some(metadata) = listed.common_prefixes.iter().find(|folder| folder.as_ref() == "metadata") {
            let files = self.location.store.list_with_delimiter(Some(metadata)).await?.objects;
            logs.extend(files.into_iter().map(|file| file.location));
        }
        logs.iter().try_for_each(|entry| tables::refuse_table_formats(entry, "the Warehouse's folder"))?;
        let mut entries = BTreeMap::<String, Entry>::new();
        for file in listed.objects {
            let name = file.location.filename().filter(|name| Format::of_file(name.as_ref()).is_some());
            if let Some((stem, _)) = name.and_then(|name| name.rsplit_once('.')) {
                entries.entry(stem.to_lowercase()).or_default().files.push(file);
            }
        }
        for folder in listed.common_prefixes {
            entries.entry(folder.filename().unwrap_or_default().to_lowercase()).or_default().folders.push(folder);
        }
        *self.entries() = entries
            .into_iter()
            .filter(|(name, _)| !name.starts_with('.'))
            .map(|(name, entry)| (name, entry.into()))
            .collect();
        Ok(self.entries().keys().cloned().collect())
    }

    async fn open(&self, name: &str) -> Result<Option<Arc<Opened>>> {
        if self.entries().is_empty() {
            self.list().await?;
        }
        let Some(entry) = self.entries().get(name).cloned() else { return Ok(None) };
        let open = async || match (&entry.files[..], &entry.folders[..]) {
            ([file], []) => tables::of_files(self, &Path::default(), vec![file.clone()]).await,
            ([], [folder]) => tables::of_folder(self, folder).await,
            (files, folders) => {
                let names = Vec::from_iter(files.iter().map(|file| &file.location).chain(folders).map(Path::as_ref));
                Err(unfit(format!("{} would be the same table; keep one of them", names.join(" and "))))
            }
        };
        Ok(Some(entry.opened.get_or_try_init(async || open().await.map(Arc::new)).await?.clone()))
    }
}

#[async_trait]
impl SchemaProvider for Schema {
    fn table_names(&self) -> Vec<String> {
        let (Self::Tables(folder) | Self::Columns(folder) | Self::Listing(folder)) = self;
        folder.entries().keys().cloned().collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|known| known == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let texts = |values: Vec<String>| Arc::new(StringArray::from(values)) as ArrayRef;
        let columns = match self {
            Self::Tables(folder) => return Ok(folder.open(name).await?.map(|opened| opened.table.clone())),
            Self::Listing(folder) => vec![("name", texts(folder.list().await?))],
            Self::Columns(folder) => {
                let Some(columns) = folder.open(name).await?.map(|opened| opened.columns()) else { return Ok(None) };
                let cells = |index: usize| texts(columns.iter().map(|column| column[index].clone()).collect());
                let places = Arc::new(Int64Array::from_iter_values(0..columns.len() as i64));
                vec![
                    ("name", cells(0)),
                    ("declared", cells(1)),
                    ("no_number", cells(2)),
                    ("no_time", cells(3)),
                    ("no_order", cells(4)),
                    ("place", places),
                ]
            }
        };
        let batch = RecordBatch::try_from_iter(columns)?;
        Ok(Some(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?)))
    }
}
