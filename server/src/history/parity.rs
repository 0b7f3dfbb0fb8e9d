//! What each port lacks at the tips of the last sync.

use std::sync::Arc;

use portbot_ledger::{ParityError, Tips, parity_gaps};
use portbot_model::api::ParityGap;

use super::{History, Mirror};
use crate::base::{BackgroundCache, Deadline, Error, Result};
use crate::projects::Project;

const BYTES_PER_GAP: usize = 256;

pub struct Parity {
    project: Arc<Project>,
    mirror: Mirror,
    /// By port.
    cache: BackgroundCache<String, (Tips, Vec<ParityGap>)>,
}

impl Parity {
    pub fn new(project: Arc<Project>, mirror: Mirror) -> Self {
        Self { project, mirror, cache: BackgroundCache::new(1, |(_, gaps)| BYTES_PER_GAP * gaps.len()) }
    }

    /// `None` means that the deadline came first.
    pub async fn of_port(&self, history: &History, port: &str, deadline: Deadline) -> Result<Option<Vec<ParityGap>>> {
        let tips = history.ledger.tips().expect("a history has been read").clone();
        let port = port.to_owned();
        self.cache.invalidate_if(&port, |(read, _)| *read != tips).await;
        let (project, mirror, key) = (self.project.clone(), self.mirror.clone(), port.clone());
        let work = async move {
            let read =
                mirror.read(move |repo| Ok(parity_gaps(repo, &project.config, &tips, &port).map(|gaps| (tips, gaps))));
            read.await.map_err(Error::unavailable)?.map_err(|error| match error {
                ParityError::NoFiles(_) | ParityError::NoPeers(_) => Error::conflict(error),
                ParityError::Git(_) => Error::unavailable(error),
            })
        };
        Ok(self.cache.get(key, deadline, work).await?.map(|found| found.1.clone()))
    }
}
