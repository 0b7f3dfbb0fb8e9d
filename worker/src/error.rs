//! The ways in which a job can end early.

use std::fmt::Display;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    /// The worker is shutting down, or has lost the lease. Nothing is reported.
    #[error("the job was aborted")]
    Aborted,
    /// The worker or its tools failed, which says nothing about the commit.
    #[error("{0}")]
    Infra(String),
    /// The commit, or the patch on it, is at fault.
    #[error("{0}")]
    Build(String),
    /// `[prepare]` or `[build]` ran out of time, which is no error of the commit.
    #[error("{0}")]
    Timeout(String),
    /// The patch cannot be tested without the network, which it has not been allowed.
    #[error("{0}")]
    NeedsConsent(String),
}

pub type Result<T> = std::result::Result<T, JobError>;

/// `why` ends with a hint, which this continues.
pub fn no_sandbox(why: &str) -> JobError {
    JobError::Infra(format!("the sandbox cannot start: {why}, or set `enabled = false` in [sandbox]"))
}

pub trait OrInfra<T> {
    /// Turns an I/O error into an infra failure that reads "cannot `action`".
    fn or_infra(self, action: impl Display) -> Result<T>;
}

impl<T> OrInfra<T> for std::io::Result<T> {
    fn or_infra(self, action: impl Display) -> Result<T> {
        self.map_err(|error| JobError::Infra(format!("cannot {action}: {error}")))
    }
}
