//! The commands that run a server in this process, and those that look after one.

mod backup;
mod control;
mod database;
mod demo;
mod local;
mod run;
mod serve;

use crate::exit::Exit;
use crate::runtime::block_on;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Follow upstream, hand out jobs, and serve the dashboard and the API
    #[command(after_help = "Example:\n  portbot serve --config portbot.toml --workers 2")]
    Serve(Box<serve::Args>),
    /// Build and test commits once, with no server left running
    #[command(after_help = "Example:\n  portbot run --range r34565..r34574 --target x87")]
    Run(run::Args),
    /// Serve a small JIT whose history shows what Portbot does
    #[command(after_help = "Example:\n  portbot demo --dir /tmp/portbot-demo")]
    Demo(demo::Args),
    /// Have a server read its configuration again, and keep the old one if the new one is bad
    #[command(after_help = "Example:\n  portbot reload")]
    Reload(control::ReloadArgs),
    /// Exit with 0 if a server is ready or a worker is in touch with its server, and else with 1
    #[command(after_help = "Examples:\n  portbot health --server http://127.0.0.1:8087\n  portbot health --worker")]
    Health(control::HealthArgs),
    /// Save the database to a file, while servers go on running
    #[command(after_help = "Example:\n  portbot backup portbot.backup")]
    Backup(backup::BackupArgs),
    /// Fill an empty database, SQLite or PostgreSQL, from a backup of either
    #[command(after_help = "Example:\n  portbot restore portbot.backup --database postgres://portbot@db/portbot")]
    Restore(backup::RestoreArgs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        if matches!(self, Self::Serve(_) | Self::Demo(_)) {
            crate::runtime::use_little_memory();
        }
        match self {
            Self::Serve(args) => block_on(args.run()),
            Self::Run(args) => block_on(args.run()),
            Self::Demo(args) => block_on(args.run()),
            Self::Reload(args) => block_on(args.run()),
            Self::Health(args) => block_on(args.run()),
            Self::Backup(args) => block_on(args.run()),
            Self::Restore(args) => block_on(args.run()),
        }
    }
}
