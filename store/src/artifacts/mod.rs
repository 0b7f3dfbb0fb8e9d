//! Stores the logs of jobs, and the files that are kept of them.
//!
//! A growing log is always in the database, so no job waits for the log store or fails because of it. A finished log
//! moves to the log store, if there is one.

mod archive;
mod chunks;
mod file_rows;
mod files;
mod logs;

pub use chunks::{Appended, PackedLog};
pub use file_rows::ArtifactRow;
pub use files::Files;
pub use logs::Logs;
