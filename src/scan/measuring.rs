//! Sends a plan's statements, and keeps a broken check from spoiling those that share its scan.

use futures::{StreamExt, stream};

use super::{mishap, without_rows};
use crate::plan::{Pass, Plan, QuickScan, Row, SampleRows, Statement};
use crate::rules::{Readings, Unanswerable};
use crate::suite::Mishap;
use crate::warehouse::{Lease, Limit, Pool, QueryError};

pub struct Measuring<'a> {
    pub pool: &'a Pool,
    pub limit: &'a Limit,
    pub plan: &'a Plan<'a>,
}

#[derive(Default)]
pub struct Taken {
    pub readings: Readings,
    pub samples: SampleRows,
    pub mishap: Option<Mishap>,
}

enum Answer {
    Rows(Vec<Row>),
    /// Refused before any row was read.
    Unsound(QueryError),
    Failed(QueryError),
}

type Answers<'s> = Vec<(Statement<'s>, Answer)>;

impl<'a> Measuring<'a> {
    pub async fn take(&self, connections: usize, taken: &mut Taken) {
        let passes = self.plan.passes(&taken.readings);
        let at_once = self.plan.worth_at_once(&passes).min(connections);
        let passes = stream::iter(passes).map(|pass| self.pass(pass));
        let (totals, answers): (Vec<_>, Vec<_>) = passes.buffer_unordered(at_once).unzip().await;
        totals.into_iter().flatten().for_each(|(scan, total)| scan.read(total, &mut taken.readings));
        for (statement, answer) in answers.into_iter().flatten() {
            match answer {
                Answer::Rows(rows) => statement.read(rows, &mut taken.readings, &mut taken.samples),
                Answer::Unsound(error) => statement.fail(&Unanswerable(without_rows(&error)), &mut taken.readings),
                Answer::Failed(error) => {
                    statement.fail(&Unanswerable(error.to_string()), &mut taken.readings);
                    taken.mishap = taken.mishap.take().or(mishap(&error));
                }
            }
        }
    }

    /// What a shortcut leaves open, or if it is refused everything, goes the plain way.
    async fn pass(&self, pass: Pass<'a>) -> (Option<(QuickScan<'a>, Row)>, Answers<'a>) {
        let scan = match pass {
            Pass::Plain(statement) => return (None, self.answer(statement).await),
            Pass::Quick(scan) => scan,
        };
        let total = match self.quickly(&scan).await {
            Ok(total) => total,
            Err(QueryError::Refused { summary, .. }) => {
                tracing::debug!(summary, "a shortcut was refused");
                Row::new()
            }
            Err(error) => {
                let failed = |statement| (statement, Answer::Failed(error.clone()));
                return (None, self.plan.statements(scan.measures).into_iter().map(failed).collect());
            }
        };
        let plain = stream::iter(self.plan.statements(scan.unsettled(&total))).then(|statement| self.answer(statement));
        (Some((scan, total)), plain.concat().await)
    }

    async fn quickly(&self, scan: &QuickScan<'_>) -> Result<Row, QueryError> {
        let (mut lease, mut total) = (self.pool.lease(self.limit).await?, None);
        if scan.is_sliced() {
            lease.begin_reading(self.limit).await?;
        }
        for sql in scan.statements() {
            total = lease
                .query(&sql, self.limit)
                .await?
                .into_iter()
                .fold(total, |total, slice| Some(scan.add(total, slice)));
        }
        if scan.is_sliced() {
            lease.commit().await?;
        }
        Ok(total.unwrap_or_default())
    }

    async fn answer<'s>(&self, statement: Statement<'s>) -> Answers<'s> {
        let mut lease = match self.pool.lease(self.limit).await {
            Ok(lease) => lease,
            Err(error) => return vec![(statement, Answer::Failed(error))],
        };
        if let Some(screening) = statement.screening() {
            match lease.query(&screening, self.limit).await {
                Ok(rows) if rows.is_empty() => {
                    return vec![(statement.clone(), Answer::Rows(statement.answer_of_nothing()))];
                }
                Ok(_) | Err(QueryError::Refused { .. }) => {}
                Err(error) => return vec![(statement, Answer::Failed(error))],
            }
        }
        match lease.query(&statement.sql(), self.limit).await {
            Ok(rows) => vec![(statement, Answer::Rows(rows))],
            // A column that may not be shown must not cost the verdict.
            Err(QueryError::Refused { .. }) => {
                self.isolate(&mut lease, statement.without_samples().unwrap_or(statement)).await
            }
            Err(error) => vec![(statement, Answer::Failed(error))],
        }
    }

    /// Finding the measures that the engine refuses on sight costs no scan, and the rest still share one. Only a
    /// measure that breaks on some row has to be found by running halves.
    async fn isolate<'s>(&self, lease: &mut Lease<'_>, statement: Statement<'s>) -> Answers<'s> {
        let (mut answers, mut sound) = (Vec::new(), Vec::new());
        for (part, answer) in self.bisect(lease, statement, Statement::rehearsal).await {
            match answer {
                Ok(_) => sound.push(part),
                Err(error @ QueryError::Refused { .. }) => answers.push((part, Answer::Unsound(error))),
                Err(error) => answers.push((part, Answer::Failed(error))),
            }
        }
        if let Some(rest) = Statement::rejoin(sound) {
            let parts = self.bisect(lease, rest, Statement::sql).await;
            answers.extend(
                parts.into_iter().map(|(part, answer)| (part, answer.map_or_else(Answer::Failed, Answer::Rows))),
            );
        }
        answers
    }

    /// Halves a refused statement until each part is answered or is a single measure.
    async fn bisect<'s>(
        &self,
        lease: &mut Lease<'_>,
        statement: Statement<'s>,
        sql: fn(&Statement<'s>) -> String,
    ) -> Vec<(Statement<'s>, Result<Vec<Row>, QueryError>)> {
        let (mut waiting, mut done) = (vec![statement], Vec::new());
        while let Some(part) = waiting.pop() {
            let answer = lease.query(&sql(&part), self.limit).await;
            match part.halves() {
                Some(halves) if matches!(answer, Err(QueryError::Refused { .. })) => waiting.extend(halves),
                _ => done.push((part, answer)),
            }
        }
        done
    }
}
