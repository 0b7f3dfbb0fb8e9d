//! Proves that this machine can build and run a target's programs, and names the cure if it cannot.
//!
//! Each part of the check has the sandbox, the network and the tools of the step that it stands for.

mod cache;
mod check;
mod packages;
mod tools;

pub use cache::HealthCache;
pub use check::Health;
pub use tools::Tools;
