//! Signing in and managing tokens: `login`, `open` and `token`.

use std::io::IsTerminal;
use std::process::Stdio;

use anyhow::{Result, ensure};
use portbot_client::Client;
use portbot_model::api::{Identity, Role, Token};

use crate::connection::Connection;
use crate::home::Logins;
use crate::output::{self, Format};

fn roles(roles: &[Role]) -> String {
    roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", ")
}

#[derive(clap::Args)]
pub struct LoginArgs {
    /// The server's address. The token is read from standard input
    url: String,
    #[command(flatten)]
    format: Format,
}

impl LoginArgs {
    pub async fn run(self) -> Result<()> {
        Client::new(&self.url, None)?;
        let typed = match std::io::stdin().is_terminal() {
            true => rpassword::prompt_password("Token (an admin makes one with `portbot token create`): ")?,
            false => std::io::read_to_string(std::io::stdin())?,
        };
        let token = typed.trim_start_matches('\u{feff}').trim().to_owned();
        ensure!(!token.is_empty(), "no token came on standard input");
        let client = Client::new(&self.url, Some(token.clone()))?;
        let (identity, mut logins) = (client.whoami().await?, Logins::load()?);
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

#[derive(clap::Args)]
pub struct OpenArgs {
    /// Print the address, with the token in it, and open nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl OpenArgs {
    pub fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        // A browser sends no fragment, so the token stays out of every access log.
        let url = match client.token() {
            Some(token) => format!("{}/signin#{token}", client.server()),
            None => client.server().to_owned(),
        };
        if self.format.json {
            return Ok(output::json_lines([serde_json::json!({ "url": url })])?);
        }
        if self.print || !launch_browser(&url)? {
            output::line(url)?;
        }
        Ok(())
    }
}

/// Other users can read a command line, so the browser is given a private file that leads on to the address.
fn launch_browser(url: &str) -> Result<bool> {
    let escaped = url.replace('&', "&amp;").replace('"', "&quot;");
    let page = crate::home::write_launch_page(&format!("<meta http-equiv=\"refresh\" content=\"0;url={escaped}\">"))?;
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let opened = std::process::Command::new(opener).arg(page).stdout(Stdio::null()).stderr(Stdio::null()).status();
    Ok(opened.is_ok_and(|status| status.success()))
}

#[derive(clap::Args)]
pub struct TokenArgs {
    #[command(subcommand)]
    command: TokenCommand,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum TokenCommand {
    /// Make a token and print it; it cannot be shown again
    #[command(after_help = "Example:\n  portbot token create x87-maintainer --role triage,try")]
    Create {
        /// Whose it is; their verdicts carry this name
        name: String,
        /// read, triage, try, worker or admin
        #[arg(long, required = true, value_delimiter = ',')]
        role: Vec<Role>,
    },
    /// List tokens
    #[command(after_help = "Example:\n  portbot token list")]
    List,
    /// Make a token useless from now on
    #[command(after_help = "Example:\n  portbot token revoke ppc-box")]
    Revoke {
        /// The token's name
        name: String,
    },
}

impl TokenArgs {
    pub async fn run(self) -> Result<()> {
        let (client, json) = (self.connection.client()?, self.format.json);
        let tokens = match self.command {
            TokenCommand::Create { name, role } => {
                let token = client.create_token(&Identity { name, roles: role }).await?;
                return Ok(if json { output::json_lines([token]) } else { output::line(token.secret) }?);
            }
            TokenCommand::List => client.tokens().await?,
            TokenCommand::Revoke { name } => {
                let before = client.tokens().await?;
                client.revoke_token(&name).await?;
                let revoked_at = Some(jiff::Timestamp::now().as_millisecond());
                before
                    .into_iter()
                    .rfind(|token| token.name == name)
                    .map(|token| Token { revoked_at, ..token })
                    .into_iter()
                    .collect()
            }
        };
        let row = |token: &Token| {
            [
                token.name.clone(),
                roles(&token.roles),
                output::time(token.created_at),
                token.revoked_at.map(output::time).unwrap_or_default(),
            ]
        };
        Ok(if json {
            output::json_lines(tokens)
        } else {
            output::table(["NAME", "ROLES", "CREATED", "REVOKED"], tokens.iter().map(row))
        }?)
    }
}
