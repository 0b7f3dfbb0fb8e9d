//! What the tests of several crates share. It is only ever a dev-dependency.

mod poll;
mod repository;

pub use poll::{eventually, eventually_blocking, within};
pub use repository::{Repository, stall_blame};
