//! Runs statements on MySQL.

use chrono::Utc;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlQueryResult, MySqlSslMode};
use sqlx::{ConnectOptions, Connection as _};

use crate::warehouse::{
    Answer, CANCEL_TIMEOUT, Connection, LOCK_TIMEOUT, Limit, QueryError, Reply, Session, Transactions, address, answer,
    cancel_if_cut_short, generated,
};

/// The server's mode could change how a statement is read. `START TRANSACTION READ ONLY` would let DDL through.
/// Division and `avg` would keep four decimals.
const SESSION: &str = "SET sql_mode = '', autocommit = 1, transaction_read_only = ON, sql_auto_is_null = 0,
                       sql_select_limit = 18446744073709551615, div_precision_increment = 16";

struct Driver {
    connection: MySqlConnection,
    options: MySqlConnectOptions,
    identity: Identity,
}

/// The server's id, and the connection's.
type Identity = (String, u64);

const WHOAMI: &str = "SELECT @@server_uuid, connection_id()";

pub async fn connect(Session { url, zone, .. }: &Session) -> Result<Box<dyn Connection>, QueryError> {
    let url = address::parse(url)?;
    let mut options = MySqlConnectOptions::from_url(&url).map_err(address::bad_parameter)?.disable_statement_logging();
    if !url.query_pairs().any(|(key, _)| key == "ssl-mode" || key == "sslmode") {
        options = options.ssl_mode(MySqlSslMode::VerifyIdentity);
    }
    // A server knows zones by name only if someone has loaded them. Assay's own SQL is right at any fixed offset.
    options = options.charset("utf8mb4").timezone(Utc::now().with_timezone(zone).format("%:z").to_string());
    let open = async {
        let mut connection = options.connect().await?;
        sqlx::raw_sql(SESSION).execute(&mut connection).await?;
        let identity = sqlx::query_as(WHOAMI).fetch_one(&mut connection).await?;
        Ok((connection, identity))
    };
    let (connection, identity) =
        open.await.map_err(|error| address::unreachable(options.get_host(), options.get_port(), &error))?;
    Ok(Box::new(Driver { connection, options, identity }))
}

impl Connection for Driver {
    fn query<'a>(&'a mut self, sql: &'a str, limit: &'a Limit) -> Reply<'a, Answer> {
        async move {
            // It ends the statement if this process is killed. It comes late, since some functions answer it with a value.
            let timeout = format!("SET max_execution_time = {}", limit.remaining().as_millis() + 1000);
            let work = async {
                sqlx::raw_sql(generated(&timeout)).execute(&mut self.connection).await?;
                answer::<sqlx::MySql>(&mut self.connection, sql, MySqlQueryResult::rows_affected).await
            };
            let reply = limit.enforce(work.map_err(|error| classify(&error))).await;
            cancel_if_cut_short(reply, cancel(&self.options, &self.identity)).await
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
    /// Rows that stay as they are get no lock, and a value that does not fit its column is refused.
    fn begin<'a>(&'a mut self, limit: &'a Limit) -> Reply<'a, ()> {
        let begin = format!(
            "SET transaction_read_only = OFF, transaction_isolation = 'READ-COMMITTED', sql_mode = 'STRICT_ALL_TABLES',
                 lock_wait_timeout = {0}, innodb_lock_wait_timeout = {0}; START TRANSACTION",
            LOCK_TIMEOUT.as_secs()
        );
        limit
            .enforce(async move {
                sqlx::raw_sql(generated(&begin))
                    .execute(&mut self.connection)
                    .await
                    .map(drop)
                    .map_err(|error| classify(&error))
            })
            .boxed()
    }

    fn commit(&mut self) -> Reply<'_, ()> {
        async move {
            let commit = format!("COMMIT; {SESSION}, lock_wait_timeout = DEFAULT");
            sqlx::raw_sql(generated(&commit))
                .execute(&mut self.connection)
                .await
                .map(drop)
                .map_err(|error| classify(&error).in_doubt())
        }
        .boxed()
    }
}

/// Behind a load balancer, the same number on another replica is someone else's.
async fn cancel(options: &MySqlConnectOptions, (server, id): &Identity) -> Result<(), sqlx::Error> {
    loop {
        let mut other = options.connect().await?;
        if sqlx::query_as::<_, Identity>(WHOAMI).fetch_one(&mut other).await?.0 == *server {
            sqlx::raw_sql(generated(&format!("KILL QUERY {id}"))).execute(&mut other).await?;
            return other.close().await;
        }
        other.close().await?;
        tokio::time::sleep(CANCEL_TIMEOUT / 20).await;
    }
}

/// By number, since the text may quote a row.
fn classify(error: &sqlx::Error) -> QueryError {
    let Some(refusal) = error.as_database_error().and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>())
    else {
        return QueryError::Interrupted(error.to_string());
    };
    let meaning = match refusal.number() {
        1205 => return QueryError::Locked,
        1053 | 1213 | 1317 | 3024 | 4031 => {
            return QueryError::Interrupted(format!(
                "the server ended the statement (MySQL error {})",
                refusal.number()
            ));
        }
        1142 | 1143 | 1227 | 1370 => "a lack of privileges",
        1242 => "a subquery that gave more than one row",
        1690 => "a number out of range",
        1792 => "an attempt to write, which checks may not do",
        1038 | 1114 => "a lack of memory or disk",
        3698 | 3699 => "a pattern that needs more than regexp_stack_limit or regexp_time_limit",
        _ => "an error",
    };
    let summary = format!("{meaning} (MySQL error {})", refusal.number());
    QueryError::Refused { summary, detail: refusal.message().into(), row: None }
}
