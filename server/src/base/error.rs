//! The error that every feature returns. Building one logs nothing: whoever handles it does.

use std::fmt::Display;

use portbot_model::text::truncate;
use portbot_store::StoreError;

/// Messages quote what the caller sent, which can be of any length.
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    LeaseLost,
    ProtocolMismatch,
    LogDeleted,
    TooLarge,
    TooManyRequests,
    /// An outage that will pass.
    Unavailable,
    /// A bug, or damaged data.
    Internal,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    /// Safe to show to the caller.
    pub message: String,
    /// For the server's log only.
    pub cause: Option<String>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: truncate(&message.to_string(), MAX_MESSAGE_CHARS).into_owned(), cause: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unauthorized(message: impl ToString) -> Self {
        Self::new(ErrorKind::Unauthorized, message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn too_large(message: impl ToString) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Internal, "the server failed; its log has the cause").caused_by(cause)
    }

    fn caused_by(self, cause: impl Display) -> Self {
        Self { cause: Some(format!("{cause:#}")), ..self }
    }

    /// Whether the request was fine, and the server could not serve it.
    pub fn is_server_fault(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::Internal)
    }

    /// The text for the server's log.
    pub fn detail(&self) -> &str {
        self.cause.as_deref().unwrap_or(&self.message)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error.outage() {
            Some(outage) => {
                Self::unavailable(format!("{outage}; try again later, or tell the server's operator")).caused_by(error)
            }
            None => Self::internal(error),
        }
    }
}
