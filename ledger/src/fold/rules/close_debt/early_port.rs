//! Closes a debt whose port commit landed before its origin, as when a fork ports a commit before merging upstream.

use crate::entry::Confidence;
use crate::fold::commit::CurrentCommit;
use crate::fold::state::Fold;
use crate::hash::digest;
use crate::message::{Reference, review_key};
use crate::ports::PortSet;

/// The fewest digits of a hash that a message can cite.
const SHORTEST_HASH: usize = 7;

impl Fold {
    /// Notes that the current commit ports a `reference` that names no commit yet.
    pub(super) fn remember_early_port(&mut self, current: &CurrentCommit<'_>, ports: PortSet, reference: &Reference) {
        let key = match reference {
            Reference::Hash(hash) | Reference::Both(hash, _) => digest(&hash[..SHORTEST_HASH]),
            Reference::Bug(text) | Reference::Review(text) => digest(text.as_str()),
            // An unknown position is probably a typo, which some later commit would match by chance.
            Reference::Position(_) | Reference::Range { .. } => return,
        };
        self.early_ports.entry(key).or_default().push((current.index, ports, reference.clone()));
    }

    /// Closes the current commit's debts if earlier commits said that they port it.
    pub(in crate::fold) fn close_for_early_ports(&mut self, current: &CurrentCommit<'_>) {
        let hash = current.sha.to_string();
        let review = current.message.review_url.as_deref().map(review_key);
        let keys = current.message.bugs.iter().chain(&review).map(String::as_str).chain([&hash[..SHORTEST_HASH]]);
        let waiting: Vec<_> = keys.filter_map(|key| self.early_ports.get(&digest(key))).flatten().cloned().collect();
        for (by, ports, reference) in waiting {
            if !self.resolve(&reference, current.index + 1).contains(&current.index) {
                continue;
            }
            let sha = self.history[by].sha;
            let text = reference.to_string();
            self.problems.retain(|problem| problem.commit != sha || problem.reference != text);
            if !self.chains.is_reverted(by) {
                for port in ports.iter() {
                    let reason = format!("{} ported it before it landed here.", sha.short());
                    self.close_as_ported(current, port, current.index, by, Confidence::High, reason);
                }
            }
        }
    }
}
