//! Runs Suites against a warehouse and gives their Reports.

mod flagging;
pub mod load;
mod measuring;
mod rewriting;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use futures::{Stream, StreamExt, stream};
use tokio_util::sync::CancellationToken;

use self::flagging::Treatment;
use self::measuring::{Measuring, Taken};
use crate::plan::{Pass, Plan, Setting, Tables};
use crate::rules::{Readings, Table, TableId, TableName, Unanswerable};
use crate::suite::{Mishap, Report, Suite};
use crate::warehouse::{Catalog, Limit, Pool, QueryError};

/// In one run. It bounds the size of a table's statements and of its report.
const MAX_CHECKS_PER_TABLE: usize = 10_000;

/// A table that has waited longer for its turn is described again.
const COLUMNS_HOLD_FOR: Duration = Duration::from_secs(1);

pub struct Scanner {
    pub pool: Pool,
    pub setting: Setting,
    /// For each table.
    pub timeout: Duration,
    /// Cancels the statements that are running.
    pub stop: CancellationToken,
}

/// The Suites that mean one table, however they spell its name. They share its scan.
struct Work {
    table: TableId,
    members: Vec<usize>,
    suite: Suite,
    referenced: HashMap<TableName, Result<TableId, Unanswerable>>,
    /// Tables that need not be looked up again.
    described: BTreeMap<TableId, Table>,
}

/// A Suite whose table cannot be found, or is refused.
struct Unlocated {
    index: usize,
    cause: String,
    mishap: Option<Mishap>,
}

impl Unlocated {
    fn report(self, suites: &[Suite]) -> (usize, Report) {
        (self.index, Report::of_error(&suites[self.index], &self.cause, self.mishap))
    }
}

impl Scanner {
    /// Each Suite's Report, with the Suite's place in `suites`, as soon as its table is done.
    pub async fn run<'a>(&'a self, suites: &'a [Suite]) -> impl Stream<Item = (usize, Report)> + 'a {
        self.run_in_turn(suites, |_| std::future::ready(())).await
    }

    /// As [`Self::run`], but a table is read only after the `turn` of each of its Suites has come.
    pub async fn run_in_turn<'a, Turn: Future<Output = ()>>(
        &'a self,
        suites: &'a [Suite],
        turn: impl Fn(usize) -> Turn + Copy + 'a,
    ) -> impl Stream<Item = (usize, Report)> + 'a {
        let (work, settled) = self.locate(suites).await;
        let located_at = Instant::now();
        // A table waits for no other's connection, since its time would run out while it did.
        let at_once = work.len().clamp(1, self.pool.size);
        let treatments: Vec<_> =
            stream::iter(&work).then(|work| self.prepare_flagging(&work.table, &work.suite)).collect().await;
        let scanned = stream::iter(work.into_iter().zip(treatments)).map(move |(mut work, treatment)| async move {
            stream::iter(work.members.iter().copied()).for_each(turn).await;
            if located_at.elapsed() > COLUMNS_HOLD_FOR {
                work.described.clear();
            }
            let report = self.scan(&work, &treatment, self.pool.size / at_once).await;
            stream::iter(split(report.unwrap_or_else(|error| failure(&work.suite, &error)), &work.members, suites))
        });
        stream::iter(settled)
            .map(|unlocated| unlocated.report(suites))
            .chain(scanned.buffer_unordered(at_once).flatten())
    }

    /// The statements that [`Self::run`] would send for each table, and the Reports of checks that it would not get to.
    pub async fn rehearse(&self, suites: &[Suite]) -> (Vec<(TableId, Vec<String>)>, Vec<Report>) {
        let (work, settled) = self.locate(suites).await;
        let mut problems: Vec<_> = settled.into_iter().map(|unlocated| unlocated.report(suites).1).collect();
        let mut statements = Vec::new();
        for work in work {
            match self.describe(&work, 1, &self.limit()).await {
                Ok(tables) => {
                    let plan = Plan::new(&work.suite, &tables, self.pool.engine.dialect(), self.setting);
                    statements.push((work.table, plan.passes(&Readings::default()).iter().map(Pass::sql).collect()));
                    problems.push(Report { findings: plan.unplanned(), mishap: None });
                }
                Err(error) => problems.push(failure(&work.suite, &error)),
            }
        }
        (statements, problems)
    }

    async fn locate(&self, suites: &[Suite]) -> (Vec<Work>, Vec<Unlocated>) {
        let names: BTreeSet<_> =
            suites.iter().flat_map(|suite| referenced_names(suite).chain([&suite.table])).collect();
        // Of several tables, one that is slow to describe would hold up all. A run that writes may yet add columns.
        let is_alone = suites.first().is_some_and(|first| suites.iter().all(|suite| suite.table == first.table));
        let catalog = match is_alone && !self.pool.writable {
            true => Catalog::read_with_columns(&self.pool, &names, &self.limit()).await,
            false => Catalog::read(&self.pool, &names, &self.limit()).await,
        };
        let catalog = match catalog {
            Ok(catalog) => catalog,
            Err(error) => {
                let unlocated = |index| Unlocated { index, cause: without_rows(&error), mishap: mishap(&error) };
                return (Vec::new(), (0..suites.len()).map(unlocated).collect());
            }
        };
        let (mut work, mut settled) = (BTreeMap::new(), Vec::new());
        for (index, suite) in suites.iter().enumerate() {
            let table = match catalog.find(&suite.table) {
                Ok(table) => table,
                Err(Unanswerable(cause)) => {
                    settled.push(Unlocated { index, cause, mishap: None });
                    continue;
                }
            };
            let work = work.entry(table).or_insert_with(|| Work {
                table: table.clone(),
                members: Vec::new(),
                suite: Suite::empty(suite.table.clone()),
                referenced: HashMap::new(),
                described: catalog.described.clone(),
            });
            work.members.push(index);
            work.suite.add(&suite.checks, suite.flagging.as_ref());
            if work.suite.key.is_empty() {
                work.suite.key.clone_from(&suite.key);
            }
            work.referenced.extend(referenced_names(suite).map(|name| (name.clone(), catalog.find(name).cloned())));
        }
        let (mut work, excessive): (Vec<_>, Vec<_>) =
            work.into_values().partition(|work| work.suite.checks.len() <= MAX_CHECKS_PER_TABLE);
        for Work { members, suite, .. } in excessive {
            let cause = format!("the table has {} checks, and the limit is {MAX_CHECKS_PER_TABLE}", suite.checks.len());
            settled.extend(members.into_iter().map(|index| Unlocated { index, cause: cause.clone(), mishap: None }));
        }
        work.sort_by_key(|work| work.members[0]);
        (work, settled)
    }

    async fn describe(&self, work: &Work, connections: usize, limit: &Limit) -> Result<Tables, QueryError> {
        let ids = BTreeSet::from_iter(work.referenced.values().flatten().chain([&work.table]));
        let described: BTreeMap<_, _> = stream::iter(ids)
            .map(async |id| match work.described.get(id) {
                Some(table) => (id, Ok(table.clone())),
                None => (id, Catalog::describe(&self.pool, id, limit).await),
            })
            .buffer_unordered(if self.pool.engine.is_slow_to_answer() { connections } else { 1 })
            .collect()
            .await;
        let checked = described[&work.table].clone()?;
        if checked.columns.is_empty() {
            let cause = "it lists no column of the table, which may be unreadable or gone".to_owned();
            return Err(QueryError::Refused { summary: cause.clone(), detail: cause, row: None });
        }
        let mut referenced = HashMap::new();
        for (name, id) in &work.referenced {
            let table = match id {
                Ok(id) => match described[id].clone() {
                    Err(error @ (QueryError::Refused { .. } | QueryError::Unfit(_))) => {
                        Err(Unanswerable(without_rows(&error)))
                    }
                    described => Ok(described?),
                },
                Err(cause) => Err(cause.clone()),
            };
            referenced.insert(name.clone(), table);
        }
        Ok(Tables { checked, referenced })
    }

    async fn scan(&self, work: &Work, treatment: &Treatment, connections: usize) -> Result<Report, QueryError> {
        let limit = self.limit();
        let tables = self.describe(work, connections, &limit).await?;
        let plan = Plan::new(&work.suite, &tables, self.pool.engine.dialect(), self.setting);
        let mut taken = Taken::default();
        let tallies = self.flag(treatment, &plan, &mut taken, &limit).await;
        Measuring { pool: &self.pool, limit: &limit, plan: &plan }.take(connections, &mut taken).await;

        let mut findings = plan.findings(&taken.readings);
        plan.attach_sql(&mut findings);
        flagging::explain(treatment, &tallies, &work.suite, &mut findings);
        plan.attach_key_samples(&taken.samples, &mut findings);
        for sampling in plan.samplings(&findings, &taken.samples) {
            match async { self.pool.lease(&limit).await?.query(&sampling.sql(), &limit).await }.await {
                Ok(rows) => sampling.read(&rows, &mut findings),
                Err(error) => tracing::warn!(table = %work.table, %error, "the verdicts stand, but have no samples"),
            }
        }
        Ok(Report { findings, mishap: taken.mishap })
    }

    pub fn limit(&self) -> Limit {
        Limit::new(self.timeout, &self.stop)
    }
}

fn referenced_names(suite: &Suite) -> impl Iterator<Item = &TableName> {
    suite.checks.iter().filter_map(|check| check.rule.definition().referenced_table())
}

fn split(report: Report, members: &[usize], suites: &[Suite]) -> Vec<(usize, Report)> {
    let mut findings = report.findings.into_iter();
    let share = |&index: &usize| {
        let mut findings: Vec<_> = findings.by_ref().take(suites[index].checks.len()).collect();
        findings.iter_mut().for_each(|finding| finding.result.table = suites[index].table.to_string());
        (index, Report { findings, mishap: report.mishap.clone() })
    };
    members.iter().map(share).collect()
}

/// For an error in reading the catalog.
fn failure(suite: &Suite, error: &QueryError) -> Report {
    Report::of_error(suite, &without_rows(error), mishap(error))
}

/// The error in full, for a statement that read no row of a user's table and so can quote none.
pub fn without_rows(error: &QueryError) -> String {
    const MAX_CHARACTERS: usize = 500;
    match error {
        QueryError::Refused { detail, .. } => {
            format!("the warehouse refused the statement: {}", detail.chars().take(MAX_CHARACTERS).collect::<String>())
        }
        _ => error.to_string(),
    }
}

fn mishap(error: &QueryError) -> Option<Mishap> {
    match error {
        QueryError::Unreachable(_) => Some(Mishap::Unreachable(error.to_string())),
        QueryError::Interrupted(_) | QueryError::InDoubt(_) | QueryError::Locked | QueryError::Stopped => {
            Some(Mishap::Interrupted(error.to_string()))
        }
        QueryError::Refused { .. } | QueryError::Unfit(_) | QueryError::TimedOut(_) => None,
    }
}
