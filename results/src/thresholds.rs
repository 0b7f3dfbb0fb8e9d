//! The numbers that decide when a result is trusted. Limits on the size of input stay beside their parsers.

/// A failure is confirmed once one commit has failed this many times.
pub const RUNS_TO_CONFIRM: u32 = 2;
/// Replaces `RUNS_TO_CONFIRM` for a check that has both passed and failed on one commit.
pub const RUNS_TO_CONFIRM_FLAKY: u32 = 5;
/// Extra confirm or bisect runs allowed for one commit, beyond those needed to confirm. `infra` runs do not count.
pub const SPARE_RUNS: u32 = 2;
/// Uploads cannot be rerun, so an uploaded test is flaky after this many failures that each lasted one commit.
pub const ISOLATED_FAILURES_FOR_FLAKY: usize = 3;
/// How many bisection steps are offered at once, so that idle workers can run ahead.
pub const BISECT_LOOKAHEAD: u8 = 3;
/// A hexadecimal number with at least this many digits, not counting leading zeros, is masked as an address.
pub const MIN_ADDRESS_DIGITS: usize = 5;
