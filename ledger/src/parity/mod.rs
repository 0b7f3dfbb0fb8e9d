//! What a port lacks today, whatever its history: the functions, cases and options that other ports implement.
//!
//! `outline` reads each file, `compare` holds the port against each peer, `lacks` weighs what they say, and `since`
//! finds the commit that brought each.

mod backend;
mod body;
mod cases;
mod compare;
mod item;
mod lacks;
mod numbers;
mod outline;
mod shared;
mod since;
mod text;
mod thresholds;

use std::cmp::Reverse;

use portbot_git::Repo;
use portbot_model::api::ParityGap;
use portbot_model::config::Config;

use crate::ledger::Tips;
use crate::ports::PortLayout;
use backend::Backend;
use body::Stubs;
use shared::Shared;
use since::Search;

#[derive(Debug, thiserror::Error)]
pub enum ParityError {
    #[error("port `{0}` has no files at this commit; check its `files`")]
    NoFiles(String),
    #[error("no other port has files at this commit, so there is nothing to compare `{0}` with")]
    NoPeers(String),
    #[error(transparent)]
    Git(#[from] portbot_git::Error),
}

/// A port's gaps, newest first.
pub fn parity_gaps(repo: &Repo, config: &Config, tips: &Tips, port: &str) -> Result<Vec<ParityGap>, ParityError> {
    let layout = PortLayout::new(config);
    let stubs = Stubs::new(&config.history.stub);
    let mut peers = Vec::new();
    for (id, other) in layout.ports.iter().enumerate() {
        let tip = tips.forks.get(&other.name).copied().unwrap_or(tips.upstream);
        peers.push(Backend::read(repo, &layout, &stubs, id, tip)?);
    }
    peers.retain(|backend| !backend.files.is_empty());
    let own = peers.iter().position(|backend| backend.port.name == port);
    let own = peers.remove(own.ok_or_else(|| ParityError::NoFiles(port.to_owned()))?);
    if peers.is_empty() {
        return Err(ParityError::NoPeers(port.to_owned()));
    }

    let shared = Shared::read(repo, &layout, &stubs, tips.upstream, &own, &peers)?;
    let mut search = Search::new(repo, &stubs);
    let mut gaps = Vec::new();
    for lack in lacks::lacks(&own, &peers, &shared) {
        let since = search.first_with(&lack.models)?;
        let model = &lack.models[0];
        let mut ports = Vec::from_iter(lack.models.iter().map(|model| model.backend.port.name.clone()));
        ports.sort();
        let gap = ParityGap {
            name: model.item.title(),
            kind: model.item.kind,
            state: lack.state,
            ports,
            since,
            path: model.file.path.clone(),
            line: model.item.line,
        };
        gaps.push((repo.commit(since)?.commit_time, gap));
    }
    gaps.sort_by_cached_key(|(time, gap)| (Reverse(*time), gap.since, gap.name.clone()));
    Ok(gaps.into_iter().map(|(_, gap)| gap).collect())
}
