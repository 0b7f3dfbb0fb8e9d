//! `portbot demo`: unpacks the embedded demo upstream and serves it.

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use portbot_server::{ReadConfigs, Server, Settings};

use crate::cli::exit::Exit;
use crate::cli::local_server::{self, DEFAULT_ADDRESS, announce};
use crate::cli::{config_file, output, runtime};

static DEMO: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/demo");

/// Serve a small JIT whose history shows what Portbot does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot demo --dir /tmp/portbot-demo")]
pub struct Args {
    /// Keep the demo's repository and data here [default: a temporary folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1:8087, or any port if that one is taken]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Let anyone read without a token [default: on loopback only]
    #[arg(long)]
    public: bool,
    /// Run this many jobs at a time [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// Only write the repository and portbot.toml, for `portbot serve`
    #[arg(long, requires = "dir")]
    files_only: bool,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        runtime::init_logging("warn", runtime::LogFormat::Text);
        let stop = runtime::shutdown_token()?;
        let scratch = tempfile::Builder::new().prefix("portbot-demo-").tempdir()?;
        let dir = std::path::absolute(self.dir.as_deref().unwrap_or(scratch.path()))?;
        make_upstream(&dir)?;
        let config = dir.join(config_file::DEFAULT_PATH);
        if self.files_only {
            output::line(format!("Serve it with: portbot serve --config {}", config.display()))?;
            return Ok(Exit::Yes);
        }
        let mut settings = Settings::new(dir.join("data"));
        let read_configs: ReadConfigs = Arc::new(move || Ok(vec![config_file::load(&config)?]));
        settings.read_configs = Some(read_configs.clone());
        let usual = || TcpListener::bind(DEFAULT_ADDRESS).and_then(|free| free.local_addr()).ok();
        settings.listen = self.listen.or_else(usual).unwrap_or(settings.listen);
        settings.access.public = self.public;
        let server = Server::start(settings, read_configs()?).await?;
        announce(&server, true)?;
        output::line(format!("Upstream: {} (clone it, and push to it)", dir.join("upstream").display()))?;
        output::line("The console fills in about a minute. Try `portbot status` meanwhile. Ctrl-C stops the demo.")?;
        let worked =
            local_server::work(&server, self.workers.unwrap_or_else(local_server::cores), Vec::new(), &stop).await;
        server.stop().await;
        worked.map(|()| Exit::Yes)
    }
}

fn make_upstream(dir: &Path) -> Result<()> {
    let sources = tempfile::tempdir()?;
    DEMO.extract(&sources)?;
    let status =
        Command::new("sh").arg(sources.path().join("make-upstream")).arg(dir).status().context("cannot run sh")?;
    ensure!(status.success(), "cannot build the demo's history in {}; is git installed?", dir.display());
    Ok(())
}
