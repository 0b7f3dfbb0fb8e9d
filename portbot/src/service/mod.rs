//! The commands that run a server in this process: `serve`, `run` and `demo`.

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
    Serve(serve::Args),
    /// Build and test commits once, with no server left running
    #[command(after_help = "Example:\n  portbot run --range r34565..r34574 --target x87")]
    Run(run::Args),
    /// Serve a small JIT whose history shows what Portbot does
    #[command(after_help = "Example:\n  portbot demo --dir /tmp/portbot-demo")]
    Demo(demo::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Serve(args) => block_on(args.run()),
            Self::Run(args) => block_on(args.run()),
            Self::Demo(args) => block_on(args.run()),
        }
    }
}
