//! Sends a statement through one of sqlx's drivers.

use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Either, Row as _};

use super::Answer;

/// The one place that vouches for generated SQL: names and literals are quoted by a dialect, and users' SQL has
/// been parsed as one expression.
pub(super) fn generated(sql: &str) -> AssertSqlSafe<&str> {
    AssertSqlSafe(sql)
}

/// Runs one unnamed statement.
pub(super) async fn answer<D>(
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
