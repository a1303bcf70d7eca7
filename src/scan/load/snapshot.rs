//! Loads a table through a [`Snapshot`].

use tokio_util::sync::CancellationToken;

use super::sources::Opened;
use super::{LoadError, Source, in_full};
use crate::api::LoadTotals;
use crate::plan::Plan;
use crate::plan::writing::{AuditColumns, Rewriting, Snapshot, Staging, WriteDialect, WriteFacts, failed_rows};
use crate::rules::{Readings, Table, TableId, counted};
use crate::scan::{Scanner, rewriting, without_rows};
use crate::warehouse::{Catalog, Lease, Limit, QueryError};

impl Scanner {
    pub(super) async fn load_by_snapshot(
        &self,
        plan: &Plan<'_>,
        table: &Table,
        facts: &WriteFacts,
        dialect: &dyn WriteDialect,
        source: &Source,
        limit: &Limit,
    ) -> Result<(LoadTotals, Readings), LoadError> {
        if let Some(obstacle) = &facts.obstacle {
            return Err(LoadError::Unfit(format!("{} takes no load, since {obstacle}", table.id)));
        }
        let is_retry = matches!(source, Source::FailedRows);
        let failed = Catalog::describe(&self.pool, &failed_rows(&table.id), limit).await.map_err(in_full)?;
        let (Opened::Table(source) | Opened::FailedRows(source)) =
            self.open(source, &Ok(failed.clone()), limit).await?
        else {
            return Err(LoadError::Unfit("on this engine the source must be a table; use --from-table".into()));
        };
        let columns = AuditColumns::of(table, dialect)?;
        let staging = Staging::new(table, &columns, facts);
        let slots = staging
            .slots(source.columns.iter().map(|column| &*column.name))
            .map_err(|cause| LoadError::Unfit(cause.0))?;
        let copy = TableId { name: format!("assay_load_{}", uuid::Uuid::new_v4().simple()), ..table.id.clone() };
        let rewriting = Rewriting::new(plan, |_| true, dialect, &copy, &columns, &[]);
        let snapshot = Snapshot { rewriting, table, staging: &staging, source: &source, slots: &slots, is_retry };
        if source.columns.is_empty() {
            return Ok(snapshot.read(&[]));
        }

        let lease = &mut self.pool.lease(limit).await?;
        let loaded = insert(&snapshot, &failed, lease, limit).await;
        // Once rows are in, neither a signal nor the timeout may come between that and the rest.
        let limit = &Limit::new(self.timeout, &CancellationToken::new());
        let kept = |cause: String| format!("{cause}; do not repeat the load, whose rows are all kept in {copy}");
        match &loaded {
            Ok((totals, _)) => {
                let partial = |routed: i64, error: QueryError| {
                    let cause = format!(
                        "{} went in, but {} is not up to date: {error}",
                        counted(totals.inserted, "row"),
                        failed.id
                    );
                    LoadError::Partial(LoadTotals { routed, ..*totals }, kept(cause))
                };
                if totals.routed > 0 {
                    lease.query(&snapshot.route(&failed.id), limit).await.map_err(|error| partial(0, error))?;
                }
                forget_source(&snapshot, totals, lease, limit).await.map_err(|error| partial(totals.routed, error))?;
            }
            Err(error @ QueryError::InDoubt(_)) => {
                return Err(LoadError::Failed(kept(format!("{error}; no row was routed"))));
            }
            Err(_) => {}
        }
        if let Err(error) = lease.query(&snapshot.drop(), limit).await {
            tracing::warn!(%error, "drop the table {copy}, which is no longer needed");
        }
        Ok(loaded?)
    }
}

async fn insert(
    snapshot: &Snapshot<'_>,
    failed: &Table,
    lease: &mut Lease<'_>,
    limit: &Limit,
) -> Result<(LoadTotals, Readings), QueryError> {
    lease.query(&snapshot.create(), limit).await?;
    let (once, repeated) = snapshot.steps();
    for step in &once {
        rewriting::run(&snapshot.rewriting, step, lease, limit).await?;
    }
    let mut written = 1;
    while written > 0 {
        written = 0;
        for step in &repeated {
            written += rewriting::run(&snapshot.rewriting, step, lease, limit).await?.1;
        }
    }
    let (totals, readings) = snapshot.read(&lease.query(&snapshot.totals(), limit).await?);
    let preparations = snapshot.prepare(failed, &totals).map_err(|cause| QueryError::Unfit(cause.0))?;
    lease.run_all(&preparations, limit).await.map_err(|error| QueryError::Unfit(without_rows(&error)))?;
    if totals.inserted > 0 {
        lease.query(&snapshot.insert(&totals), limit).await.map_err(QueryError::in_doubt)?;
    }
    Ok((totals, readings))
}

async fn forget_source(
    snapshot: &Snapshot<'_>,
    totals: &LoadTotals,
    lease: &mut Lease<'_>,
    limit: &Limit,
) -> Result<(), QueryError> {
    let Some(forget) = snapshot.forget_source() else { return Ok(()) };
    match lease.run_all(&[forget], limit).await?.affected as i64 == totals.rows {
        true => Ok(()),
        false => Err(QueryError::Unfit("it was compacted or retried meanwhile, and may still hold those rows".into())),
    }
}
