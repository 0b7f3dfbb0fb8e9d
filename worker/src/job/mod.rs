//! Runs one job, from its lease to its report. Nothing here talks to the server.

mod execution;
mod infra;
mod mentions;
mod patch;
mod reads;
mod repro;
mod runner;

pub use execution::{Job, Repro, ReproMode};
pub use runner::Runner;
