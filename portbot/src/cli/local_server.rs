//! A server with a worker beside it in the same process. The worker still speaks HTTP, like any other.

use std::path::PathBuf;

use anyhow::Result;
use portbot_client::Client;
use portbot_server::Server;
use portbot_worker::{Options, Shutdown};
use tokio_util::sync::CancellationToken;

use crate::cli::{home, output};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8087";

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn client(server: &Server) -> Result<Client> {
    Ok(Client::new(server.url(), Some(server.token().to_owned()))?)
}

/// Runs jobs until `stop`, then kills their steps and gives them back. With no slots, it only waits for `stop`.
pub async fn work(server: &Server, slots: usize, secrets: Vec<PathBuf>, stop: &CancellationToken) -> Result<()> {
    if slots == 0 {
        stop.cancelled().await;
        return Ok(());
    }
    let data = server.data_folder();
    let hidden = home::paths_with_tokens().chain([data.to_owned()]).chain(secrets).collect();
    let options = Options { slots, hidden, ..Options::new(data.join("worker")) };
    portbot_worker::run(client(server)?, options, Shutdown { drain: CancellationToken::new(), abort: stop.clone() })
        .await
}

/// Prints the server's address, and records its data folder so that this user's other commands find it.
pub fn announce(server: &Server, has_local_token: bool) -> Result<()> {
    if has_local_token && let Err(error) = home::remember_data_folder(server.data_folder()) {
        output::warn(format!("{error:#}; local commands will need --data"));
    }
    output::line(format!("Dashboard: {}", server.url()))?;
    if !server.lets_anyone_read() {
        output::line("Reading needs a token. Start with --public to let anyone read.")?;
    }
    if has_local_token {
        let file = server.data_folder().join("token");
        output::line(format!("Admin token: {} (`portbot open` signs a browser in)", file.display()))?;
    }
    Ok(())
}
