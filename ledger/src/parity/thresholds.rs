//! The numbers that tune parity. They were chosen by reading the lists of the projects in `docs/measurements.md`.

/// A longer body does some of the work, whatever else it says.
pub(super) const MAX_STUB_LINES: usize = 4;
/// A function that does nothing is a stub if a followed port's has this many lines. Shorter ones are mostly hooks that
/// only some CPUs need.
pub(super) const MIN_LONG_BODY_LINES: usize = 8;
/// A short function that this many peers leave undone too is for the followed port's CPU alone.
pub(super) const MIN_PEERS_DOING_WITHOUT: usize = 3;
/// If a peer makes one in this many of the values that only it has cases for, it is taken to make the rest too.
pub(super) const CASES_PER_MADE_VALUE: usize = 3;
