//! `portbot serve`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::Result;
use portbot_model::api::Role;
use portbot_model::config::Interval;
use portbot_server::{Access, HeaderName, Server, Settings, TrustedProxy};

use super::local;
use crate::exit::Exit;
use crate::{config_file, home, output, runtime};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8087";

#[derive(clap::Args)]
pub struct Args {
    /// A project's configuration; repeat it for several projects
    #[arg(long, value_name = "FILE", default_value = config_file::DEFAULT_PATH)]
    config: Vec<PathBuf>,
    /// Where to keep the database, the mirrors and the admin token [default: ~/.local/share/portbot]
    #[arg(long, env = "PORTBOT_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Use PostgreSQL in place of SQLite
    #[arg(long, env = "PORTBOT_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    /// The address to listen on
    #[arg(long, env = "PORTBOT_LISTEN", value_name = "IP:PORT", default_value = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// Also run this many jobs at a time here
    #[arg(long, value_name = "N", default_value_t = 0)]
    workers: usize,
    /// How long a worker may stay quiet before its job goes to another
    #[arg(long, value_name = "TIME", default_value = "30s")]
    lease_ttl: Interval,
    /// Need a token for reading too
    #[arg(long, help_heading = "Access")]
    private: bool,
    /// Answer to this host name too, though listening on loopback
    #[arg(long, help_heading = "Access", value_name = "NAME")]
    host: Vec<String>,
    /// Take people's names from this header of a reverse proxy
    #[arg(long, help_heading = "Access", value_name = "HEADER")]
    proxy_header: Option<HeaderName>,
    /// Believe that header on connections from these addresses
    #[arg(long, help_heading = "Access", value_name = "IP", value_delimiter = ',', default_value = "127.0.0.1,::1")]
    proxy_address: Vec<IpAddr>,
    /// The roles of those whom the proxy names
    #[arg(long, help_heading = "Access", value_name = "ROLE", value_delimiter = ',', default_value = "triage")]
    proxy_role: Vec<Role>,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let configs = self.config.iter().map(|path| config_file::load(path)).collect::<Result<_>>()?;
        runtime::init_logging("info");
        let stop = runtime::shutdown_token()?;
        let proxy = self.proxy_header.map(|header| TrustedProxy {
            header,
            addresses: self.proxy_address,
            roles: self.proxy_role,
        });
        let settings = Settings {
            database: self.database,
            listen: self.listen,
            access: Access { private: self.private, proxy, hosts: self.host },
            lease_ttl: self.lease_ttl,
            ..Settings::new(self.data.map_or_else(home::default_data_folder, Ok)?)
        };
        let server = Server::start(settings, configs).await?;
        announce(&server)?;
        let worked = local::work(&server, self.workers, &stop).await;
        server.stop().await;
        worked.map(|()| Exit::Yes)
    }
}

/// Says where the server is, to people and to this user's other commands.
pub fn announce(server: &Server) -> Result<()> {
    if let Err(error) = home::remember_data_folder(server.data_folder()) {
        output::warn(format!("{error:#}; local commands will need --data"));
    }
    output::line(format!("Dashboard: {}", server.url()))?;
    Ok(output::line(format!(
        "Admin token: {} (`portbot open` signs a browser in)",
        server.data_folder().join("token").display()
    ))?)
}
