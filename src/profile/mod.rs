//! Profiles tables and drafts their first checks. Each is run, and only those that pass are kept.

mod keys;
mod names;
mod personal;
mod suggestions;

use std::collections::HashSet;

use futures::{StreamExt, stream};

use self::keys::Keys;
use crate::api::{Kind, Outcome};
use crate::draft::Draft;
use crate::plan::{Profiling, Summary};
use crate::rules::{TableId, TableName};
use crate::scan::{Scanner, without_rows};
use crate::suite::Suite;
use crate::warehouse::{Catalog, Declared, QueryError};

struct Profile {
    id: TableId,
    rows: i64,
    columns: Vec<Summary>,
    declared: Declared,
}

pub struct Profiler<'a> {
    pub scanner: &'a Scanner,
    /// Is told of each step: what it does, and how many of how many tables it has done.
    pub progress: &'a dyn Fn(&'static str, usize, usize),
}

#[derive(Default)]
pub struct Suggested {
    pub drafts: Vec<Draft>,
    /// What was left out, and why.
    pub remarks: Vec<String>,
    /// Some table could not be read.
    pub is_partial: bool,
}

impl Profiler<'_> {
    /// With no names, it takes all tables but views and partitions.
    pub async fn suggest(&self, names: &[TableName]) -> Result<Suggested, QueryError> {
        let (ids, mut suggested) = (self.tables(names).await?, Suggested::default());
        let mut profiling = stream::iter(&ids)
            .map(async |id| (id, self.profile(id, names.is_empty()).await))
            .buffered(self.scanner.pool.size)
            .enumerate();
        let mut profiles = Vec::new();
        while let Some((done, (id, profile))) = profiling.next().await {
            (self.progress)("Profiling", done + 1, ids.len());
            match profile {
                Ok(profile) => profiles.extend(profile),
                Err(error @ (QueryError::Stopped | QueryError::Unreachable(_))) => return Err(error),
                Err(error) => {
                    suggested.remarks.push(format!("{id} could not be read: {error}"));
                    suggested.is_partial = true;
                }
            }
        }

        let candidates = Vec::from_iter(profiles.iter().flat_map(keys::composite_candidates));
        let unique = self.passing("Trying keys", candidates, &mut Vec::new()).await?;
        let keys = Keys::find(&profiles, &unique);
        let drafts = profiles.iter().flat_map(|profile| {
            [keys.drafts(profile), suggestions::of(profile, &keys, self.scanner.setting.now)].concat()
        });
        for draft in self.passing("Trying checks", drafts.collect(), &mut suggested.remarks).await? {
            match suggested.drafts.last_mut() {
                Some(last)
                    if (last.kind, &last.table) == (draft.kind, &draft.table)
                        && draft.kind == Kind::TableValidations =>
                {
                    last.absorb(draft)
                }
                _ => suggested.drafts.push(draft),
            }
        }
        Ok(suggested)
    }

    async fn tables(&self, names: &[TableName]) -> Result<Vec<TableId>, QueryError> {
        let (pool, limit) = (&self.scanner.pool, &self.scanner.limit());
        let unreadable = |error| {
            if let QueryError::Refused { .. } = error { QueryError::Unfit(without_rows(&error)) } else { error }
        };
        if names.is_empty() {
            let mut all = Catalog::all(pool, limit).await.map_err(unreadable)?;
            all.retain(|id| !id.name.ends_with("_failed_rows"));
            return Ok(all);
        }
        let (catalog, mut seen) =
            (Catalog::read(pool, &names.iter().collect(), limit).await.map_err(unreadable)?, HashSet::new());
        let found = names.iter().map(|name| catalog.find(name).cloned().map_err(|cause| QueryError::Unfit(cause.0)));
        found.filter(|id| id.as_ref().map_or(true, |id| seen.insert(id.clone()))).collect()
    }

    async fn profile(&self, id: &TableId, skips_derived: bool) -> Result<Option<Profile>, QueryError> {
        let (pool, limit) = (&self.scanner.pool, &self.scanner.limit());
        let declared = Catalog::declared(pool, id, limit).await?;
        if declared.is_derived && skips_derived {
            return Ok(None);
        }
        let table = Catalog::describe(pool, id, limit).await?;
        let (profiling, mut lease, mut answers) =
            (Profiling::new(&table, pool.engine.dialect()), pool.lease(limit).await?, Vec::new());
        for sql in profiling.summaries() {
            answers.extend(lease.query(&sql, limit).await?);
        }
        let (rows, mut columns) = profiling.read(answers);
        let mut wanted = Vec::from_iter(columns.iter_mut().filter(|summary| suggestions::may_be_a_list(summary)));
        while !wanted.is_empty() {
            let (sql, mut listed) = profiling.listing(&mut wanted, rows);
            Profiling::read_listing(&mut listed, lease.query(&sql, limit).await?);
        }
        Ok(Some(Profile { id: id.clone(), rows, columns, declared }))
    }

    /// Runs the drafts, of which each has one check, and keeps those that pass. A declared key that fails is remarked on.
    async fn passing(
        &self,
        step: &'static str,
        drafts: Vec<Draft>,
        remarks: &mut Vec<String>,
    ) -> Result<Vec<Draft>, QueryError> {
        let configs = Vec::from_iter(
            drafts.iter().enumerate().filter_map(|(index, draft)| draft.config(&index.to_string()).ok()),
        );
        let (suites, mut passed) = (Suite::of_configs(&Vec::from_iter(&configs)), HashSet::new());
        let mut reports = std::pin::pin!(self.scanner.run(&suites).await.enumerate());
        while let Some((done, (_, report))) = reports.next().await {
            (self.progress)(step, done + 1, suites.len());
            if let Some(mishap) = report.mishap {
                return Err(QueryError::Unfit(mishap.cause().into()));
            }
            for result in report.findings.into_iter().map(|finding| finding.result) {
                let index = result.name.parse::<usize>().unwrap_or_default();
                match result.outcome {
                    Outcome::Passed | Outcome::Unasserted => _ = passed.insert(index),
                    _ if drafts[index].kind == Kind::TableValidations => {
                        remarks.push(format!(
                            "{}: left out {} {}, since {}",
                            result.table, result.rule, result.subject, result.message
                        ));
                    }
                    _ => {}
                }
            }
        }
        Ok(drafts.into_iter().enumerate().filter(|(index, _)| passed.contains(index)).map(|(_, draft)| draft).collect())
    }
}
