//! Jobs' logs: reading them, and moving or deleting them once they are finished.

mod read;
mod retention;

pub use read::{Logs, MAX_LOG_READ_BYTES};
pub use retention::Retention;
