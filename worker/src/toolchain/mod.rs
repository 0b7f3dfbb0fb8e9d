//! Checks that this machine can build and run a target's programs, and says what to install if it cannot.
//!
//! Each part of the check runs with the same sandbox, network and tools as the real step that it imitates.

mod cache;
mod check;
mod emulator_faults;
mod packages;
mod tools;

pub use cache::HealthCache;
pub use check::Health;
pub use tools::Tools;
