//! What can go wrong with a statement, by what follows from it.

use std::time::Duration;

use super::LOCK_TIMEOUT;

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
