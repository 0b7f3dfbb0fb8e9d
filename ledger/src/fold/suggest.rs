//! Suggests a commit as the port of origins with a like title. A suggestion closes nothing.

use std::collections::BTreeSet;

use portbot_model::LedgerState;

use super::book::add_once;
use super::{Current, Fold};
use crate::history::{Index, Key};

/// A title with fewer words of its own, such as "Whitespace." or "Fix build", says nothing.
const LEAST_WORDS: usize = 2;
/// Nor does one that more commits than this have had.
const MOST_NAMESAKES: usize = 6;

impl Fold {
    /// `ported` are the origins that the commit cites as a port; one that has any needs no guess.
    pub(super) fn suggest(&mut self, current: &Current<'_>, ported: &[Index]) {
        if current.touched.is_empty() || !ported.is_empty() || current.title.undoes {
            return;
        }
        let subject = current.title.subject(&current.rules.layout);
        let namesakes = self.history.find(Key::Subject(&subject)).to_vec();
        if subject.len() < LEAST_WORDS || namesakes.len() > MOST_NAMESAKES {
            return;
        }
        for port in self.own(current.touched).iter() {
            let book = &self.books[&port];
            let is_own_work = current.named.contains(port) || current.touched.len() == 1;
            let waiting = current.changes_of(port).flat_map(|changed| book.waiting_on(changed.file.role));
            let mut origins: BTreeSet<Index> = waiting
                .filter(|&origin| book.get(origin).is_some_and(|debt| are_alike(&subject, &debt.subject)))
                .collect();
            // The first with the title is the origin, and the rest are other ports of it.
            let first = namesakes.first().map(|&first| self.chains.head(first));
            origins.extend(first.filter(|&first| {
                let others = self.touched[first as usize].iter().any(|other| other != port);
                first != current.index && others && (is_own_work || book.get(first).is_some())
            }));
            for origin in origins {
                let entry = &mut self.debt(current, port, origin).entry;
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

/// Whether two thirds of the words of both are the same.
fn are_alike(these: &[u32], those: &[u32]) -> bool {
    let shared = these.iter().filter(|word| those.binary_search(word).is_ok()).count();
    shared >= LEAST_WORDS && shared * 3 >= these.len() + those.len()
}
