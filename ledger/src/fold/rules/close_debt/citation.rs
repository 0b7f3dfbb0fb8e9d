//! Closes a debt when a commit's message says that it ports the origin. Other citations are listed as fixes or
//! suggestions.

use portbot_model::LedgerState;

use crate::code::Hunk;
use crate::commits::CommitIndex;
use crate::entry::Confidence;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::{DebtPart, add_once};
use crate::fold::rules::open_debt::PeerPort;
use crate::fold::state::Fold;
use crate::fold::stubs::is_mostly_stubs;
use crate::message::{Citation, CitationKind, Reference};
use crate::ports::{PortId, PortSet};
use crate::thresholds::{HALF, LINES_PER_STUB, MIN_MENTIONED_POSITION};

impl Fold {
    /// Returns the origins that the commit says it ports. `undone` are the commits that it reverts.
    pub(in crate::fold) fn close_for_citations(
        &mut self,
        current: &CurrentCommit<'_>,
        undone: &[CommitIndex],
    ) -> Vec<CommitIndex> {
        // A title may name the wrong port, so use it only if the commit changes no port's files.
        let ports = if current.touched.is_empty() { current.named } else { current.touched };
        let mut ported = Vec::new();
        for citation in &current.message.citations {
            let Some(kind) = self.effective_kind(current, citation).filter(|_| !ports.is_empty()) else { continue };
            let found = self.resolve(&citation.reference, current.index);
            if citation.kind == CitationKind::Port && !self.tracked(ports).is_empty() {
                self.check_reference(current, &citation.reference, &found);
                if found.is_empty() {
                    let finished = self.tracked(ports).iter().filter(|&port| !only_stubs(current, port)).collect();
                    self.remember_early_port(current, finished, &citation.reference);
                }
            }
            let is_range = matches!(citation.reference, Reference::Range { .. });
            if kind == CitationKind::Port && !is_range {
                self.close_for_cited_merges(current, ports, &found);
            }
            for &cited in found.iter().filter(|cited| !undone.contains(cited)) {
                // A commit titled "X87: Revert ..." cites the original change, but it ports the revert of that change.
                let origin = if citation.kind == CitationKind::Revert { self.chains.head(cited) } else { cited };
                if kind == CitationKind::Port && !is_range {
                    add_once(&mut ported, origin);
                }
                for port in self.tracked(ports).iter() {
                    let state = self.debts[&port].state(origin);
                    // A range or a bug id can match several commits. Only those that left a debt are meant.
                    let is_one_of_many = is_range || found.iter().any(|&other| self.debts[&port].get(other).is_some());
                    if origin == current.index
                        || (state.is_none() && is_one_of_many)
                        || !self.is_cited_for(current, port, origin)
                    {
                        continue;
                    }
                    match kind {
                        CitationKind::Port => self.record_port(current, port, origin),
                        _ => self.record_other_citation(current, port, origin, kind),
                    }
                }
            }
        }
        for &origin in &ported {
            self.port_links.entry(origin).or_default().push(current.index);
            self.port_links.entry(current.index).or_default().push(origin);
            let how = if ported.len() == 1 { PeerPort::OnlyCited } else { PeerPort::OneOfSeveralCited };
            // What a merge brought has entries of its own.
            if self.brought_by(current.repo, origin).is_empty() {
                self.open_for_peer_port(current, origin, how);
            }
        }
        ported
    }

    /// To port a merge is to port the commits that it brought.
    fn close_for_cited_merges(&mut self, current: &CurrentCommit<'_>, ports: PortSet, cited: &[CommitIndex]) {
        let brought: Vec<_> = cited.iter().flat_map(|&merge| self.brought_by(current.repo, merge)).collect();
        for port in self.tracked(ports).iter() {
            for &origin in &brought {
                let is_owed = self.debts[&port].get(origin).is_some_and(|it| it.is_open() || it.is_presumed_moot());
                if is_owed && self.is_cited_for(current, port, origin) {
                    self.record_port(current, port, origin);
                }
            }
        }
    }

    /// The kind to treat `citation` as, or `None` to ignore it.
    fn effective_kind(&self, current: &CurrentCommit<'_>, citation: &Citation) -> Option<CitationKind> {
        let is_for_one_port = !(current.named & current.touched).is_empty();
        match (citation.kind, &citation.reference) {
            (CitationKind::Port, _) => Some(CitationKind::Port),
            (_, Reference::Position(number)) if *number < MIN_MENTIONED_POSITION || !self.history.has_positions => None,
            (_, Reference::Range { .. }) => None,
            (CitationKind::Revert | CitationKind::Reland, _) => is_for_one_port.then_some(CitationKind::Mention),
            (kind, _) => Some(kind),
        }
    }

    /// Whether the commit's citation of `origin` applies to `port`. A commit may change several ports.
    fn is_cited_for(&self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex) -> bool {
        if current.named.contains(port) || current.touched.len() == 1 {
            return true;
        }
        match self.debts[&port].get(origin).filter(|debt| !debt.parts.is_empty()) {
            Some(debt) => {
                current.changes_of(port).any(|changed| debt.parts.iter().any(|part| part.is_owed_in(&changed.file)))
            }
            None => {
                let is_for_others =
                    !(current.named & current.touched).is_empty() && self.touched[origin as usize].contains(port);
                self.is_follow_up(current) && !is_for_others
            }
        }
    }

    /// Whether the commit looks like a port commit or a fix to one: it changes few ports, mostly ports that follow
    /// others.
    pub(in crate::fold) fn is_follow_up(&self, current: &CurrentCommit<'_>) -> bool {
        let leaders: PortSet =
            current.touched.iter().filter(|&port| current.settings.layout.ports[port].follows.is_empty()).collect();
        let touched = current.touched.len();
        let is_mostly_leaders = HALF.is_exceeded(leaders.len(), touched);
        // Subtract one, so that a commit to one or two ports also qualifies in a small project.
        let is_most_ports = HALF.is_exceeded(touched.saturating_sub(1), current.existing_ports.len());
        !is_mostly_leaders && !is_most_ports
    }

    fn record_port(&mut self, current: &CurrentCommit<'_>, port: PortId, cited: CommitIndex) {
        // Citing a sibling's port of an origin also closes that origin. So does citing a change that was relanded.
        let is_same_debt = |other: &CommitIndex| {
            self.port_links[other.max(&cited)].iter().filter(|&origin| origin < other.max(&cited)).count() == 1
        };
        let linked = self.port_links.get(&cited).into_iter().flatten().copied().filter(is_same_debt);
        let reland = (!self.chains.is_reverted(cited)).then(|| self.chains.head(cited));
        let is_open = |origin: &CommitIndex| self.debts[&port].state(*origin) == Some(LedgerState::Open);
        let others: Vec<CommitIndex> = linked.chain(reland).filter(is_open).collect();
        let short = current.sha.short();
        for origin in [cited].into_iter().chain(others) {
            if self.is_stubbed(current, port, origin) {
                let entry = &mut self.debt_or_insert(current, port, origin).entry;
                add_once(
                    if only_stubs(current, port) { &mut entry.suggested } else { &mut entry.ported_by },
                    current.sha,
                );
                if self.debts[&port].state(origin) != Some(LedgerState::Ported) {
                    let reason = format!("{short} says that it ports this, but leaves a stub or a conflict.");
                    self.set_state(current, port, origin, LedgerState::Open, Confidence::High, reason);
                }
            } else {
                self.debts_mut(port).cited += 1;
                let reason = format!("{short} says that it ports this.");
                self.close_as_ported(current, port, origin, current.index, Confidence::High, reason);
            }
        }
    }

    /// Whether the commit leaves conflict markers, or adds only stubs where `origin` has real code.
    fn is_stubbed(&self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex) -> bool {
        let has_conflict =
            |changed| current.edit(changed).is_some_and(|edit| edit.added().any(|line| line.starts_with("<<<<<<< ")));
        if current.changes_of(port).any(has_conflict) {
            return true;
        }
        let parts = self.debts[&port].get(origin).map_or(&[][..], |debt| &debt.parts);
        let stubs = current.changes_of(port).filter(|changed| current.stubs_added(changed) > 0);
        let stubs: Vec<_> =
            stubs.filter_map(|changed| Some((changed.file.path_key.name, current.edit(changed)?))).collect();
        let is_stubbed = |part: &DebtPart| {
            let edits = stubs.iter().filter(|(name, _)| *name == part.path_key.name);
            let mut hunks: Vec<&Hunk> = edits.flat_map(|(_, edit)| &edit.hunks).collect();
            // If the commit touches the functions that the origin changed, only those count.
            if hunks.iter().any(|hunk| part.fingerprint.is_in(&hunk.scope)) {
                hunks.retain(|hunk| part.fingerprint.is_in(&hunk.scope));
            }
            let is_stub = |hunk| is_mostly_stubs(hunk, current.settings);
            !part.fingerprint.has_stub && !hunks.is_empty() && hunks.into_iter().all(is_stub)
        };
        let origin_has_stub = parts.iter().any(|part| part.fingerprint.has_stub);
        parts.iter().any(is_stubbed) || (!origin_has_stub && only_stubs(current, port))
    }

    /// Handles a citation that does not say "port". It closes the debt only if the commit changes the same code in
    /// every owed file.
    fn record_other_citation(
        &mut self,
        current: &CurrentCommit<'_>,
        port: PortId,
        origin: CommitIndex,
        kind: CitationKind,
    ) {
        let debt = self.debts[&port].get(origin);
        if debt.is_none() && !current.named.contains(port) && !self.is_follow_up(current) {
            return;
        }
        let covers = |part: &DebtPart| {
            let mut made = current.changes_of(port).filter(|changed| part.is_owed_in(&changed.file));
            made.any(|changed| {
                current.stubs_added(changed) == 0
                    && current.fingerprint(changed).is_some_and(|made| part.fingerprint.is_covered_by(made))
            })
        };
        let is_owed = debt.is_some_and(|debt| debt.is_open() || debt.is_presumed_moot());
        let is_covered = is_owed
            && debt.is_some_and(|debt| {
                !debt.parts.is_empty() && debt.parts.iter().all(|part| part.resolved.is_some() || covers(part))
            });
        if kind == CitationKind::Mention && is_covered {
            let reason =
                format!("{} cites it, and changes the same code in every file that is owed.", current.sha.short());
            return self.close_as_ported(current, port, origin, current.index, Confidence::Medium, reason);
        }
        let entry = &mut self.debt_or_insert(current, port, origin).entry;
        if !entry.ported_by.contains(&current.sha) {
            let may_be_port = kind == CitationKind::Mention && entry.state != LedgerState::Ported;
            add_once(if may_be_port { &mut entry.suggested } else { &mut entry.fixed_by }, current.sha);
        }
    }
}

/// Whether the commit adds only stubs to a port.
fn only_stubs(current: &CurrentCommit<'_>, port: PortId) -> bool {
    let stubs: usize = current.changes_of(port).map(|changed| current.stubs_added(changed)).sum();
    let lines =
        || current.changes_of(port).filter_map(|changed| current.edit(changed)).flat_map(|edit| edit.added()).count();
    stubs > 0 && lines() <= stubs * LINES_PER_STUB
}
