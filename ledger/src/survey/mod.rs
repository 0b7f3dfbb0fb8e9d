//! Looks at a repository that has no configuration: which backends it has, and who follows whom.

mod backends;
mod lineage;

use portbot_model::Sha;
use portbot_model::config::{Config, PortConfig};

use crate::error::Result;
use crate::layout::Layout;
use crate::repo::Repo;

/// A backend that the file names show.
#[derive(Debug, Clone, PartialEq)]
pub struct Backend {
    pub name: String,
    pub port: PortConfig,
    pub files: usize,
    /// Why it follows the port that it does, or none, as a sentence.
    pub evidence: String,
}

/// The backends at `tip`, by name.
pub fn survey(repo: &Repo, tip: Sha) -> Result<Vec<Backend>> {
    let paths = repo.files(tip)?;
    let config = Config { ports: backends::find(&paths), ..Config::default() };
    let layout = Layout::new(&config);
    let leads = lineage::find(repo, &layout, tip, &paths)?;
    let describe = |((name, mut port), lead): ((String, PortConfig), lineage::Lead)| {
        port.follows.extend(lead.leader.map(|leader| layout.ports[leader].name.clone()));
        Backend { name, port, files: lead.files, evidence: lead.evidence }
    };
    Ok(config.ports.into_iter().zip(leads).map(describe).collect())
}
