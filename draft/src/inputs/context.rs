//! What all the drafts of a series share: the repository, the port and the commit that they go on top of.

use portbot_git::{CommitDetails, Repo};
use portbot_ledger::message::Conventions;
use portbot_ledger::ports::{PortId, PortLayout};
use portbot_model::Sha;
use portbot_model::config::Config;
use portbot_model::text::suggest;

use super::port_files::PortFiles;
use crate::error::DraftError;

pub struct Context<'a> {
    pub repo: &'a Repo,
    pub config: &'a Config,
    pub layout: PortLayout,
    pub conventions: Conventions,
    pub port: PortId,
    pub onto: CommitDetails,
    /// The port's files.
    pub files: PortFiles<'a>,
}

impl<'a> Context<'a> {
    pub fn new(repo: &'a Repo, config: &'a Config, name: &str, onto: Sha) -> Result<Self, DraftError> {
        let layout = PortLayout::new(config);
        let port = layout.id(name).ok_or_else(|| DraftError::UnknownPort {
            name: name.to_owned(),
            hint: suggest(name, config.ports.keys().map(String::as_str)),
        })?;
        let onto = repo.commit(onto)?;
        let files = PortFiles::read(repo, &layout, port, &onto)?;
        if files.paths().next().is_none() {
            return Err(DraftError::NoFiles { port: name.to_owned(), onto: onto.sha });
        }
        Ok(Self { repo, config, layout, conventions: Conventions::new(config), port, onto, files })
    }

    pub fn port_name(&self) -> &str {
        &self.layout.ports[self.port].name
    }
}
