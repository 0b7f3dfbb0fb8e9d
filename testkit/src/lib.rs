//! What the tests of several crates share. It is only ever a dev-dependency.

#[cfg(feature = "database")]
mod database;
mod poll;
mod repository;
mod results;

#[cfg(feature = "database")]
pub use database::{Engine, postgres_database};
pub use poll::{eventually, eventually_blocking, within};
pub use repository::{Repository, stall_blame};
pub use results::result;
