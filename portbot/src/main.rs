//! The `portbot` command: the server, the worker and the everyday verbs.

mod config_file;
mod connection;
mod draft;
mod exit;
mod home;
mod input;
mod ledger;
mod output;
#[cfg(test)]
mod reference;
mod regressions;
mod results;
mod runtime;
mod service;
mod session;
mod test_command;
mod verbs;
mod wording;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Storing a run is mostly small allocations, at which this is quicker. It serves libgit2 and SQLite too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Track ports and regressions for a JIT on less common CPUs
#[derive(Parser)]
#[command(name = "portbot", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Verbs(verbs::Command),
    Test(test_command::Args),
    #[command(flatten)]
    Regressions(regressions::Command),
    #[command(flatten)]
    Service(service::Command),
    #[command(flatten)]
    Worker(worker::Command),
    #[command(flatten)]
    Ledger(ledger::Command),
    #[command(flatten)]
    Draft(draft::Command),
    #[command(flatten)]
    Results(results::Command),
}

fn main() -> ExitCode {
    exit::report(match Cli::parse().command {
        Command::Verbs(command) => command.run(),
        Command::Test(args) => args.run(),
        Command::Regressions(command) => command.run(),
        Command::Service(command) => command.run(),
        Command::Worker(command) => command.run(),
        Command::Ledger(command) => command.run(),
        Command::Draft(command) => command.run(),
        Command::Results(command) => command.run(),
    })
}
