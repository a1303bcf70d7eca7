//! The engines: for each, a dialect and a driver. Nothing else talks to a warehouse.

mod address;
mod batch;
mod catalog;
mod decimals;
#[cfg(feature = "files")]
mod files;
mod http;
mod mysql;
mod pool;
mod postgres;
mod redshift;
mod snowflake;
mod sqlite;
mod trino;

use std::collections::BTreeSet;
use std::time::Duration;

use chrono_tz::Tz;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use secrecy::SecretString;
use sqlx::{AssertSqlSafe, Either, Row as _};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::batch::Batch;
pub use self::catalog::{Catalog, Declared, DeclaredKey};
pub use self::pool::{Lease, Pool};
use crate::plan::writing::WriteDialect;
use crate::plan::{Dialect, Row};
use crate::rules::{ColumnType, TableId, TableName};
use crate::suite::{EngineName, UnknownEngine};

pub fn engine(name: EngineName) -> Result<&'static dyn Engine, UnknownEngine> {
    Ok(match name {
        EngineName::Postgres => &postgres::Postgres,
        EngineName::Sqlite => &sqlite::Sqlite,
        EngineName::MySql => &mysql::MySql,
        EngineName::Trino => &trino::Trino,
        EngineName::Snowflake => &snowflake::Snowflake,
        EngineName::Redshift => &redshift::Redshift,
        #[cfg(feature = "files")]
        EngineName::Files => &files::Files,
        #[cfg(not(feature = "files"))]
        EngineName::Files => return Err(UnknownEngine::NotBuilt),
    })
}

/// What all connections of a run share.
pub struct Session {
    pub url: SecretString,
    /// The zone of users' SQL.
    pub zone: Tz,
    pub writable: bool,
    /// Names the run in the warehouse's history of queries.
    pub tag: String,
}

pub trait Engine: Sync {
    fn dialect(&self) -> &dyn Dialect;

    /// `None` if Assay only reads from this engine.
    fn write_dialect(&self) -> Option<&dyn WriteDialect> {
        None
    }

    /// True if a writer and any other connection would wait for one another.
    fn has_one_writer(&self) -> bool {
        false
    }

    /// True if a statement takes long to start, and a connection does not.
    fn is_slow_to_answer(&self) -> bool {
        false
    }

    /// Where the engine has transactions, the connection only reads outside [`Transactions::begin`].
    fn connect<'a>(&self, session: &'a Session) -> Reply<'a, Box<dyn Connection>>;

    /// Lists tables and views: catalog, schema, name, rank in the search path, and `1` if the catalog is not the
    /// connection's. It has at least those that are wanted as they are spelt, and with `widely` those that may be meant.
    fn tables_query(&self, wanted: &BTreeSet<&TableName>, widely: bool) -> String;

    /// Lists columns: name, declared type, base type, whether it is never NULL, whether it is collated, the
    /// unique indexes that it belongs to as a JSON array, whether it leads an ordered index, and the pages of the
    /// table's files as a JSON array. Truth is `1`. Unless they are in order, their place follows.
    fn columns_query(&self, table: &TableId) -> String;

    /// Lists declared keys, a row for each column in order: `p`, `u` or `f`, the key's name, the column, and for a
    /// foreign key the parent's schema, name and column. A row of `v` says that this is a view or a partition.
    fn keys_query(&self, _table: &TableId) -> Option<String> {
        None
    }

    /// True if what the engine calls a database is a schema.
    fn schemas_are_databases(&self) -> bool {
        false
    }

    fn column_type(&self, base_type: &str) -> ColumnType;
}

type Reply<'a, T> = BoxFuture<'a, Result<T, QueryError>>;

pub trait Connection: Send {
    /// Runs one statement, which selects only text. Once `limit` is reached, it is stopped on the server.
    fn query<'a>(&'a mut self, sql: &'a str, limit: &'a Limit) -> Reply<'a, Answer>;

    /// Without them, each statement that writes stands alone.
    fn transactions(&mut self) -> Option<&mut dyn Transactions> {
        None
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}

pub trait Transactions: Send {
    /// Starts a transaction that may write, and that waits [`LOCK_TIMEOUT`] for a lock. Closing undoes it.
    fn begin<'a>(&'a mut self, limit: &'a Limit) -> Reply<'a, ()>;

    /// Starts a transaction whose statements all read one state of the data.
    fn begin_reading<'a>(&'a mut self, _limit: &'a Limit) -> Reply<'a, ()> {
        Box::pin(async { Err(QueryError::Unfit("this engine is not read in slices".into())) })
    }

    /// Appends rows by the engine's fastest way.
    fn copy<'a>(&'a mut self, _table: &'a str, _batch: &'a Batch, _limit: &'a Limit) -> Reply<'a, ()> {
        Box::pin(async { Err(QueryError::Unfit("this engine takes no rows from a file".into())) })
    }

    fn commit(&mut self) -> Reply<'_, ()>;
}

/// How long a stop waits for the server to take the cancellation.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// While Assay waits for a lock, others may queue behind it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Answer {
    pub rows: Vec<Row>,
    /// How many rows the statement changed.
    pub affected: u64,
}

/// No message but a refusal's `detail` holds a row value, and none holds a password.
#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    #[error("cannot connect to the warehouse: {0}")]
    Unreachable(String),
    /// The statement is at fault, and the connection is still good.
    #[error("the warehouse stopped at {summary}")]
    Refused {
        summary: String,
        detail: String,
        /// The place in its batch of the row that was refused.
        row: Option<usize>,
    },
    /// Assay itself cannot use the table as it is.
    #[error("{0}")]
    Unfit(String),
    #[error("a lock could not be had within {} seconds", LOCK_TIMEOUT.as_secs())]
    Locked,
    #[error("the connection was lost while committing, so see for yourself whether the changes are there: {0}")]
    InDoubt(String),
    #[error("the connection to the warehouse was interrupted: {0}")]
    Interrupted(String),
    #[error("the table took longer than the Warehouse's timeout of {}, so its statement was cancelled", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("the run was stopped by a signal")]
    Stopped,
}

impl QueryError {
    /// Of a statement that commits as it ends.
    pub fn in_doubt(self) -> Self {
        match self {
            Self::Interrupted(cause) => Self::InDoubt(cause),
            Self::TimedOut(_) | Self::Stopped => Self::InDoubt(self.to_string()),
            refused => refused,
        }
    }
}

/// When to give up on a table.
#[derive(Clone)]
pub struct Limit {
    timeout: Duration,
    deadline: Instant,
    stop: CancellationToken,
}

impl Limit {
    pub fn new(timeout: Duration, stop: &CancellationToken) -> Self {
        Self { timeout, deadline: Instant::now() + timeout, stop: stop.clone() }
    }

    fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn check(&self) -> Result<(), QueryError> {
        match () {
            () if self.stop.is_cancelled() => Err(QueryError::Stopped),
            () if self.remaining().is_zero() => Err(QueryError::TimedOut(self.timeout)),
            () => Ok(()),
        }
    }

    pub async fn enforce<T>(&self, work: impl Future<Output = Result<T, QueryError>>) -> Result<T, QueryError> {
        self.check()?;
        tokio::select! {
            done = work => done,
            () = self.stop.cancelled() => Err(QueryError::Stopped),
            () = tokio::time::sleep_until(self.deadline) => Err(QueryError::TimedOut(self.timeout)),
        }
    }
}

/// The one place that vouches for generated SQL: names and literals are quoted by a dialect, and users' SQL has
/// been parsed as one expression.
fn generated(sql: &str) -> AssertSqlSafe<&str> {
    AssertSqlSafe(sql)
}

/// Runs one unnamed statement.
async fn answer<D>(
    connection: &mut D::Connection,
    sql: &str,
    affected: fn(&D::QueryResult) -> u64,
) -> Result<Answer, sqlx::Error>
where
    D: sqlx::Database + sqlx::database::HasStatementCache,
    D::Arguments: sqlx::IntoArguments<D>,
    for<'c> &'c mut D::Connection: sqlx::Executor<'c, Database = D>,
    usize: sqlx::ColumnIndex<D::Row>,
    for<'r> Option<&'r [u8]>: sqlx::Decode<'r, D>,
{
    let mut replies = sqlx::Executor::fetch_many(connection, sqlx::query(generated(sql)).persistent(false));
    let mut answer = Answer::default();
    while let Some(reply) = replies.try_next().await? {
        match reply {
            Either::Left(done) => answer.affected += affected(&done),
            Either::Right(row) => {
                // SQLite casts a blob to text without looking at it.
                let cell = |index| {
                    Ok(row
                        .try_get_unchecked::<Option<&[u8]>, _>(index)?
                        .map(|bytes| String::from_utf8_lossy(bytes).into()))
                };
                answer.rows.push((0..row.len()).map(cell).collect::<Result<_, sqlx::Error>>()?);
            }
        }
    }
    Ok(answer)
}
