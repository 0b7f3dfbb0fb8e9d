//! Follows a commit's citations: which close a debt, which only mend a port, and which only hint.

use portbot_model::LedgerState;

use super::book::{Part, add_once};
use super::{Current, Fold};
use crate::code::Hunk;
use crate::entry::Confidence;
use crate::history::Index;
use crate::layout::{PortId, PortSet};
use crate::message::{Citation, Reference, Wording};

/// In passing, `r12` is more likely a register than a commit.
const LEAST_MENTIONED_POSITION: u32 = 100;
/// Around a stub there is little but a signature and a return.
const LINES_PER_STUB: usize = 5;

impl Fold {
    /// Returns the origins that the commit says it ports. `undone` are the commits that it reverts.
    pub(super) fn follow_citations(&mut self, current: &Current<'_>, undone: &[Index]) -> Vec<Index> {
        // A title's tag may be wrong, so it counts only where the files say nothing.
        let ports = if current.touched.is_empty() { current.named } else { current.touched };
        let mut ported = Vec::new();
        for citation in &current.message.citations {
            let Some(wording) = self.wording(current, citation).filter(|_| !ports.is_empty()) else { continue };
            let found = self.resolve(&citation.reference, current.index);
            if citation.wording == Wording::Port && !self.own(ports).is_empty() {
                let is_finished = |&port: &PortId| !only_stubs(current, port);
                self.check_reference(
                    current,
                    self.own(ports).iter().filter(is_finished).collect(),
                    &citation.reference,
                    &found,
                );
            }
            let is_range = matches!(citation.reference, Reference::Range { .. });
            for &cited in found.iter().filter(|cited| !undone.contains(cited)) {
                // "X87: Revert ..." names the origin, but ports its revert.
                let origin = if citation.wording == Wording::Revert { self.chains.head(cited) } else { cited };
                if wording == Wording::Port && !is_range {
                    add_once(&mut ported, origin);
                }
                for port in self.own(ports).iter() {
                    let state = self.books[&port].state(origin);
                    // Of a range, or of the commits for one bug, only those that left a debt are meant.
                    let is_one_of_many = is_range || found.iter().any(|&other| self.books[&port].get(other).is_some());
                    if origin == current.index
                        || (state.is_none() && is_one_of_many)
                        || !self.is_meant(current, port, origin)
                    {
                        continue;
                    }
                    match wording {
                        Wording::Port => self.link_port(current, port, origin),
                        _ => self.link_other(current, port, origin, wording),
                    }
                }
            }
        }
        for &origin in &ported {
            self.kin.entry(origin).or_default().push(current.index);
            self.kin.entry(current.index).or_default().push(origin);
            self.follow_peer(current, origin, ported.len() == 1);
        }
        ported
    }

    /// How a citation bears on debts, if at all.
    fn wording(&self, current: &Current<'_>, citation: &Citation) -> Option<Wording> {
        let is_for_one_port = !(current.named & current.touched).is_empty();
        match (citation.wording, &citation.reference) {
            (Wording::Port, _) => Some(Wording::Port),
            (_, Reference::Position(number)) if *number < LEAST_MENTIONED_POSITION || !self.history.has_positions => {
                None
            }
            (_, Reference::Range { .. }) => None,
            (Wording::Revert | Wording::Reland, _) => is_for_one_port.then_some(Wording::Mention),
            (wording, _) => Some(wording),
        }
    }

    /// Whether a commit that changes several ports cites `origin` on behalf of this one.
    fn is_meant(&self, current: &Current<'_>, port: PortId, origin: Index) -> bool {
        if current.named.contains(port) || current.touched.len() == 1 {
            return true;
        }
        match self.books[&port].get(origin).filter(|debt| !debt.parts.is_empty()) {
            Some(debt) => current
                .changes_of(port)
                .any(|changed| debt.parts.iter().any(|part| part.role.name == changed.file.role.name)),
            None => {
                let is_for_others =
                    !(current.named & current.touched).is_empty() && self.touched[origin as usize].contains(port);
                self.is_follow_up(current) && !is_for_others
            }
        }
    }

    /// Whether the commit leaves alone the ports that lead, as a port or a repair of the others does.
    pub(super) fn is_follow_up(&self, current: &Current<'_>) -> bool {
        let leaders: PortSet =
            current.touched.iter().filter(|&port| current.rules.layout.ports[port].follows.is_empty()).collect();
        leaders.len() * 2 <= current.touched.len() && current.touched.len() * 2 <= current.settled_ports.len() + 2
    }

    fn link_port(&mut self, current: &Current<'_>, port: PortId, cited: Index) {
        // An origin and a sibling's port of it are one debt, as are a change and its reland.
        let is_same_debt = |other: &Index| {
            self.kin[other.max(&cited)].iter().filter(|&origin| origin < other.max(&cited)).count() == 1
        };
        let behind = self.kin.get(&cited).into_iter().flatten().copied().filter(is_same_debt);
        let again = (!self.chains.is_reverted(cited)).then(|| self.chains.head(cited));
        let is_open = |origin: &Index| self.books[&port].state(*origin) == Some(LedgerState::Open);
        let others: Vec<Index> = behind.chain(again).filter(is_open).collect();
        let short = current.sha.short();
        for origin in [cited].into_iter().chain(others) {
            if self.is_stubbed(current, port, origin) {
                let entry = &mut self.debt(current, port, origin).entry;
                add_once(
                    if only_stubs(current, port) { &mut entry.suggested } else { &mut entry.ported_by },
                    current.sha,
                );
                if self.books[&port].state(origin) != Some(LedgerState::Ported) {
                    let reason = format!("{short} says that it ports this, but leaves a stub or a conflict.");
                    self.set(current, port, origin, LedgerState::Open, Confidence::High, reason);
                }
            } else {
                self.pay(
                    current,
                    port,
                    origin,
                    current.index,
                    Confidence::High,
                    format!("{short} says that it ports this."),
                );
            }
        }
    }

    /// Whether the commit puts only stubs in the files that `origin` is owed in, and the origin has none.
    fn is_stubbed(&self, current: &Current<'_>, port: PortId, origin: Index) -> bool {
        let has_conflict =
            |changed| current.edit(changed).is_some_and(|edit| edit.added().any(|line| line.starts_with("<<<<<<< ")));
        if current.changes_of(port).any(has_conflict) {
            return true;
        }
        let parts = self.books[&port].get(origin).map_or(&[][..], |debt| &debt.parts);
        let stubs = current.changes_of(port).filter(|changed| current.stubs_in(changed) > 0);
        let stubs: Vec<_> =
            stubs.filter_map(|changed| Some((changed.file.role.name, current.edit(changed)?))).collect();
        let is_stubbed = |part: &Part| {
            let hunks = stubs.iter().filter(|(name, _)| *name == part.role.name).flat_map(|(_, edit)| &edit.hunks);
            let (mut hunks, mut there) =
                (hunks.clone().peekable(), hunks.filter(|hunk| part.imprint.is_in(&hunk.scope)).peekable());
            let is_stub = |hunk: &Hunk| {
                let stubs = hunk.added.iter().filter(|line| current.rules.is_stub(line)).count();
                stubs > 0 && hunk.added.len() <= stubs * LINES_PER_STUB
            };
            !part.imprint.has_stub
                && if there.peek().is_some() {
                    there.all(is_stub)
                } else {
                    hunks.peek().is_some() && hunks.all(is_stub)
                }
        };
        let is_copied = parts.iter().any(|part| part.imprint.has_stub);
        parts.iter().any(is_stubbed) || (!is_copied && only_stubs(current, port))
    }

    /// A citation that is not worded as a port. It closes nothing unless it covers what is owed.
    fn link_other(&mut self, current: &Current<'_>, port: PortId, origin: Index, wording: Wording) {
        let debt = self.books[&port].get(origin);
        if debt.is_none() && !current.named.contains(port) && !self.is_follow_up(current) {
            return;
        }
        let covers = |part: &Part| {
            let mut made = current.changes_of(port).filter(|changed| changed.file.role.name == part.role.name);
            made.any(|changed| {
                current.stubs_in(changed) == 0
                    && current.imprint(changed).is_some_and(|made| part.imprint.is_covered_by(made))
            })
        };
        let is_owed = debt.is_some_and(|debt| debt.is_open() || debt.is_passed_over());
        let is_covered = is_owed
            && debt.is_some_and(|debt| {
                !debt.parts.is_empty() && debt.parts.iter().all(|part| part.settled.is_some() || covers(part))
            });
        if wording == Wording::Mention && is_covered {
            let reason =
                format!("{} cites it, and changes the same code in every file that is owed.", current.sha.short());
            return self.pay(current, port, origin, current.index, Confidence::Medium, reason);
        }
        let entry = &mut self.debt(current, port, origin).entry;
        if !entry.ported_by.contains(&current.sha) {
            let may_be_port = wording == Wording::Mention && entry.state != LedgerState::Ported;
            add_once(if may_be_port { &mut entry.suggested } else { &mut entry.fixed_by }, current.sha);
        }
    }
}

/// Whether all that the commit adds to a port is stubs.
fn only_stubs(current: &Current<'_>, port: PortId) -> bool {
    let stubs: usize = current.changes_of(port).map(|changed| current.stubs_in(changed)).sum();
    let lines =
        || current.changes_of(port).filter_map(|changed| current.edit(changed)).flat_map(|edit| edit.added()).count();
    stubs > 0 && lines() <= stubs * LINES_PER_STUB
}
