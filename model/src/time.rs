//! Points in time.

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

pub const DAY_MS: Millis = 24 * 3600 * 1000;
