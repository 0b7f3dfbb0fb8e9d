//! Portbot's vocabulary, configuration and API messages. Nothing here does I/O.

#[macro_use]
mod words;

pub mod api;
pub mod config;
mod sha;
pub mod text;

pub use sha::{ParseShaError, Sha};
pub use words::{LedgerState, Outcome, Purpose, Status, UnknownWord};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

pub const DAY_MS: Millis = 24 * 3600 * 1000;

#[doc(hidden)]
pub mod macro_support {
    pub use {serde, utoipa};

    pub use crate::words::spells;
}
