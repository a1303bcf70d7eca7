//! Copies CSV or JSON Lines to a scratch Parquet file: one pass finds the types, and a second writes the rows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use chrono::{NaiveDate, NaiveDateTime};
use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::error::{DataFusionError, Result};
use futures::TryStreamExt;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use parquet::arrow::ArrowWriter;
use tempfile::NamedTempFile;
use tokio::runtime::Handle;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;

use super::folder::Folder;
use super::inference::{Guesses, Way, is_blank};
use super::partitions::{NO_PARTITION, partitions, shown};
use super::rows::{Cell, Columns};
use crate::formats::notation::Notation;
use crate::formats::{self, FileError, Format};
use crate::rules::{Misfits, instant_of};
use crate::warehouse::address::decoded;

const BATCH_BYTES: usize = 4 << 20;
const ROW_GROUP_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct Converted {
    pub file: NamedTempFile,
    pub misfits: MisfitsByColumn,
}

type MisfitsByColumn = HashMap<String, Misfits>;

/// Is given each row, with the name of its file and its line.
type Take<'t> = dyn FnMut(&str, i64, &[(usize, Cell)]) -> Result<(), FileError> + 't;

struct Source {
    store: Arc<dyn ObjectStore>,
    format: Format,
    files: Vec<ObjectMeta>,
    columns: Columns,
    null: Option<String>,
    zone: Tz,
    stop: CancellationToken,
}

pub async fn to_parquet(folder: &Folder, format: Format, files: Vec<ObjectMeta>) -> Result<Converted> {
    let (store, notation, text) =
        (folder.location.store.clone(), folder.location.notation, folder.location.text.clone());
    let mut source = Source {
        store,
        format,
        files,
        columns: Columns::default(),
        null: folder.location.null.clone(),
        zone: folder.zone,
        stop: CancellationToken::new(),
    };
    let _stop_when_dropped = source.stop.clone().drop_guard();
    let converted = tokio::task::spawn_blocking(move || {
        let (ways, misfits) = source.infer(notation, &text)?;
        Ok::<_, FileError>(Converted { file: source.write(ways)?, misfits })
    });
    converted
        .await
        .map_err(|cause| DataFusionError::ExecutionJoin(cause.into()))?
        .map_err(|cause| DataFusionError::External(cause.into()))
}

fn unwritable(cause: impl std::fmt::Display) -> FileError {
    FileError::Damaged(format!("a scratch copy cannot be written: {cause}"))
}

impl Source {
    fn read(&mut self, take: &mut Take) -> Result<(), FileError> {
        let mut header = None;
        for (index, file) in self.files.iter().enumerate() {
            let name = shown(&self.files, index);
            let mut read = || {
                let options = GetOptions { if_match: file.e_tag.clone(), ..GetOptions::default() };
                let bytes = Handle::current()
                    .block_on(self.store.get_opts(&file.location, options))
                    .map_err(io::Error::from)?;
                let text =
                    formats::text(SyncIoBridge::new(StreamReader::new(bytes.into_stream().map_err(io::Error::from))));
                let mut shared = Vec::new();
                for (name, value) in partitions(&file.location) {
                    shared.push((self.columns.place(name)?, decoded(value)));
                }
                let mut take = |line, cells: &[(usize, Cell)]| match () {
                    () if self.stop.is_cancelled() => Err(FileError::Damaged("the run was stopped".into())),
                    () if shared.is_empty() => take(&name, line, cells),
                    () => {
                        let added = shared
                            .iter()
                            .filter(|(place, value)| value != NO_PARTITION && cells.iter().all(|it| it.0 != *place));
                        take(
                            &name,
                            line,
                            &Vec::from_iter(
                                added
                                    .map(|(place, value)| (*place, Cell::Bare(value, false)))
                                    .chain(cells.iter().copied()),
                            ),
                        )
                    }
                };
                if self.format == Format::Jsonl {
                    return self.columns.read_json_lines(text, &mut take);
                }
                let own = self.columns.read_csv(text, self.null.as_deref(), &mut take)?;
                let is_alike = *header.get_or_insert_with(|| own.clone()) == own;
                is_alike
                    .then_some(())
                    .ok_or_else(|| FileError::Unfit(format!("its columns are not those of {}", shown(&self.files, 0))))
            };
            read().map_err(|cause| FileError::Unfit(format!("{name}: {cause}")))?;
        }
        Ok(())
    }

    fn infer(&mut self, notation: Notation, text: &[String]) -> Result<(Vec<Option<Way>>, MisfitsByColumn), FileError> {
        let (mut guesses, zone) = (Vec::new(), self.zone);
        self.read(&mut |file, line, cells| {
            for &(place, cell) in cells {
                guesses.resize_with(guesses.len().max(place + 1), || Guesses::new(notation, zone));
                guesses[place].see(cell, || format!("line {line} of {file}"));
            }
            Ok(())
        })?;
        guesses.resize_with(self.columns.names.len(), || Guesses::new(notation, zone));
        let found = self.columns.names.iter().zip(&guesses).filter(|(name, _)| !text.contains(name));
        let misfits = found.map(|(name, guesses)| (name.clone(), guesses.misfits())).collect();
        let settle = |(name, guesses): (&String, Guesses)| match text.contains(name) {
            true => Ok(None),
            false => guesses.settle().map_err(|doubt| {
                FileError::Unfit(format!("{}: the values of \"{name}\" {doubt}", shown(&self.files, 0)))
            }),
        };
        Ok((self.columns.names.iter().zip(guesses).map(settle).collect::<Result<_, _>>()?, misfits))
    }

    fn write(&mut self, mut ways: Vec<Option<Way>>) -> Result<NamedTempFile, FileError> {
        if ways.is_empty() {
            return Err(FileError::Unfit(format!("{} has no columns", shown(&self.files, 0))));
        }
        let kinds =
            Vec::from_iter(ways.iter().map(|way| way.as_ref().and_then(Way::data_type).unwrap_or(DataType::Utf8)));
        let fields = self.columns.names.iter().zip(&kinds).map(|(name, kind)| Field::new(name, kind.clone(), true));
        let (schema, scratch, zone) =
            (Arc::new(Schema::new(Vec::from_iter(fields))), NamedTempFile::new().map_err(unwritable)?, self.zone);
        let mut writer = ArrowWriter::try_new(scratch.as_file(), schema.clone(), None).map_err(unwritable)?;
        let mut flush = |texts: &mut [StringBuilder]| {
            let typed = |(texts, field): (&mut StringBuilder, &Arc<Field>)| {
                let strictly = CastOptions { safe: false, ..CastOptions::default() };
                let unreadable = |_| {
                    FileError::Unfit(format!("\"{0}\" has a value out of range; add text={0} to the URL", field.name()))
                };
                match (texts.finish(), field.data_type()) {
                    (texts, DataType::Null) => Ok(new_null_array(&DataType::Null, texts.len())),
                    (texts, kind) => cast_with_options(&texts, kind, &strictly).map_err(unreadable),
                }
            };
            let arrays = texts.iter_mut().zip(schema.fields()).map(typed).collect::<Result<Vec<ArrayRef>, _>>()?;
            writer.write(&RecordBatch::try_new(schema.clone(), arrays).map_err(unwritable)?).map_err(unwritable)?;
            if writer.memory_size() > ROW_GROUP_BYTES { writer.flush().map_err(unwritable) } else { Ok(()) }
        };

        let (mut texts, mut bytes) = (Vec::from_iter(kinds.iter().map(|_| StringBuilder::new())), 0);
        self.read(&mut |_, _, cells| {
            let mut row = vec![None; kinds.len()];
            for &(place, cell @ (Cell::Bare(text, _) | Cell::Quoted(text))) in cells {
                let changed = || FileError::Damaged("it changed while it was read".into());
                row[place] = match ways.get_mut(place).ok_or_else(changed)? {
                    None => Some(Cow::Borrowed(text)),
                    Some(_) if is_blank(cell) => None,
                    Some(way) => Some(for_arrow(way.read(cell).ok_or_else(changed)?, &kinds[place], zone)),
                };
                bytes += text.len();
            }
            texts.iter_mut().zip(row).for_each(|(texts, value)| texts.append_option(value));
            bytes += 8 * kinds.len();
            if bytes > BATCH_BYTES {
                bytes = 0;
                flush(&mut texts)?;
            }
            Ok(())
        })?;
        flush(&mut texts)?;
        writer.close().map_err(unwritable)?;
        Ok(scratch)
    }
}

/// Arrow wants seconds in a time, and no bare point after a number. Among times with offsets, one that has none is in the Warehouse's zone.
fn for_arrow<'a>(mut value: Cow<'a, str>, kind: &DataType, zone: Tz) -> Cow<'a, str> {
    let DataType::Timestamp(_, instant) = kind else {
        return value.strip_suffix('.').map(|whole| whole.to_owned().into()).unwrap_or(value);
    };
    if value.len() >= 16 && value.as_bytes().get(16) != Some(&b':') {
        value.to_mut().insert_str(16, ":00");
    }
    if instant.is_none() || value.get(10..).is_some_and(|clock| clock.contains(['Z', '+', '-'])) {
        return value;
    }
    let wall = value.replace(' ', "T").parse::<NaiveDateTime>().or_else(|_| value.parse::<NaiveDate>().map(Into::into));
    wall.map_or(value, |wall| instant_of(wall, zone).to_rfc3339().into())
}
