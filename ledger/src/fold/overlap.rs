//! Finds the earlier debts that touch the same code as a debt, without going through the others.

use foldhash::HashMap;
use portbot_model::Sha;

use super::debts::{DebtPart, Need};
use super::state::Fold;
use crate::commits::CommitIndex;
use crate::ports::PortId;

/// What a debt does to a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Touch {
    Anything,
    /// It creates the file, or its change could not be read.
    Everything,
    Function(u32),
    AddedLine(u32),
}

/// Some of a port's debts, each with a label, by what they touch. It holds only for the ledger that made it.
pub struct OpenDebts<T> {
    /// By the name of the file. Each list is oldest first.
    by_touch: HashMap<(u64, Touch), Vec<(CommitIndex, T)>>,
}

impl<T> Default for OpenDebts<T> {
    fn default() -> Self {
        Self { by_touch: HashMap::default() }
    }
}

/// The labels of the debts that block one.
pub struct Blockers<'a, T>(Vec<&'a [(CommitIndex, T)]>);

impl<T> Default for Blockers<'_, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Blockers<'_, T> {
    /// The oldest `limit` of those that count, oldest first.
    pub fn oldest(&self, limit: usize, counts: impl Fn(T) -> bool) -> Vec<T> {
        let firsts = self.0.iter().flat_map(|debts| debts.iter().filter(|(_, label)| counts(*label)).take(limit));
        let mut found = Vec::from_iter(firsts);
        found.sort_by_key(|(origin, _)| *origin);
        found.dedup_by_key(|(origin, _)| *origin);
        found.into_iter().take(limit).map(|(_, label)| *label).collect()
    }

    pub fn newest(&self) -> Option<T> {
        self.0.iter().filter_map(|debts| debts.last()).max_by_key(|(origin, _)| *origin).map(|(_, label)| *label)
    }
}

fn touches(part: &DebtPart) -> impl Iterator<Item = Touch> {
    let (functions, added, _) = part.fingerprint.digests();
    let everything = (part.need == Need::Create || functions.is_empty()).then_some(Touch::Everything);
    let own = functions.iter().copied().map(Touch::Function).chain(added.iter().copied().map(Touch::AddedLine));
    own.chain(everything).chain([Touch::Anything])
}

/// A change waits for those in the same function, and for those that added the lines that it removes.
fn waits_for(part: &DebtPart) -> impl Iterator<Item = Touch> {
    let (functions, _, removed) = part.fingerprint.digests();
    let own = functions.iter().copied().map(Touch::Function).chain(removed.iter().copied().map(Touch::AddedLine));
    own.chain([if functions.is_empty() { Touch::Anything } else { Touch::Everything }])
}

impl Fold {
    fn parts(&self, port: PortId, origin: CommitIndex) -> &[DebtPart] {
        self.debts.get(&port).and_then(|debts| debts.get(origin)).map_or(&[], |debt| &debt.parts)
    }

    pub fn open_debts<T: Copy>(&self, port: PortId, origins: impl Iterator<Item = (Sha, T)>) -> OpenDebts<T> {
        let mut origins = Vec::from_iter(origins.filter_map(|(sha, label)| Some((self.history.index(sha)?, label))));
        origins.sort_by_key(|(origin, _)| *origin);
        let mut open = OpenDebts::default();
        for (origin, label) in origins {
            for part in self.parts(port, origin) {
                for touch in touches(part) {
                    let debts: &mut Vec<_> = open.by_touch.entry((part.path_key.name, touch)).or_default();
                    debts.pop_if(|(last, _)| *last == origin);
                    debts.push((origin, label));
                }
            }
        }
        open
    }

    pub fn blockers<'a, T>(&self, port: PortId, origin: Sha, among: &[&'a OpenDebts<T>]) -> Blockers<'a, T> {
        let Some(origin) = self.history.index(origin) else { return Blockers::default() };
        let parts = self.parts(port, origin).iter();
        let wanted = parts.flat_map(|part| waits_for(part).map(|touch| (part.path_key.name, touch)));
        let lists = wanted.flat_map(|key| among.iter().filter_map(move |open| open.by_touch.get(&key)));
        Blockers(lists.map(|debts| &debts[..debts.partition_point(|(other, _)| *other < origin)]).collect())
    }
}
