//! Limits that keep the memory used for one report bounded.

/// A report with more tests than this is refused.
pub const MAX_CASES: usize = 1_000_000;
/// A report whose names and details add up to more than this is refused.
pub const MAX_KEPT_BYTES: usize = 256 << 20;
/// A report whose subtests, elements or brackets nest deeper than this is refused.
pub const MAX_DEPTH: usize = 64;
/// A longer line is cut to this length by dropping its middle.
pub const MAX_LINE_BYTES: usize = 16 << 10;
