//! The numbers that tune the ledger's heuristics. Changing one changes which debts it reports.
//!
//! `docs/ledger.md` says how accuracy is measured. Limits that only bound time or memory stay beside their code.

/// A fraction, as numerator and denominator, used as a threshold for `part / whole`.
#[derive(Debug, Clone, Copy)]
pub struct Share(usize, usize);

impl Share {
    pub fn is_reached(self, part: usize, whole: usize) -> bool {
        part * self.1 >= whole * self.0
    }

    pub fn is_exceeded(self, part: usize, whole: usize) -> bool {
        part * self.1 > whole * self.0
    }
}

pub const HALF: Share = Share(1, 2);

// Opening debts

/// A change to the same file in this many ports is "wide": it probably concerns every port.
pub const WIDE_CHANGE_PORTS: usize = 3;
/// A port counts as maintained once it has ported this many wide changes, and this share of them.
pub const MAINTAINED_PORTED: usize = 20;
pub const MAINTAINED_SHARE: Share = Share(2, 3);
/// A maintained port usually skips a class of changes if it has seen this many, and ported less than this share.
pub const SKIPPED_CLASS_SEEN: usize = 4;
pub const SKIPPED_CLASS_SHARE: Share = Share(1, 4);
/// How many of a port's latest entries are searched to detect a revert that its message does not declare.
pub const SILENT_REVERT_LOOKBACK: usize = 200;
/// How many lines of a sibling's change are searched for in the port's file.
pub const LINES_COMPARED: usize = 24;
/// How many evenly spaced positions in a file are sampled for function names.
pub const FUNCTION_SAMPLES: usize = 32;
/// How many of those names a port must share before a missing function counts as evidence.
pub const MIN_SHARED_FUNCTIONS: usize = 3;

// Closing debts

/// The share of a change's lines that a port must repeat to count as the same change.
pub const SAME_CHANGE_LINES: Share = Share(4, 5);
/// How many lines and names a fingerprint keeps of a large change.
pub const FINGERPRINT_SIZE: usize = 64;
/// Shorter identifiers are mostly registers and mnemonics, which differ between ports.
pub const MIN_IDENTIFIER_BYTES: usize = 6;
/// Added code counts as only stubs if it has at most this many lines per stub (signature, return and braces).
pub const LINES_PER_STUB: usize = 5;
/// Unless it follows a verb such as "Port", a lower number (`r12`) is taken for a register and not a position.
pub const MIN_MENTIONED_POSITION: u32 = 100;
/// A cited range of more commits than this is taken for a typo.
pub const MAX_CITED_RANGE: u32 = 5000;
/// How far "to" may be from the verb in "Port the fix to <commit>".
pub const MAX_VERB_DISTANCE_BYTES: usize = 24;
/// Reverts are looked up by this many leading letters and digits of a title, as a quoted title may be truncated.
pub const TITLE_KEY_CHARS: usize = 20;
/// How many earlier commits with a similar title are checked for the one that a revert undoes.
pub const REVERTED_TITLE_LOOKBACK: usize = 50;

// Suggesting ports

/// A title with fewer keywords, such as "Whitespace." or "Fix build", suggests nothing.
pub const MIN_TITLE_KEYWORDS: usize = 2;
/// A title used by more than this many commits is too common to suggest a port commit.
pub const MAX_TITLE_REUSES: usize = 6;
/// The share of their keywords that two similar titles have in common.
pub const SIMILAR_TITLES: Share = Share(2, 3);
