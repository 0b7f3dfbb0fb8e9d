//! The symbols by which a debt's port commit will be known, and when enough of them have come.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::symbols::Symbol;
use crate::commits::CommitIndex;
use crate::thresholds::{FINGERPRINT_SIZE, HALF, PORTED_CASES, PORTED_SYMBOLS_IF_RELATED};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum SymbolKind {
    /// Symbols that only the sibling has. A port may come to use the same words by chance.
    #[default]
    Own,
    /// Symbols that shared code or peers have too.
    Shared,
    /// The labels and strings of new cases.
    Case,
    /// The stubs that the origin left in the port.
    Stub,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Awaited {
    pub kind: SymbolKind,
    /// Each with the commit that brought it to the port, once one has.
    pub symbols: Vec<(Symbol, Option<CommitIndex>)>,
}

impl Awaited {
    pub fn new(kind: SymbolKind, symbols: BTreeSet<Symbol>) -> Self {
        Self { kind, symbols: symbols.into_iter().take(FINGERPRINT_SIZE).map(|symbol| (symbol, None)).collect() }
    }

    /// The commit that brought each symbol, for those that have come.
    pub fn arrivals(&self) -> impl Iterator<Item = CommitIndex> {
        self.symbols.iter().filter_map(|&(_, by)| by)
    }

    /// Waits again for the symbols that a reverted commit brought.
    pub fn forget(&mut self, reverted: CommitIndex) {
        self.symbols.iter_mut().for_each(|(_, by)| *by = by.filter(|&by| by != reverted));
    }

    /// Whether enough have come. Fewer will do if the last commit `is_related` to the origin in some other way.
    pub fn is_met(&self, is_related: bool) -> bool {
        let (come, all) = (self.arrivals().count(), self.symbols.len());
        match self.kind {
            SymbolKind::Own => is_related && HALF.is_exceeded(come, all),
            SymbolKind::Shared if is_related => PORTED_SYMBOLS_IF_RELATED.is_reached(come, all),
            SymbolKind::Shared => HALF.is_exceeded(come, all),
            SymbolKind::Case | SymbolKind::Stub => PORTED_CASES.is_reached(come, all),
        }
    }
}
