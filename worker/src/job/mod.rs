//! Runs one job, from its lease to its report. Nothing here talks to the server.

mod build;
mod copy;
mod execution;
mod half_written;
mod infra;
mod mentions;
mod patch;
mod prepare;
mod reads;
mod repro;
mod runner;

pub use execution::{Job, Repro, ReproMode};
pub use runner::Runner;
