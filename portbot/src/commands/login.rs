//! `portbot login`.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use portbot_client::Client;

use crate::cli::home::Logins;
use crate::cli::output::{self, Format};
use crate::cli::wording::roles;

/// Save a server's address and a token for it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot login https://portbot.example.org < token.txt")]
pub struct Args {
    /// The server's address. The token is read from standard input
    url: String,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        Client::new(&self.url, None)?;
        let typed = match std::io::stdin().is_terminal() {
            true => rpassword::prompt_password("Token (an admin makes one with `portbot token create`): ")?,
            false => std::io::read_to_string(std::io::stdin())?,
        };
        let token = typed.trim_start_matches('\u{feff}').trim().to_owned();
        ensure!(!token.is_empty(), "no token came on standard input");
        let client = Client::new(&self.url, Some(token.clone()))?;
        let identity = client.whoami().await?;
        let mut logins = Logins::load()?;
        logins.server = Some(client.server().to_owned());
        logins.tokens.insert(client.server().to_owned(), token);
        logins.save()?;
        Ok(match self.format.json {
            true => output::json_lines([identity]),
            false => output::line(format!(
                "Signed in to {} as {} ({}).",
                client.server(),
                identity.name,
                roles(&identity.roles)
            )),
        }?)
    }
}
