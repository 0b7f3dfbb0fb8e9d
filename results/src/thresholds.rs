//! The numbers that decide when a result is trusted. Limits on the size of input stay beside their parsers.

/// A failure is confirmed once one commit has failed this many times.
pub const RUNS_TO_CONFIRM: u32 = 2;
/// The same, for a check that has both passed and failed on one commit.
pub const RUNS_TO_CONFIRM_FLAKY: u32 = 5;
/// How many more confirm or bisect runs one commit may get beyond those. Runs that end as `infra` do not count.
pub const SPARE_RUNS: u32 = 2;
/// Uploaded results cannot be rerun. There, a test is flaky after this many failures that each lasted one commit.
pub const ISOLATED_FAILURES_FOR_FLAKY: usize = 3;
/// How many bisection steps are offered at once, so that idle workers can run ahead.
pub const BISECT_LOOKAHEAD: u8 = 3;
/// A hexadecimal number with at least this many digits, not counting leading zeros, is masked as an address.
pub const MIN_ADDRESS_DIGITS: usize = 5;
