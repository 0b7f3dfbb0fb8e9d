//! `portbot status`.

use anyhow::Result;

use crate::cli::output;
use crate::cli::print::project::print_project;
use crate::cli::session::{Session, SessionArgs};

/// Show what each port owes, and each target's latest result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot status --port x87")]
pub struct Args {
    /// Only this port, and its targets
    #[arg(long)]
    port: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let client = self.session.connection.client()?;
        let projects = match self.session.named_project() {
            _ if self.session.branch.is_some() || self.port.is_some() => {
                let Session { client, project, .. } = self.session.open().await?;
                vec![match &self.port {
                    Some(port) => client.port_status(&project, port).await?,
                    None => client.project(&project).await?,
                }]
            }
            Some(project) => vec![client.project(&project).await?],
            None => client.projects().await?,
        };
        if self.session.format.json {
            return Ok(output::json_lines(projects)?);
        }
        for (index, project) in projects.iter().enumerate() {
            if index > 0 {
                output::line("")?;
            }
            print_project(project)?;
        }
        Ok(())
    }
}
