//! Joins a change, its reverts and its relands into a chain, of which only the last can be owed.

use std::collections::HashMap;

use portbot_model::LedgerState;

use super::book::{Debt, Part, add_once};
use super::{Current, Fold};
use crate::entry::Confidence;
use crate::history::{Index, Key};
use crate::layout::PortId;
use crate::message::{Title, Wording};

/// In a chain each commit undoes the one before it. A commit that reverts several is in several.
#[derive(Debug, Clone, Default)]
pub(super) struct Chains {
    chains: Vec<Vec<Index>>,
    of: HashMap<Index, Vec<usize>>,
}

impl Chains {
    fn holding(&self, commit: Index) -> impl Iterator<Item = (&[Index], usize)> {
        let chains = self.of.get(&commit).into_iter().flatten().map(|&chain| &self.chains[chain][..]);
        chains.filter_map(move |chain| Some((chain, chain.iter().position(|&member| member == commit)?)))
    }

    pub fn is_reverted(&self, commit: Index) -> bool {
        self.holding(commit).any(|(chain, at)| (chain.len() - at) % 2 == 0)
    }

    fn is_revert(&self, commit: Index) -> bool {
        self.holding(commit).any(|(_, at)| at % 2 == 1)
    }

    /// The last commit of the chain, which is `commit` itself if nothing undid it.
    pub fn head(&self, commit: Index) -> Index {
        self.holding(commit).filter_map(|(chain, _)| chain.last().copied()).max().unwrap_or(commit)
    }

    pub fn before(&self, commit: Index) -> &[Index] {
        self.holding(commit).next().map_or(&[], |(chain, at)| &chain[..at])
    }

    /// Appends `commit` to the chains of `member`, and returns their members.
    fn join(&mut self, member: Index, commit: Index) -> Vec<Index> {
        let chains = self.of.entry(member).or_insert_with(|| {
            self.chains.push(vec![member]);
            vec![self.chains.len() - 1]
        });
        let mut members = Vec::new();
        for chain in chains.clone() {
            members.extend(&self.chains[chain]);
            add_once(&mut self.chains[chain], commit);
            add_once(self.of.entry(commit).or_default(), chain);
        }
        members
    }
}

impl Fold {
    /// Returns the commits that the current one undoes: those that it reverts, or the revert that it relands.
    pub(super) fn follow_reverts(&mut self, current: &Current<'_>) -> Vec<Index> {
        let mut undone = Vec::new();
        for citation in &current.message.citations {
            for cited in self.resolve(&citation.reference, current.index) {
                let joins = match citation.wording {
                    Wording::Revert => !self.chains.is_reverted(cited),
                    Wording::Reland => self.chains.is_reverted(cited) != self.chains.is_revert(cited),
                    _ => false,
                };
                if joins {
                    undone.extend(self.undo(current, cited));
                }
            }
        }
        if undone.is_empty() {
            undone.extend(self.undone_by_title(current).and_then(|earlier| self.undo(current, earlier)));
        }
        undone
    }

    /// The latest commit with the same title, if the current one turns it around.
    fn undone_by_title(&self, current: &Current<'_>) -> Option<Index> {
        let namesakes = self.history.find(Key::Stem(&current.title.stem())).iter().rev().take(50);
        let mut titled = namesakes.map(|&index| (index, Title::read(&self.history[index].title)));
        let (earlier, title) = titled.find(|(_, title)| current.title.is_same_change(title))?;
        let undoes = title.undoes != self.chains.is_reverted(earlier);
        let is_known = current.title.undoes || self.chains.head(earlier) != earlier || self.chains.is_revert(earlier);
        (undoes != current.title.undoes && is_known).then_some(earlier)
    }

    /// Joins the chain of `member`, and returns the commit that ended it.
    pub(super) fn undo(&mut self, current: &Current<'_>, member: Index) -> Option<Index> {
        let head = self.chains.head(member);
        let (undone, is_reland) = (self.touched[head as usize] & self.files.live_ports(), self.chains.is_revert(head));
        // Words alone undo nothing: a port of a revert quotes them too.
        let fits = if is_reland {
            undone.is_empty() || !(undone & current.touched).is_empty()
        } else {
            undone & current.touched == undone
        };
        if head == current.index || !fits {
            return None;
        }
        let members = self.chains.join(member, current.index);
        let ports: Vec<PortId> = self.books.keys().copied().collect();
        for port in ports {
            // A revert that leaves an owed file alone has not taken that part back.
            let is_taken_back =
                |part: &Part| current.changes.iter().any(|changed| changed.file.role.name == part.role.name);
            let is_whole = |debt: &Debt| {
                is_reland || self.touched[head as usize].is_empty() || debt.parts.iter().all(is_taken_back)
            };
            if self.books[&port].get(head).is_some_and(|debt| debt.is_open() && is_whole(debt)) {
                let verb = if is_reland { "landed the change again" } else { "reverted it" };
                let reason = format!("{} {verb} before it was ported.", current.sha.short());
                self.set(current, port, head, LedgerState::Moot, Confidence::High, reason);
            }
        }
        for member in members {
            for (port, origin) in self.paid.get(&member).cloned().unwrap_or_default() {
                self.review_payment(current, port, origin, member);
            }
        }
        Some(head)
    }

    /// Reopens or closes an entry after its port `by` was reverted or relanded.
    fn review_payment(&mut self, current: &Current<'_>, port: PortId, origin: Index, by: Index) {
        let short = current.sha.short();
        if !self.chains.is_reverted(by) {
            return self.pay(
                current,
                port,
                origin,
                current.index,
                Confidence::High,
                format!("{short} landed its port again."),
            );
        }
        let pays = |index: Index| self.paid.get(&index).is_some_and(|paid| paid.contains(&(port, origin)));
        let stands =
            |sha: &_| self.history.index(*sha).is_some_and(|index| pays(index) && !self.chains.is_reverted(index));
        if self.books[&port].get(origin).is_some_and(|debt| debt.entry.ported_by.iter().any(stands)) {
            return;
        }
        self.debt(current, port, origin).parts.iter_mut().for_each(|part| part.settled = None);
        let head = self.chains.head(origin);
        if !self.chains.is_reverted(origin) {
            return self.set(
                current,
                port,
                head,
                LedgerState::Open,
                Confidence::High,
                format!("{short} reverted its port."),
            );
        }
        self.set(
            current,
            port,
            origin,
            LedgerState::Moot,
            Confidence::High,
            "Both it and its port were reverted.".to_owned(),
        );
        if self.books[&port].state(head) == Some(LedgerState::Open) {
            self.pay(
                current,
                port,
                head,
                current.index,
                Confidence::High,
                format!("{short} reverted the port as well."),
            );
        }
    }

    /// Whether a port has nothing to do about a commit that undoes `undone`, because it never followed that one.
    pub(super) fn cancels_out(&self, port: PortId, undone: &[Index]) -> bool {
        let never_followed = |&earlier: &Index| {
            self.books[&port]
                .get(earlier)
                .is_some_and(|debt| debt.entry.state == LedgerState::Moot && !debt.parts.is_empty())
        };

        !undone.is_empty() && undone.iter().all(never_followed)
    }
}
