//! Flags a table's orphans in place, in one transaction where the engine has them.

use super::measuring::Taken;
use super::{Scanner, mishap, rewriting, without_rows};
use crate::plan::Plan;
use crate::plan::writing::{AuditColumns, Flagging, Rewriting, Tally, WriteDialect, WriteFacts};
use crate::rules::{Rule, TableId, Unanswerable, counted};
use crate::suite::{Finding, Mishap, Suite};
use crate::warehouse::{Catalog, Lease, Limit, QueryError};

/// A row that someone changes during a pass is left to the next one, and after the last to the next run.
const MAX_PASSES: usize = 3;

/// What becomes of a table's orphans.
pub enum Treatment {
    /// They are only counted, for this reason.
    Count(String),
    Flag(Box<(AuditColumns, WriteFacts)>, &'static dyn WriteDialect),
    /// They should be flagged, and cannot be.
    Fail(Unanswerable, Option<Mishap>),
}

impl Scanner {
    /// Adds the audit columns. That takes a lock that readers block, so it is done before any table is scanned, and
    /// in a transaction of its own, which ends at once.
    pub(super) async fn prepare_flagging(&self, table: &TableId, suite: &Suite) -> Treatment {
        match () {
            () if suite.flagging.is_none() => Treatment::Count("flagRows is false".into()),
            () if !self.pool.writable => {
                Treatment::Count("that needs a ReadWrite Warehouse, and --flag-rows outside a cluster".into())
            }
            () => self.try_prepare(table, suite, &self.limit()).await.unwrap_or_else(|error| {
                Treatment::Fail(
                    Unanswerable(format!("the audit columns could not be added: {}", without_rows(&error))),
                    mishap(&error),
                )
            }),
        }
    }

    async fn try_prepare(&self, table: &TableId, suite: &Suite, limit: &Limit) -> Result<Treatment, QueryError> {
        let Some(dialect) = self.pool.engine.write_dialect() else {
            return Ok(Treatment::Count("Assay only reads files".into()));
        };
        let columns = match AuditColumns::of(&Catalog::describe(&self.pool, table, limit).await?, dialect) {
            Ok(columns) => columns,
            Err(cause) => return Ok(Treatment::Fail(cause, None)),
        };
        // With no key to check, there may still be entries of keys that are no longer declared.
        if !columns.exist() && !suite.checks.iter().any(|check| matches!(check.rule, Rule::ForeignKey(_))) {
            return Ok(Treatment::Count("no foreign key is checked".into()));
        }
        let facts = Catalog::write_facts(&self.pool, dialect, table, limit).await?;
        if let Some(obstacle) =
            facts.obstacle.as_deref().or((dialect.scratch().is_some() && facts.row_identity.is_empty())
                .then_some("its rows cannot be told apart"))
        {
            return Ok(Treatment::Count(obstacle.into()));
        }
        let mut lease = self.pool.lease(limit).await?;
        lease.begin(limit).await?;
        match lease.run_all(&facts.pause_triggers, limit).await {
            // A trigger could change other columns, such as a time of last change that freshness relies on.
            Err(QueryError::Refused { .. }) => {
                return Ok(Treatment::Count("that would fire the table's UPDATE triggers".into()));
            }
            paused => paused?,
        };
        lease.run_all(&[&facts.resume_triggers[..], &columns.additions].concat(), limit).await?;
        lease.commit().await?;
        Ok(Treatment::Flag(Box::new((columns, facts)), dialect))
    }

    /// Flagging counts the orphans too, so it settles those measures.
    pub(super) async fn flag(
        &self,
        treatment: &Treatment,
        plan: &Plan<'_>,
        taken: &mut Taken,
        limit: &Limit,
    ) -> Vec<Tally> {
        let (mut keys, cause, trouble);
        match treatment {
            Treatment::Count(_) => return Vec::new(),
            Treatment::Fail(why, mishap) => (keys, cause, trouble) = (plan.foreign_keys(), why.clone(), mishap.clone()),
            Treatment::Flag(table, dialect) => {
                keys = plan.foreign_keys();
                let attempt = async {
                    let mut lease = self.pool.lease(limit).await?;
                    // A key that the engine refuses goes the usual way to its error, and spoils no other.
                    let mut sound = Vec::new();
                    for statement in &keys {
                        match lease.query(&statement.rehearsal(), limit).await {
                            Err(QueryError::Refused { .. } | QueryError::Unfit(_)) => {}
                            answer => sound.push(answer.map(|_| statement.clone())?),
                        }
                    }
                    keys = sound;
                    let (columns, facts) = &**table;
                    let Some(dialect) = dialect.scratch() else {
                        let is_checked = |measure: &_| keys.iter().any(|statement| statement.takes(measure));
                        let rewriting =
                            Rewriting::new(plan, is_checked, *dialect, plan.table(), columns, &facts.stamped);
                        return rewriting::flag(&rewriting, self.setting.samples > 0, &mut lease, taken, limit).await;
                    };
                    let flagging = Flagging::new(plan, &keys, dialect, columns, &facts.row_identity);
                    write(&flagging, facts, &mut lease, taken, limit).await
                };
                match attempt.await {
                    Ok(tallies) => return tallies,
                    Err(error) => {
                        (cause, trouble) = (Unanswerable(format!("rows could not be flagged: {error}")), mishap(&error))
                    }
                }
            }
        }
        keys.iter().for_each(|statement| statement.fail(&cause, &mut taken.readings));
        taken.mishap = trouble;
        Vec::new()
    }
}

async fn write(
    flagging: &Flagging<'_>,
    facts: &WriteFacts,
    lease: &mut Lease<'_>,
    taken: &mut Taken,
    limit: &Limit,
) -> Result<Vec<Tally>, QueryError> {
    lease.begin(limit).await?;
    lease.run_all(&facts.pause_triggers, limit).await?;
    let mut tallies: Vec<Tally> = Vec::new();
    for _ in 0..MAX_PASSES {
        let is_listed = match flagging.find_by_bitmaps() {
            Some(statements) => lease.run_all(&statements, limit).await?.rows.is_empty(),
            None => false,
        };
        let listing = if is_listed { Vec::new() } else { flagging.find() };
        let answer = lease.run_all(&[listing, flagging.mark(), flagging.write()].concat(), limit).await?;
        let (missed, mut latest) = flagging.tallies(&answer.rows);
        latest.iter_mut().zip(&tallies).for_each(|(latest, earlier)| latest.cleared += earlier.cleared);
        tallies = latest;
        if missed == 0 {
            break;
        }
    }
    let mut counts = Vec::new();
    for query in flagging.counts() {
        counts.push(lease.query(&query, limit).await?);
    }
    lease.run_all(&facts.resume_triggers, limit).await?;
    lease.commit().await?;
    flagging.read(counts, &mut taken.readings, &mut taken.samples);
    Ok(tallies)
}

/// Has each foreign key's result say what became of its rows.
pub fn explain(treatment: &Treatment, tallies: &[Tally], suite: &Suite, findings: &mut [Finding]) {
    for (index, (check, Finding { result, .. })) in suite.checks.iter().zip(findings).enumerate() {
        let (Rule::ForeignKey(_), Some(orphans)) = (&check.rule, result.failed_rows) else { continue };
        match tallies.iter().find(|tally| tally.check == index) {
            Some(&Tally { flagged, cleared, .. }) => {
                (result.flagged_rows, result.cleared_rows) = (Some(flagged), Some(cleared));
                if orphans > 0 || cleared > 0 {
                    result.message += &format!("; {flagged} flagged, {cleared} cleared");
                }
                if flagged < orphans {
                    result.message +=
                        &format!(", and {} that kept changing left to the next run", counted(orphans - flagged, "row"));
                }
            }
            None if orphans == 0 => {}
            None => {
                let why =
                    if let Treatment::Count(why) = treatment { why } else { "a column of its samples cannot be read" };
                result.message += &format!("; not flagged, since {why}");
            }
        }
    }
}
