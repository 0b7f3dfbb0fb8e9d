//! What a branch owes for the origins that it has from the trunk. The trunk's real ports overrule the fold's guesses.

use std::collections::{BTreeMap, HashMap};

use portbot_model::{LedgerState, Sha};

use super::comparison::Comparison;
use crate::backports::{Backports, BranchEntry};
use crate::commits::CommitIndex;
use crate::entry::{Confidence, Entry, Step};

impl Comparison<'_> {
    pub fn entries(&self, found: &Backports) -> HashMap<String, BTreeMap<CommitIndex, BranchEntry>> {
        let mut entries: HashMap<String, BTreeMap<_, _>> = HashMap::new();
        for port in self.branch.layout().ports.iter().map(|port| &port.name).filter(|port| !self.branch.is_absent(port))
        {
            for original in self.trunk.entries(port).filter(|entry| entry.state != LedgerState::Moot) {
                for judged in self.copies(found, original.origin).filter_map(|copy| self.judge(found, original, copy)) {
                    let index = self.branch.upstream.history.index(judged.entry.origin).expect("it is on the branch");
                    // A squashed backport may lack the ports of several origins.
                    let known = entries.entry(port.clone()).or_default().entry(index).or_insert_with(|| judged.clone());
                    match (known.entry.state, judged.entry.state) {
                        (LedgerState::Open, _) => {
                            let more =
                                Vec::from_iter(judged.to_pick.into_iter().filter(|sha| !known.to_pick.contains(sha)));
                            known.to_pick.extend(more);
                        }
                        (_, LedgerState::Open) => *known = judged,
                        _ => {}
                    }
                }
            }
        }
        entries
    }

    /// The branch's commits that make a change of the trunk: that very commit, and its backports.
    fn copies<'f>(&self, found: &'f Backports, original: Sha) -> impl Iterator<Item = Sha> + use<'f> {
        let backports = found.by_original.get(&original).into_iter().flatten().map(|backport| backport.commit);
        self.branch.commit(original).map(|commit| commit.sha).into_iter().chain(backports)
    }

    /// A commit of the branch, or its last reland. `None` if it is reverted.
    fn standing(&self, sha: Sha) -> Option<Sha> {
        (!self.branch.is_reverted(sha)).then(|| self.branch.upstream.last_of_chain(sha))
    }

    /// The trunk's port commits for an entry, each with its standing copy on the branch.
    fn real_ports(&self, found: &Backports, original: &Entry) -> Vec<(Sha, Option<Sha>)> {
        let is_single = |sha: Sha| self.trunk.commit(sha).is_some_and(|commit| commit.parents.len() == 1);
        let mut ports: Vec<(Sha, Option<Sha>)> = Vec::new();
        let ported_by = original.ported_by.iter().filter(|_| original.state == LedgerState::Ported);
        for &sha in ported_by.filter(|&&sha| is_single(sha) && !self.trunk.is_reverted(sha)) {
            // A port commit and its relands are one change.
            let latest = self.trunk.upstream.last_of_chain(sha);
            let copy = self.copies(found, sha).chain(self.copies(found, latest)).find_map(|copy| self.standing(copy));
            match ports.iter_mut().find(|(known, _)| *known == latest) {
                Some((_, known)) => *known = known.or(copy),
                None => ports.push((latest, copy)),
            }
        }
        ports
    }

    /// The entry for `copy`, which makes the change of the trunk's `original`. `None` if the fold's entry holds.
    fn judge(&self, found: &Backports, original: &Entry, copy: Sha) -> Option<BranchEntry> {
        let port = original.port.as_str();
        let is_backport = copy != original.origin;
        if !is_backport && original.ported_by.iter().all(|&sha| self.branch.commit(sha).is_some()) {
            return None;
        }
        // A port that is backported whole comes with the changes up to then.
        if !self.branch.upstream.predates(self.branch.layout().id(port)?, copy) {
            return None;
        }
        let origin = self.standing(copy).unwrap_or(copy);
        let folded = self.branch.entry(port, origin);
        let real = self.real_ports(found, original);
        let is_own_work = |sha: &Sha| real.is_empty() || !found.by_commit.contains_key(sha);
        if folded.is_some_and(|it| it.state == LedgerState::Ported && it.ported_by.iter().any(is_own_work))
            || (real.is_empty() && !is_backport)
        {
            return None;
        }

        let mut entry = folded.cloned().unwrap_or_else(|| self.blank_entry(original, origin, copy));
        if entry.files.is_empty() {
            entry.files.clone_from(&original.files);
        }
        entry.confidence = Confidence::High;
        entry.history = vec![Step { commit: origin, state: LedgerState::Open }];
        entry.ported_by.clear();
        let mut to_pick = Vec::new();
        let source = self.name(original.origin);
        let (state, at) = if let Some((ported_by, reason)) = self.closers(found, original, copy, &real) {
            (entry.ported_by, entry.reason) = (ported_by, reason);
            (LedgerState::Ported, *entry.ported_by.last()?)
        } else if self.branch.is_reverted(copy) {
            let revert = self.branch.upstream.last_of_chain(copy);
            entry.reason = format!("{} reverted it before it was ported.", revert.short());
            (LedgerState::Moot, revert)
        } else if original.state == LedgerState::Open {
            entry.confidence = original.confidence;
            entry.reason = format!("It is a backport of {source}, which is still owed on the default branch.");
            (LedgerState::Open, origin)
        } else {
            to_pick.extend(real.iter().filter(|(_, copy)| copy.is_none()).map(|&(sha, _)| sha));
            let lacked = self.name(*to_pick.first()?);
            entry.reason = match is_backport {
                true => format!("It is a backport of {source}, whose port {lacked} has not been backported."),
                false => format!("Its port {lacked} is on the default branch, and has not been backported."),
            };
            (LedgerState::Open, origin)
        };
        entry.state = state;
        entry.history.pop_if(|step| step.commit == at);
        entry.history.push(Step { commit: at, state });
        Some(BranchEntry { entry, to_pick })
    }

    /// The branch's commits that port `copy`, and why they count.
    fn closers(
        &self,
        found: &Backports,
        original: &Entry,
        copy: Sha,
        real: &[(Sha, Option<Sha>)],
    ) -> Option<(Vec<Sha>, String)> {
        let (port, source) = (&original.port, original.origin);
        let landed: Option<Vec<Sha>> = real.iter().map(|&(_, copy)| copy).collect();
        if let (Some(landed), Some(&(first, _))) = (landed, real.first()) {
            let reason = format!("{} is a backport of its port {}.", landed[0].short(), self.name(first));
            return Some((landed, reason));
        }
        let citing = found.citing.get(&source).into_iter().flatten().filter(|&&sha| self.changes_port(sha, port));
        let written = Vec::from_iter(citing.filter_map(|&sha| self.standing(sha)));
        if let Some(first) = written.first() {
            let reason =
                format!("{} says that it ports {}, of which this is a backport.", first.short(), self.name(source));
            return Some((written, reason));
        }
        // A squashed backport may have the port's files from another of its originals.
        let is_plain = found.by_commit.get(&copy).is_some_and(|originals| originals.len() == 1);
        let is_adapted = is_plain && self.changes_port(copy, port) && !self.changes_port(source, port);
        let reason = || format!("It is a backport of {}, and changes the port's files too.", self.name(source));
        self.standing(copy).filter(|_| is_adapted).map(|standing| (vec![standing], reason()))
    }

    fn blank_entry(&self, original: &Entry, origin: Sha, copy: Sha) -> Entry {
        let commit = self.branch.commit(origin).expect("it is on the branch");
        Entry {
            origin,
            position: commit.position,
            fixed_by: Vec::new(),
            suggested: Vec::new(),
            chain: Vec::from_iter((copy != origin).then_some(copy)),
            review_url: commit.review_url.as_deref().map(str::to_owned),
            ..original.clone()
        }
    }

    /// What to call a commit of the trunk. A position that is only a depth would mean another commit on the branch.
    fn name(&self, sha: Sha) -> String {
        self.trunk
            .commit(sha)
            .filter(|_| self.trunk.has_positions())
            .map_or_else(|| sha.short(), |commit| commit.label())
    }
}
