//! Suggests that a commit is the port of an origin with a similar title. A suggestion does not close the debt.

use std::collections::BTreeSet;

use portbot_model::LedgerState;

use crate::commits::{CommitIndex, LookupKey};
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::add_once;
use crate::fold::state::Fold;
use crate::thresholds::{MAX_TITLE_REUSES, MIN_TITLE_KEYWORDS, SIMILAR_TITLES};

impl Fold {
    /// `ported` are the origins that the commit says it ports. If there are any, nothing is suggested.
    pub(in crate::fold) fn suggest_port(&mut self, current: &CurrentCommit<'_>, ported: &[CommitIndex]) {
        if current.touched.is_empty() || !ported.is_empty() || current.title.undoes {
            return;
        }
        let keywords = &current.keywords;
        let same_title = self.history.find(LookupKey::Keywords(keywords)).to_vec();
        if keywords.len() < MIN_TITLE_KEYWORDS || same_title.len() > MAX_TITLE_REUSES {
            return;
        }
        for port in self.tracked(current.touched).iter() {
            let debts = &self.debts[&port];
            let is_own_work = current.named.contains(port) || current.touched.len() == 1;
            let waiting = current.changes_of(port).flat_map(|changed| debts.waiting_on(changed.file.path_key.name));
            let mut origins: BTreeSet<CommitIndex> = waiting
                .filter(|&origin| debts.get(origin).is_some_and(|debt| are_similar(keywords, &debt.keywords)))
                .collect();
            // The first commit with these keywords is taken for the origin, and later ones for its ports.
            let first = same_title.first().map(|&first| self.chains.head(first));
            origins.extend(first.filter(|&first| {
                let others = self.touched[first as usize].iter().any(|other| other != port);
                first != current.index && others && (is_own_work || debts.get(first).is_some())
            }));
            for origin in origins {
                let entry = &mut self.debt_or_insert(current, port, origin).entry;
                if entry.state != LedgerState::Ported && !entry.fixed_by.contains(&current.sha) {
                    entry.suggested.retain(|&other| other != current.sha);
                    entry.suggested.insert(0, current.sha);
                } else if !entry.ported_by.contains(&current.sha) && !entry.fixed_by.contains(&current.sha) {
                    add_once(&mut entry.suggested, current.sha);
                }
            }
        }
    }
}

/// Whether two titles share most of their keywords.
fn are_similar(these: &[u32], those: &[u32]) -> bool {
    let shared = these.iter().filter(|word| those.binary_search(word).is_ok()).count();
    shared >= MIN_TITLE_KEYWORDS && SIMILAR_TITLES.is_reached(2 * shared, these.len() + those.len())
}
