//! The numbers that tune the ledger's heuristics. Changing one changes which debts it reports.
//!
//! Each says which history it was set on; "the labels" are the six projects of `docs/measurements.md`. Run
//! `scripts/accuracy` after changing one. Limits that only bound time or memory stay beside their code.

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

/// A change that is made in this many ports is "wide": it probably concerns every port. Set on V8 and the labels.
pub const WIDE_CHANGE_PORTS: usize = 3;
/// Weak evidence opens a debt once the port has taken this many such changes, and this share of them. Set on V8.
pub const MIN_HABIT_CHANGES: usize = 3;
pub const HABIT_SHARE: Share = Share(1, 3);
/// A port that has cited this many origins skips a class of changes if it took less than this share. Set on V8.
pub const MIN_CITED_ORIGINS: usize = 20;
pub const SKIPPED_SHARE: Share = Share(1, 5);
/// How many of a port's latest entries are searched for a revert that its message does not declare. Set on V8.
pub const SILENT_REVERT_LOOKBACK: usize = 200;
/// How many lines and identifiers of a sibling's change are searched for in the port's file. Set on the labels.
pub const LINES_COMPARED: usize = 24;
pub const IDENTIFIERS_COMPARED: usize = 40;
/// A change applies to a port only if at most this share of its identifiers are the sibling's own. Set on the labels.
pub const FOREIGN_IDENTIFIERS: Share = Share(1, 10);
/// Such a change applies if the port's file has this many of its identifiers. Set on the labels.
pub const MIN_COMMON_IDENTIFIERS: usize = 4;
/// A line marks a place only if its file has at most this many copies of it. Set on the labels.
pub const MAX_RARE_LINE_COPIES: usize = 3;
/// A port's file is a twin of the sibling's if it has this share of its lines. Set on V8.
pub const TWIN_LINES: Share = Share(3, 4);
/// A file with fewer lines of code cannot show that a port differs. Set on made-up histories.
pub const MIN_COMPARED_FILE_LINES: usize = 8;
/// A port gains and loses files with a sibling if it has this share of the sibling's files. Set on V8 and HotSpot.
pub const MIRRORED_FILES: Share = Share(9, 10);

// Closing debts

/// The share of a change's lines that a port must repeat to count as the same change. Set on V8.
pub const SAME_CHANGE_LINES: Share = Share(4, 5);
/// The share of a change's shared symbols that a related commit must bring. Set on the labels.
pub const PORTED_SYMBOLS_IF_RELATED: Share = Share(1, 3);
/// The share of a change's cases that a port must gain, or of its stubs that it must fill. Set on the labels.
pub const PORTED_CASES: Share = Share(4, 5);
/// How soon a commit must follow an origin to be taken as related to it. Set on the labels.
pub const FOLLOW_UP_DAYS: i64 = 30;
/// How many of a port's latest entries such a commit is compared with. Set on the labels.
pub const FOLLOW_UP_LOOKBACK: usize = 200;
/// How many lines and symbols are kept of a large change. Set on V8.
pub const FINGERPRINT_SIZE: usize = 64;
/// Shorter identifiers are mostly registers and mnemonics, which differ between ports. Set on V8 and the labels.
pub const MIN_IDENTIFIER_BYTES: usize = 6;
/// Added code is only stubs if it has at most this many lines per stub (signature, return and braces). Set on V8.
pub const LINES_PER_STUB: usize = 5;

// Reading messages. All of these were set on V8's and HotSpot's.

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
/// A title with fewer keywords, such as "Whitespace." or "Fix build", suggests no port commit.
pub const MIN_TITLE_KEYWORDS: usize = 2;
/// A title used by more than this many commits is too common to suggest a port commit.
pub const MAX_TITLE_REUSES: usize = 6;
/// The share of their keywords that two similar titles have in common.
pub const SIMILAR_TITLES: Share = Share(2, 3);
