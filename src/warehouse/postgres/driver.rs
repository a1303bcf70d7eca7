//! Runs statements on PostgreSQL, directly or through a pooler in transaction mode.
//!
//! sqlx syncs between Parse and Bind. Outside a transaction a pooler may switch server connections there, and the
//! answer is then another client's. So each statement is unnamed and has a transaction of its own, which also
//! scopes its settings.

use std::time::Duration;

use chrono_tz::Tz;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use sqlx::postgres::{PgConnectOptions, PgConnection, PgQueryResult};
use sqlx::{ConnectOptions, Connection as _};

use super::{Postgres, errors, writing};
use crate::plan::{Dialect, text_literal};
use crate::warehouse::{
    Answer, Batch, Connection, LOCK_TIMEOUT, Limit, QueryError, Reply, Session, Transactions, address, answer,
    cancel_if_cut_short, generated,
};

struct Driver {
    connection: PgConnection,
    options: PgConnectOptions,
    zone: Tz,
    /// The condition that finds the open transaction in `pg_stat_activity`.
    running: Option<String>,
}

pub async fn connect(Session { url, zone, .. }: &Session) -> Result<Box<dyn Connection>, QueryError> {
    let options = PgConnectOptions::from_url(&address::parse(url)?).map_err(address::bad_parameter)?;
    let name = options.get_application_name().unwrap_or("assay").to_owned();
    // PgBouncer refuses the startup parameter extra_float_digits.
    let options = options.application_name(&name).extra_float_digits(None).disable_statement_logging();
    let connection = options
        .connect()
        .await
        .map_err(|error| address::unreachable(options.get_host(), options.get_port(), &error))?;
    Ok(Box::new(Driver { connection, options, zone: *zone, running: None }))
}

impl Connection for Driver {
    fn query<'a>(&'a mut self, sql: &'a str, limit: &'a Limit) -> Reply<'a, Answer> {
        async move {
            let answer = limit
                .enforce(self.transact(sql, limit.remaining()).map_err(|error| errors::of_statement(&error, limit)))
                .await;
            cancel_if_cut_short(answer, self.cancel()).await
        }
        .boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.connection.close().map(drop).boxed()
    }

    fn transactions(&mut self) -> Option<&mut dyn Transactions> {
        Some(self)
    }
}

impl Transactions for Driver {
    fn begin<'a>(&'a mut self, limit: &'a Limit) -> Reply<'a, ()> {
        // A process that is frozen must not hold its locks for ever.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;
             SET LOCAL lock_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = '5min'",
            LOCK_TIMEOUT.as_millis()
        );
        limit
            .enforce(async move {
                self.open(&begin, limit.remaining()).await.map_err(|error| errors::of_statement(&error, limit))
            })
            .boxed()
    }

    fn begin_reading<'a>(&'a mut self, limit: &'a Limit) -> Reply<'a, ()> {
        let begun = self.open("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", limit.remaining());
        limit.enforce(begun.map_err(|error| errors::of_statement(&error, limit))).boxed()
    }

    fn copy<'a>(&'a mut self, table: &'a str, batch: &'a Batch, limit: &'a Limit) -> Reply<'a, ()> {
        async move {
            let columns: Vec<_> = batch.columns.iter().map(|name| Postgres.quote(name)).collect();
            let copy = async {
                let mut copy =
                    self.connection.copy_in_raw(&format!("COPY {table} ({}) FROM STDIN", columns.join(", "))).await?;
                copy.send(writing::copy_text(batch)).await?;
                copy.finish().await.map(drop)
            };
            let copied = limit.enforce(copy.map_err(|error| errors::of_copy(&error, &batch.columns, limit))).await;
            cancel_if_cut_short(copied, self.cancel()).await
        }
        .boxed()
    }

    fn commit(&mut self) -> Reply<'_, ()> {
        self.running = None;
        sqlx::raw_sql("COMMIT")
            .execute(&mut self.connection)
            .map(|done| done.map(drop).map_err(|error| errors::of_commit(&error)))
            .boxed()
    }
}

impl Driver {
    /// The extended protocol takes one statement only, whatever the text holds.
    async fn transact(&mut self, sql: &str, timeout: Duration) -> Result<Answer, sqlx::Error> {
        if self.running.is_some() {
            return answer::<sqlx::Postgres>(&mut self.connection, sql, PgQueryResult::rows_affected).await;
        }
        let answer = match self.open("BEGIN READ ONLY", timeout).await {
            Ok(()) => answer::<sqlx::Postgres>(&mut self.connection, sql, PgQueryResult::rows_affected).await,
            Err(error) => Err(error),
        };
        let ended = sqlx::raw_sql("ROLLBACK").execute(&mut self.connection).await;
        self.running = None;
        answer.and_then(|answer| ended.map(|_| answer))
    }

    async fn open(&mut self, begin: &str, timeout: Duration) -> Result<(), sqlx::Error> {
        // Row security would hide rows without a word, and compiling hundreds of aggregates costs more than it saves.
        // The connection check ends the statement if this process is killed; only some servers have it.
        let begin = format!(
            "{begin};
             SET LOCAL statement_timeout = {}; SET LOCAL TimeZone = {}; SET LOCAL standard_conforming_strings = on;
             SET LOCAL extra_float_digits = 1; SET LOCAL row_security = off; SET LOCAL jit = off;
             SELECT format('pid = %s AND xact_start = %L', pg_backend_pid(), now()),
                    CASE WHEN current_setting('client_connection_check_interval', true) = '0' AND version() LIKE '%linux%'
                         THEN set_config('client_connection_check_interval', '1000', true) END",
            timeout.as_millis() + 1,
            text_literal(self.zone.name()),
        );
        let rows = sqlx::raw_sql(generated(&begin)).fetch_all(&mut self.connection).await?;
        self.running = rows.first().map(|row| sqlx::Row::try_get(row, 0)).transpose()?;
        Ok(())
    }

    /// Behind a pooler the same process may serve another client by now, so the transaction's start must match too.
    async fn cancel(&mut self) -> Result<(), sqlx::Error> {
        let Some(running) = self.running.take() else { return Ok(()) };
        let mut other = self.options.connect().await?;
        let cancel = format!("SELECT pg_cancel_backend(pid) FROM pg_catalog.pg_stat_activity WHERE {running}");
        sqlx::raw_sql(generated(&cancel)).execute(&mut other).await?;
        other.close().await
    }
}
