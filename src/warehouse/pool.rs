//! The connections of one run, opened as they are needed.

use std::sync::Mutex;
use std::time::Duration;

use chrono_tz::Tz;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinSet;

use super::{Answer, Batch, Connection, Engine, Limit, QueryError, Session, Transactions, engine};
use crate::plan::Row;
use crate::suite::{EngineName, UnknownEngine};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Pool {
    pub engine: &'static dyn Engine,
    pub size: usize,
    pub writable: bool,
    session: Session,
    slots: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Box<dyn Connection>>,
    /// Slots that were given up because the server allowed no further connection.
    retired: usize,
    /// Set when not even one connection could be made, so that the remaining tables fail at once.
    down: Option<QueryError>,
    closing: JoinSet<()>,
}

/// The use of one connection. Dropping it undoes a transaction that was not committed.
pub struct Lease<'a> {
    pool: &'a Pool,
    connection: Option<Box<dyn Connection>>,
    in_transaction: bool,
    _slot: SemaphorePermit<'a>,
}

impl Pool {
    pub fn zone(&self) -> Tz {
        self.session.zone
    }

    pub fn new(url: &SecretString, zone: Tz, size: u32, writable: bool) -> Result<Self, UnknownEngine> {
        // A Secret made from a file or by `echo` ends in a newline.
        let url = url.expose_secret().trim();

        let engine = engine(EngineName::of_url(url)?)?;
        let size = if writable && engine.has_one_writer() { 1 } else { size.max(1) as usize };
        let session = Session { url: url.into(), zone, writable, tag: "assay".into() };
        Ok(Self { engine, size, writable, session, slots: Semaphore::new(size), state: Mutex::default() })
    }

    pub fn name_run(&mut self, run: &str) {
        self.session.tag = format!("assay run {run}");
    }

    pub async fn lease(&self, limit: &Limit) -> Result<Lease<'_>, QueryError> {
        limit.enforce(self.next_free(limit)).await
    }

    pub async fn close(&self) {
        let State { idle, closing, .. } = std::mem::take(&mut *self.state());
        closing.join_all().await;
        futures::future::join_all(idle.into_iter().map(Connection::close)).await;
    }

    async fn next_free(&self, limit: &Limit) -> Result<Lease<'_>, QueryError> {
        loop {
            let slot = self.slots.acquire().await.map_err(|_| QueryError::Stopped)?;
            let (idle, down) = {
                let mut state = self.state();
                (state.idle.pop(), state.down.clone())
            };
            let connection = match (idle, down) {
                (Some(connection), _) => Ok(connection),
                (None, Some(cause)) => return Err(cause),
                (None, None) => self.connect(limit).await,
            };
            let mut state = self.state();
            match connection.or_else(|cause| state.idle.pop().ok_or(cause)) {
                Ok(connection) => {
                    return Ok(Lease { pool: self, connection: Some(connection), in_transaction: false, _slot: slot });
                }
                // Others hold connections, so make do with theirs.
                Err(_) if self.slots.available_permits() + state.retired + 1 < self.size => {
                    state.retired += 1;
                    slot.forget();
                }
                Err(cause) => return Err(state.down.insert(cause).clone()),
            }
        }
    }

    async fn connect(&self, limit: &Limit) -> Result<Box<dyn Connection>, QueryError> {
        // Before the table's time is up, so that a silent host is not taken for a slow table.
        let patience = CONNECT_TIMEOUT.min(limit.timeout.mul_f32(0.9));
        let silent = |_| QueryError::Unreachable(format!("no answer within {:.0} seconds", patience.as_secs_f32()));
        tokio::time::timeout(patience, self.engine.connect(&self.session)).await.map_err(silent)?
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Lease<'_> {
    pub async fn query(&mut self, sql: &str, limit: &Limit) -> Result<Vec<Row>, QueryError> {
        Ok(self.run_all(&[sql], limit).await?.rows)
    }

    /// Gives the answer of the last.
    pub async fn run_all(&mut self, statements: &[impl AsRef<str>], limit: &Limit) -> Result<Answer, QueryError> {
        let mut last = Answer::default();
        for sql in statements.iter().map(AsRef::as_ref) {
            let started = std::time::Instant::now();
            let answer = self.connection(limit).await?.query(sql, limit).await;
            // What follows CASE in an UPDATE may quote the audit column.
            let logged = if sql.starts_with("UPDATE") { sql.split("CASE").next().unwrap_or_default() } else { sql };
            tracing::debug!(elapsed = ?started.elapsed(), sql = logged);
            last = self.settle(answer)?;
        }
        Ok(last)
    }

    pub async fn begin(&mut self, limit: &Limit) -> Result<(), QueryError> {
        debug_assert!(self.pool.writable);
        let Some(transactions) = self.connection(limit).await?.transactions() else { return Ok(()) };
        let begun = transactions.begin(limit).await;
        self.in_transaction = true;
        self.settle(begun)
    }

    pub async fn begin_reading(&mut self, limit: &Limit) -> Result<(), QueryError> {
        let begun = self.transactions(limit).await?.begin_reading(limit).await;
        self.in_transaction = true;
        self.settle(begun)
    }

    pub async fn copy(&mut self, table: &str, batch: &Batch, limit: &Limit) -> Result<(), QueryError> {
        let copied = self.transactions(limit).await?.copy(table, batch, limit).await;
        self.settle(copied)
    }

    pub async fn commit(&mut self) -> Result<(), QueryError> {
        if !self.in_transaction {
            return Ok(());
        }
        self.connection
            .as_mut()
            .and_then(|connection| connection.transactions())
            .ok_or_else(transaction_lost)?
            .commit()
            .await?;
        self.in_transaction = false;
        Ok(())
    }

    async fn connection(&mut self, limit: &Limit) -> Result<&mut Box<dyn Connection>, QueryError> {
        limit.check()?;
        if self.connection.is_none() && !self.in_transaction {
            self.connection = Some(limit.enforce(self.pool.connect(limit)).await?);
        }
        self.connection.as_mut().ok_or_else(transaction_lost)
    }

    async fn transactions(&mut self, limit: &Limit) -> Result<&mut dyn Transactions, QueryError> {
        self.connection(limit).await?.transactions().ok_or_else(transaction_lost)
    }

    /// After any error but a refusal, the connection's state is unknown.
    fn settle<T>(&mut self, reply: Result<T, QueryError>) -> Result<T, QueryError> {
        if !matches!(reply, Ok(_) | Err(QueryError::Refused { .. } | QueryError::Unfit(_))) {
            self.discard();
        }
        reply
    }

    fn discard(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.pool
                .state()
                .closing
                .spawn(async { _ = tokio::time::timeout(CLOSE_TIMEOUT, connection.close()).await });
        }
    }
}

fn transaction_lost() -> QueryError {
    QueryError::Interrupted("the transaction was lost".into())
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.in_transaction {
            self.discard();
        }
        self.pool.state().idle.extend(self.connection.take());
    }
}
