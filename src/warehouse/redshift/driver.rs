//! Runs statements on Redshift, through PostgreSQL's simple protocol: preparing one would have sqlx ask the catalog
//! for things that Redshift lacks.

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow, PgSslMode};
use sqlx::{Column, ConnectOptions, Connection as _, Either, Row as _, TypeInfo};

use super::LISTING;
use crate::plan::{Row, escaped_literal};
use crate::warehouse::postgres::errors;
use crate::warehouse::{
    Answer, Connection, LOCK_TIMEOUT, Limit, QueryError, Reply, Session, Transactions, address, cancel_if_cut_short,
    decimals, generated,
};

struct Driver {
    connection: PgConnection,
    options: PgConnectOptions,
    process: String,
    schema: String,
    is_writing: bool,
}

pub async fn connect(Session { url, zone, tag, .. }: &Session) -> Result<Box<dyn Connection>, QueryError> {
    let url = address::parse(url)?;
    let mut options = PgConnectOptions::from_url(&url).map_err(address::bad_parameter)?;
    if !url.query_pairs().any(|(key, _)| key == "sslmode" || key == "ssl-mode") {
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    let options = options.port(url.port().unwrap_or(5439)).application_name(tag).disable_statement_logging();
    let open = async {
        let mut connection = options.connect().await?;
        let start =
            format!("SET timezone = {}; SELECT pg_backend_pid(), current_schema()", escaped_literal(zone.name()));
        let mut cells = run(&mut connection, &start).await?.rows.concat().into_iter().flatten();
        Ok((connection, cells.next().unwrap_or_default(), cells.next().unwrap_or_default()))
    };
    let (connection, process, schema) =
        open.await.map_err(|error| address::unreachable(options.get_host(), options.get_port(), &error))?;
    Ok(Box::new(Driver { connection, options, process, schema, is_writing: false }))
}

impl Connection for Driver {
    fn query<'a>(&'a mut self, sql: &'a str, limit: &'a Limit) -> Reply<'a, Answer> {
        async move {
            let answer = limit.enforce(self.transact(sql, limit)).await;
            let cancel = async {
                let mut other = self.options.connect().await?;
                run(&mut other, &format!("SELECT pg_cancel_backend({})", self.process)).await?;
                other.close().await
            };
            cancel_if_cut_short(answer, cancel).await
        }
        .boxed()
    }

    fn transactions(&mut self) -> Option<&mut dyn Transactions> {
        Some(self)
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        self.connection.close().map(drop).boxed()
    }
}

impl Driver {
    async fn transact(&mut self, sql: &str, limit: &Limit) -> Result<Answer, QueryError> {
        let listing = sql
            .strip_prefix(LISTING)
            .map(|rest| LISTING.replace("current_schema()", &escaped_literal(&self.schema)) + rest);
        let (sql, connection) = (listing.as_deref().unwrap_or(sql), &mut self.connection);
        // There is no timeout for locks, and others would queue behind this one.
        let is_locking = sql.starts_with("ALTER TABLE");
        let timeout = if is_locking { LOCK_TIMEOUT } else { limit.remaining() };
        let work = async {
            run(connection, &format!("SET statement_timeout = {}", timeout.as_millis() + 1)).await?;
            if self.is_writing {
                return run(connection, sql).await;
            }
            match undone(connection, "BEGIN READ ONLY", sql).await {
                // Redshift's own scratch tables count as writing. Its functions cannot write.
                Err(error) if error.to_string().contains("transaction is read-only") => {
                    undone(connection, "BEGIN", sql).await
                }
                answer => answer,
            }
        };
        work.await.map_err(|error| match error.as_database_error().and_then(|refusal| refusal.code()) {
            Some(code) if is_locking && code == "57014" => QueryError::Locked,
            _ => classify(errors::of_statement(&error, limit)),
        })
    }
}

async fn undone(connection: &mut PgConnection, begin: &str, sql: &str) -> Result<Answer, sqlx::Error> {
    run(connection, begin).await?;
    let answer = run(connection, sql).await;
    run(connection, "ROLLBACK").await.and(answer)
}

impl Transactions for Driver {
    fn begin<'a>(&'a mut self, limit: &'a Limit) -> Reply<'a, ()> {
        self.is_writing = true;
        limit
            .enforce(
                run(&mut self.connection, "BEGIN READ WRITE")
                    .map_ok(drop)
                    .map_err(|error| errors::of_statement(&error, limit)),
            )
            .boxed()
    }

    fn commit(&mut self) -> Reply<'_, ()> {
        self.is_writing = false;
        run(&mut self.connection, "COMMIT").map_ok(drop).map_err(|error| classify(errors::of_commit(&error))).boxed()
    }
}

/// A clash with another writer has no SQLSTATE of its own.
fn classify(error: QueryError) -> QueryError {
    match error {
        QueryError::Refused { detail, .. } if detail.starts_with("1023") => {
            QueryError::Interrupted("another transaction wrote to the table (Redshift error 1023)".into())
        }
        other => other,
    }
}

async fn run(connection: &mut PgConnection, sql: &str) -> Result<Answer, sqlx::Error> {
    let (mut replies, mut answer) = (sqlx::raw_sql(generated(sql)).fetch_many(connection), Answer::default());
    while let Some(reply) = replies.try_next().await? {
        match reply {
            Either::Left(done) => answer.affected += done.rows_affected(),
            Either::Right(row) => answer.rows.push(cells(&row)?),
        }
    }
    Ok(answer)
}

fn cells(row: &PgRow) -> Result<Row, sqlx::Error> {
    let cell = |column: &sqlx::postgres::PgColumn| {
        Ok(row.try_get_unchecked::<Option<String>, _>(column.ordinal())?.map(|text| match column.type_info().name() {
            "FLOAT4" => decimals::shortest::<f32>(text),
            "FLOAT8" => decimals::shortest::<f64>(text),
            "BOOL" => (text == "t").to_string(),
            _ => text,
        }))
    };
    row.columns().iter().map(cell).collect()
}
