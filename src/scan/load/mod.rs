//! Appends rows to a table through its inline foreign-key check.

mod csv;
mod file;
mod json_lines;
mod parquet;
mod snapshot;
mod sources;

use std::path::PathBuf;

use self::sources::Staged;
use super::{Scanner, without_rows};
use crate::api::LoadTotals;
use crate::formats::Format;
use crate::formats::notation::Notation;
use crate::plan::Plan;
use crate::plan::writing::Loading;
use crate::rules::{Readings, TableName, Unanswerable};
use crate::suite::{Finding, Suite};
use crate::warehouse::{Catalog, Lease, Limit, QueryError};

pub enum Source {
    File {
        path: PathBuf,
        format: Format,
        notation: Notation,
    },
    Table(TableName),
    /// The rows that earlier loads routed.
    FailedRows,
}

/// Nothing was loaded, unless the message says so. No message holds a row value.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The source does not fit the table.
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    Failed(String),
    /// These rows went in before it failed.
    #[error("{1}")]
    Partial(LoadTotals, String),
}

impl From<QueryError> for LoadError {
    fn from(error: QueryError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Unanswerable> for LoadError {
    fn from(Unanswerable(cause): Unanswerable) -> Self {
        Self::Failed(cause)
    }
}

/// For a statement that reads no row, and so can quote none.
fn in_full(error: QueryError) -> LoadError {
    LoadError::Failed(without_rows(&error))
}

impl Scanner {
    /// `suite` holds the inline checks. `progress` is told how many rows have been read.
    pub async fn load(
        &self,
        suite: &Suite,
        source: &Source,
        progress: &dyn Fn(i64),
    ) -> Result<(LoadTotals, Vec<Finding>), LoadError> {
        let (pool, limit) = (&self.pool, &self.limit());
        let dialect = pool.engine.write_dialect().filter(|it| it.scratch().is_some() || it.file_of_row().is_some());
        let dialect = dialect
            .ok_or_else(|| LoadError::Unfit("Assay loads only into PostgreSQL, SQLite and Iceberg tables".into()))?;
        let (mut work, mut settled) = self.locate(std::slice::from_ref(suite)).await;
        let Some(work) = work.pop() else {
            return Err(LoadError::Failed(settled.pop().map(|unlocated| unlocated.cause).unwrap_or_default()));
        };
        let tables = self.describe(&work, 1, limit).await.map_err(in_full)?;
        let facts = Catalog::write_facts(pool, dialect, &work.table, limit).await.map_err(in_full)?;
        let plan = Plan::new(suite, &tables, pool.engine.dialect(), self.setting);
        if let Some(Finding { result, .. }) = plan.unplanned().pop() {
            return Err(LoadError::Failed(format!("{}: {}", result.subject, result.message)));
        }
        let (totals, readings) = match dialect.scratch() {
            Some(dialect) => {
                self.load_in_transaction(
                    &plan,
                    &Loading::new(&plan, &tables.checked, &facts, dialect)?,
                    source,
                    progress,
                    limit,
                )
                .await?
            }
            None => self.load_by_snapshot(&plan, &tables.checked, &facts, dialect, source, limit).await?,
        };
        let mut findings = plan.findings(&readings);
        findings.iter_mut().for_each(|finding| finding.result.failing_rows_query = None);
        Ok((totals, findings))
    }

    async fn load_in_transaction(
        &self,
        plan: &Plan<'_>,
        loading: &Loading<'_>,
        source: &Source,
        progress: &dyn Fn(i64),
        limit: &Limit,
    ) -> Result<(LoadTotals, Readings), LoadError> {
        let pool = &self.pool;
        let failed = match loading.failed_rows() {
            Ok(id) => Ok(Catalog::describe(pool, &id, limit).await.map_err(in_full)?),
            Err(cause) => Err(cause),
        };
        let source = self.open(source, &failed, limit).await?;

        let lease = &mut pool.lease(limit).await?;
        for statement in plan.foreign_keys() {
            lease.query(&statement.rehearsal(), limit).await.map_err(in_full)?;
        }
        lease.begin(limit).await?;
        lease.run_all(&loading.create_staging(), limit).await.map_err(in_full)?;
        let mut staged = self.stage(source, loading, lease, limit, progress).await?;
        lease.run_all(&loading.fill_defaults(&mut staged.given, staged.rows), limit).await?;

        lease.run_all(&loading.find(&staged.given), limit).await?;
        for round in 0.. {
            if lease.run_all(&loading.follow(round), limit).await?.affected == 0 {
                break;
            }
        }
        let (totals, readings) = loading.read(&lease.run_all(&loading.mark(), limit).await?.rows, staged.rows);
        if totals.routed > 0 {
            let routing = lease.run_all(&loading.route(&failed?, &staged.given)?, limit).await;
            routing.map_err(|error| LoadError::Failed(format!("rows could not be routed: {error}")))?;
        }
        if totals.inserted > 0 {
            insert(loading, &totals, &staged, lease, limit).await?;
        }
        lease.commit().await?;
        Ok((totals, readings))
    }
}

async fn insert(
    loading: &Loading<'_>,
    totals: &LoadTotals,
    staged: &Staged,
    lease: &mut Lease<'_>,
    limit: &Limit,
) -> Result<(), LoadError> {
    if loading.writes_entries(totals, &staged.given) {
        lease.run_all(loading.add_audit_columns(), limit).await.map_err(in_full)?;
    }
    let attempt = async |lease: &mut Lease<'_>, lines| {
        let inserted =
            lease.run_all(&["SAVEPOINT attempt".into(), loading.insert(totals, &staged.given, lines)], limit).await;
        if matches!(inserted, Err(QueryError::Refused { .. })) {
            lease.query("ROLLBACK TO SAVEPOINT attempt", limit).await?;
        }
        Ok::<_, QueryError>(inserted.map(drop))
    };
    let refusal = match attempt(lease, None).await? {
        Ok(()) => return Ok(()),
        Err(refusal @ QueryError::Refused { .. }) => refusal,
        Err(error) => return Err(error.into()),
    };
    let Some((unit, mut last)) = staged.last_line else { return Err(refusal.into()) };
    attempt(lease, Some(0..=0)).await?.map_err(in_full)?;

    // The engine does not say which row it refused. Sound halves stay in, since a later row may clash with them.
    let mut first = 1;
    while first < last {
        let middle = first.midpoint(last);
        match attempt(lease, Some(first..=middle)).await? {
            Ok(()) => first = middle + 1,
            Err(QueryError::Refused { .. }) => last = middle,
            Err(_) => return Err(refusal.into()),
        }
    }
    Err(match attempt(lease, Some(first..=first)).await? {
        Err(error @ QueryError::Refused { .. }) => LoadError::Failed(format!("{unit} {first}: {error}")),
        _ => refusal.into(),
    })
}
