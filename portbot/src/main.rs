//! The `portbot` command: the server, the worker, and the commands that people use every day.

mod cli;
mod commands;
#[cfg(test)]
mod reference;

use std::process::ExitCode;

use clap::Parser;

use cli::{exit, runtime};
use commands::Cli;

fn main() -> ExitCode {
    exit::report(runtime::block_on(Cli::parse().run()))
}
