//! Ends a table's statements at its timeout, or on a signal.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{CANCEL_TIMEOUT, QueryError};

/// When to give up on a table.
#[derive(Clone)]
pub struct Limit {
    pub(super) timeout: Duration,
    deadline: Instant,
    stop: CancellationToken,
}

impl Limit {
    pub fn new(timeout: Duration, stop: &CancellationToken) -> Self {
        Self { timeout, deadline: Instant::now() + timeout, stop: stop.clone() }
    }

    pub(super) fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(super) fn check(&self) -> Result<(), QueryError> {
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

/// Closing the connection would leave the statement running.
pub(super) async fn cancel_if_cut_short<T>(
    reply: Result<T, QueryError>,
    cancel: impl Future<Output = Result<(), sqlx::Error>>,
) -> Result<T, QueryError> {
    if matches!(reply, Err(QueryError::Stopped | QueryError::TimedOut(_)))
        && !matches!(tokio::time::timeout(CANCEL_TIMEOUT, cancel).await, Ok(Ok(())))
    {
        tracing::warn!("could not cancel the statement; the server's own timeout will end it");
    }
    reply
}
