//! The everyday commands, which all talk to a server.

mod change;
mod console;
mod import;
mod jobs;
mod login;
mod next;
mod open;
mod problems;
mod search;
mod status;
mod task_output;
mod tasks;
mod tokens;
mod tries;
mod workers;

use clap::CommandFactory;

use crate::exit::Exit;
use crate::runtime::block_on;
use crate::session::SessionArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what each port owes and how each target stands
    #[command(after_help = "Example:\n  portbot status")]
    Status(SessionArgs),
    /// Show the latest commits with each target's result
    #[command(after_help = "Example:\n  portbot console --from r34574 --limit 10")]
    Console(console::Args),
    /// Show the port task to do next
    #[command(after_help = "Example:\n  portbot next --port x87 --claim")]
    Next(next::Args),
    /// File, list and work tasks
    #[command(after_help = "Example:\n  portbot task list --port x87")]
    Task(tasks::Args),
    /// Have a patch, or this checkout's commits, built and tested; exit by the verdict
    #[command(after_help = "Examples:\n  portbot try --target x87\n  portbot try fix.patch --base r34571")]
    Try(tries::Args),
    /// Search commits, tasks and tests
    #[command(after_help = "Example:\n  portbot search frame markers")]
    Search(search::Args),
    /// List jobs, and read their results and logs
    #[command(after_help = "Example:\n  portbot job log 42 --follow")]
    Job(jobs::Args),
    /// List the references in port commits that resolve to nothing or contradict themselves
    #[command(after_help = "Example:\n  portbot problems")]
    Problems(SessionArgs),
    /// List the workers, and what each can serve
    #[command(after_help = "Example:\n  portbot workers")]
    Workers(SessionArgs),
    /// Have the server look at upstream now
    #[command(after_help = "Example:\n  git push && portbot sync")]
    Sync(SessionArgs),
    /// Open the dashboard in a browser, signed in
    #[command(after_help = "Example:\n  portbot open --print")]
    Open(open::Args),
    /// Save a server's address and a token for it
    #[command(after_help = "Example:\n  portbot login https://portbot.example.org < token.txt")]
    Login(login::Args),
    /// Create, list and revoke tokens
    #[command(after_help = "Example:\n  portbot token create ppc-box --role worker")]
    Token(tokens::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  portbot completions bash > ~/.local/share/bash-completion/completions/portbot")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        block_on(async {
            match self {
                Self::Status(args) => status::status(&args).await,
                Self::Console(args) => args.run().await,
                Self::Next(args) => return args.run().await,
                Self::Task(args) => return args.run().await,
                Self::Try(args) => return args.run().await,
                Self::Search(args) => return args.run().await,
                Self::Job(args) => args.run().await,
                Self::Problems(args) => problems::run(&args).await,
                Self::Workers(args) => workers::run(&args).await,
                Self::Sync(args) => return status::sync(&args).await,
                Self::Open(args) => args.run(),
                Self::Login(args) => args.run().await,
                Self::Token(args) => args.run().await,
                Self::Completions { shell } => completions(shell),
            }
            .map(|()| Exit::Yes)
        })
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Cli::command(), "portbot", &mut script);
    Ok(crate::output::raw(script)?)
}
