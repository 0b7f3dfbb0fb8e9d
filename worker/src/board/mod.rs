//! A board: a machine that runs a target's tests, over ssh, with nothing of Portbot's installed.
//!
//! A job gets a new folder there, with a copy of its build. Any trouble with the board or the way to it is `infra`.

mod command;
mod connection;
mod files;
mod folder;
mod turn;

pub use folder::Board;
pub use turn::Turn;
