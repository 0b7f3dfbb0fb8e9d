//! Works out which server a command talks to, and which token it sends.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use portbot_client::Client;

use crate::cli::home::{self, Logins};
use crate::cli::input;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server's address [default: `git config portbot.server`, the last login, or the local server]
    #[arg(long, global = true, env = "PORTBOT_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// The token to send [default: the one saved for that server]
    #[arg(long, global = true, env = "PORTBOT_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Read the token from this file
    #[arg(long, global = true, env = "PORTBOT_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Use the local server that has this data folder
    #[arg(long, global = true, env = "PORTBOT_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
}

impl Connection {
    pub fn client(&self) -> Result<Client> {
        let logins = Logins::load()?;
        let data = self.data.clone().or_else(home::last_data_folder);
        let local = data.as_ref().and_then(|data| read_trimmed(&data.join("address")));
        let server = match (&self.server, &self.data) {
            (Some(server), _) => server.clone(),
            (None, Some(data)) => local
                .clone()
                .with_context(|| format!("no server has run on {}; start `portbot serve`", data.display()))?,
            (None, None) => git_setting("portbot.server")
                .or_else(|| logins.server.clone())
                .or_else(|| local.clone())
                .context("no server is known; start `portbot serve`, or run `portbot login URL`")?,
        };
        let server = server.trim().trim_end_matches('/');
        // Never send the local server's token to another server.
        let is_local = local.is_some_and(|local| local == server.replace("//localhost:", "//127.0.0.1:"));
        let token = (self.token.as_ref().map(|token| token.trim().to_owned()))
            .or(self.token_file.as_deref().map(input::secret).transpose()?)
            .or_else(|| read_trimmed(&data.filter(|_| is_local)?.join("token")))
            .or_else(|| logins.tokens.get(server).cloned());
        Ok(Client::new(server, token)?)
    }
}

fn read_trimmed(path: &Path) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}

/// Reads `git config` in the current folder.
pub fn git_setting(key: &str) -> Option<String> {
    let output = Command::new("git").args(["config", "--get", key]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
