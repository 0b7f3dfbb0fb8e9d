//! Runs one job, from its lease to its report. Nothing here talks to the server.

mod execution;
mod infra;
mod mentions;
mod patch;
mod reads;
mod runner;

pub use execution::Job;
pub use runner::Runner;
