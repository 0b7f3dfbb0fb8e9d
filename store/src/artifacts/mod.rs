//! Stores the logs of jobs.
//!
//! A growing log is always in the database, so no job waits for the log store or fails because of it. A finished log
//! moves to the log store, if there is one.

mod archive;
mod chunks;
mod logs;

pub use chunks::{Appended, PackedLog};
pub use logs::Logs;
