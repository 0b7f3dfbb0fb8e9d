//! Folds commits, one at a time, into entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::{LedgerState, Sha};

use crate::entry::{Confidence, Entry, OwedFile, Problem, Step};
use crate::error::Result;
use crate::history::{History, Index, Key};
use crate::layout::{Layout, PortId, PortSet};
use crate::message::{Conventions, Reference, Wording};
use crate::repo::Repo;
use crate::walk;

/// A configuration, compiled.
#[derive(Debug)]
pub(crate) struct Rules {
    pub layout: Layout,
    pub conventions: Conventions,
}

impl Rules {
    pub fn new(config: &portbot_model::config::Config) -> Self {
        Self { layout: Layout::new(config), conventions: Conventions::new(config) }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Fold {
    rules: Arc<Rules>,
    ports: PortSet,
    pub history: History,
    pub problems: Vec<Problem>,
    entries: BTreeMap<(PortId, Index), Entry>,
    reverts: Vec<(Sha, Sha)>,
}

impl Fold {
    pub fn new(rules: Arc<Rules>, ports: PortSet) -> Self {
        Self {
            rules,
            ports,
            history: History::default(),
            problems: Vec::new(),
            entries: BTreeMap::new(),
            reverts: Vec::new(),
        }
    }

    pub fn entries(&self, port: PortId) -> impl Iterator<Item = &Entry> {
        self.entries.range((port, 0)..(port + 1, 0)).map(|(_, entry)| entry)
    }

    pub fn entry(&self, port: PortId, origin: Sha) -> Option<&Entry> {
        self.entries.get(&(port, self.history.index(origin)?))
    }

    pub fn overlapping(&self, port: PortId, origin: Sha) -> Vec<&Entry> {
        let Some(entry) = self.entry(port, origin) else { return Vec::new() };
        let shares = |other: &&Entry| other.files.iter().any(|file| entry.files.contains(file));
        self.entries(port).take_while(|other| other.origin != origin).filter(shares).collect()
    }

    pub fn is_reverted(&self, sha: Sha) -> bool {
        self.reverts.iter().any(|&(undone, by)| undone == sha && !self.is_reverted(by))
    }

    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn land(&mut self, repo: &Repo, landing: Sha) -> Result<()> {
        let rules = self.rules.clone();
        for details in walk::brought(repo, &self.history, landing)? {
            let message = rules.conventions.read(&details.message);
            let index = self.history.push(&details, &message, details.sha == landing);
            for citation in message.citations.iter().filter(|citation| citation.wording == Wording::Revert) {
                if let Reference::Hash(hash) = &citation.reference {
                    let undone = self.history.with_prefix(hash).into_iter().filter(|&undone| undone != index);
                    self.reverts.extend(undone.map(|undone| (self.history[undone].sha, details.sha)));
                }
            }
            let parents = details.parents.iter().map(|&id| Ok(repo.commit(id)?.tree)).collect::<Result<Vec<_>>>()?;
            let files = repo.compare(&parents, details.tree, &|folder| rules.layout.reaches(folder)).files;
            let touched: PortSet = files.iter().flat_map(|file| rules.layout.owner_ids(&file.path).iter()).collect();
            for port in self.ports.iter() {
                let about = &rules.layout.ports[port];
                if touched.contains(port) {
                    for citation in message.citations.iter().filter(|citation| citation.wording == Wording::Port) {
                        let origins = match &citation.reference {
                            Reference::Hash(hash) | Reference::Both(hash, _) => self.history.with_prefix(hash),
                            Reference::Position(number) => self.history.find(Key::Position(*number)).to_vec(),
                            _ => Vec::new(),
                        };
                        if let Some(entry) = origins.first().and_then(|&origin| self.entries.get_mut(&(port, origin))) {
                            entry.state = LedgerState::Ported;
                            entry.reason = format!("{} says that it ports this.", details.sha.short());
                            entry.ported_by.push(details.sha);
                            entry.history.push(Step { commit: details.sha, state: entry.state });
                        }
                    }
                    continue;
                }
                let followed = files.iter().filter(|file| {
                    rules.layout.owner_ids(&file.path).iter().any(|sibling| about.follows.contains(sibling))
                });
                let owed = followed.filter_map(|file| {
                    let path = rules.layout.counterparts(&file.path, &about.name).into_iter().next()?;
                    Some(OwedFile { sibling: file.path.clone(), path })
                });
                let files: Vec<_> = owed.collect();
                let Some(first) = files.first() else { continue };
                let entry = Entry {
                    origin: details.sha,
                    position: self.history[index].position,
                    port: about.name.clone(),
                    state: LedgerState::Open,
                    reason: format!("It changed {} but not {}.", first.sibling, first.path),
                    confidence: Confidence::Medium,
                    files,
                    history: vec![Step { commit: details.sha, state: LedgerState::Open }],
                    ported_by: Vec::new(),
                    fixed_by: Vec::new(),
                    suggested: Vec::new(),
                    chain: Vec::new(),
                    review_url: message.review_url.clone(),
                };
                self.entries.insert((port, index), entry);
            }
        }
        Ok(())
    }
}
