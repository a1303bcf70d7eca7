//! The engines: for each, a dialect and a driver. Nothing else talks to a warehouse.

mod address;
mod batch;
mod catalog;
mod decimals;
mod errors;
#[cfg(feature = "files")]
mod files;
mod http;
mod limit;
mod mysql;
mod pool;
mod postgres;
mod redshift;
mod snowflake;
mod sqlite;
mod statements;
mod trino;

use std::collections::BTreeSet;
use std::time::Duration;

use chrono_tz::Tz;
use futures::future::BoxFuture;
use secrecy::SecretString;

pub use self::batch::Batch;
pub use self::catalog::{Catalog, Declared, DeclaredKey};
pub use self::errors::QueryError;
pub use self::limit::Limit;
use self::limit::cancel_if_cut_short;
pub use self::pool::{Lease, Pool};
use self::statements::{answer, generated};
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
    /// table's files as a JSON array. Truth is `1`. Unless they are in order, their place follows, and
    /// then perhaps the three [`crate::rules::Misfits`].
    fn columns_query(&self, table: &TableId) -> String;

    /// Saves statements where they are slow to start: the cells of [`Self::tables_query`] and then those of
    /// [`Self::columns_query`], for the wanted tables alone.
    fn tables_and_columns_query(&self, _wanted: &BTreeSet<&TableName>) -> Option<String> {
        None
    }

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
