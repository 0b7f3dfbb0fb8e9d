//! `portbot worker`.

use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::Result;
use portbot_model::config::Interval;
use portbot_worker::{DEFAULT_KEEP_TREES, DEFAULT_MIN_FREE_MB, Options, Shutdown};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::connection::Connection;
use crate::cli::exit::Exit;
use crate::cli::runtime::LogFormat;
use crate::cli::worker_folder::WorkerFolder;
use crate::cli::{home, runtime};

/// Build and test the jobs that a server hands out
///
/// SIGTERM lets the current jobs finish. Ctrl-C, or a second SIGTERM, kills them and gives them back.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot worker --server https://portbot.example.org --slots 4 --target x87")]
pub struct Args {
    /// What the server calls this worker [default: the host name]
    #[arg(long, env = "PORTBOT_WORKER_NAME")]
    name: Option<String>,
    #[command(flatten)]
    folder: WorkerFolder,
    /// Run this many jobs at once
    #[arg(long, env = "PORTBOT_WORKER_SLOTS", value_name = "N", default_value = "1")]
    slots: NonZeroU16,
    /// Tell each job, in $JOBS, to use this many cores [default: all of them, divided by the slots]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroU16>,
    /// Serve only these targets [default: all that work here]
    #[arg(long = "target", env = "PORTBOT_WORKER_TARGETS", value_name = "NAME", value_delimiter = ',')]
    targets: Vec<String>,
    /// Run one job, if one is waiting, and exit
    #[arg(long)]
    once: bool,
    /// Never show this folder or file to a sandboxed step
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// Take no jobs while the folder's disk has less room than this
    #[arg(long, value_name = "MB", default_value_t = DEFAULT_MIN_FREE_MB)]
    min_free: u64,
    /// Delete a build tree that no job has used for this long
    #[arg(long, env = "PORTBOT_WORKER_KEEP_TREES", value_name = "TIME", default_value_t = Interval(DEFAULT_KEEP_TREES))]
    keep_trees: Interval,
    /// How to write its own log
    #[arg(long, env = "PORTBOT_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        runtime::init_logging("info", self.log_format);
        let client = self.connection.client()?;
        let defaults = Options::new(self.folder.path()?);
        let options = Options {
            name: self.name.unwrap_or(defaults.name),
            slots: self.slots.get().into(),
            jobs: self.cores.map(|cores| cores.get().into()),
            targets: self.targets,
            once: self.once,
            hidden: self
                .hide
                .into_iter()
                .chain(self.connection.data)
                .chain(self.connection.token_file)
                .chain(home::paths_with_tokens())
                .collect(),
            min_free_mb: self.min_free,
            keep_trees: self.keep_trees.0,
            ..defaults
        };
        portbot_worker::run(client, options, shutdown_on_signals()?).await?;
        Ok(Exit::Yes)
    }
}

fn shutdown_on_signals() -> Result<Shutdown> {
    let shutdown = Shutdown::default();
    for kind in runtime::shutdown_signals() {
        let mut signal = signal(kind)?;
        let Shutdown { drain, abort } = shutdown.clone();
        tokio::spawn(async move {
            if kind == SignalKind::terminate() {
                signal.recv().await;
                drain.cancel();
                tracing::info!("finishing the current jobs; signal again to give them back");
            }
            signal.recv().await;
            abort.cancel();
        });
    }
    Ok(shutdown)
}
