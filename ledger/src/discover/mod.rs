//! For a repository with no configuration yet: finds its backends, and which follows which.

mod backends;
mod leaders;

use portbot_git::{Repo, Result};
use portbot_model::Sha;
use portbot_model::config::{Config, PortConfig};

use crate::ports::PortLayout;

/// A backend that was found from file names.
#[derive(Debug, Clone, PartialEq)]
pub struct Backend {
    pub name: String,
    pub port: PortConfig,
    pub files: usize,
    /// A sentence that explains which port this backend follows, if any.
    pub evidence: String,
}

/// The backends at `tip`, by name.
pub fn discover_backends(repo: &Repo, tip: Sha) -> Result<Vec<Backend>> {
    let paths = repo.files(tip)?;
    let config = Config { ports: backends::find(&paths), ..Config::default() };
    let layout = PortLayout::new(&config);
    let found = leaders::find(repo, &layout, tip, &paths)?;
    let describe = |((name, mut port), found): ((String, PortConfig), leaders::Leader)| {
        port.follows.extend(found.leader.map(|leader| layout.ports[leader].name.clone()));
        Backend { name, port, files: found.files, evidence: found.evidence }
    };
    Ok(config.ports.into_iter().zip(found).map(describe).collect())
}
