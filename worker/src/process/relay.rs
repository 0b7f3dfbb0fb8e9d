//! A command that runs on another machine.

use std::process::Command;
use std::time::Duration;

use super::ending::Finished;
use super::output::Output;
use crate::error::Result;

/// Stands here for a command that runs on another machine.
pub trait Relay {
    /// Adds to a supervised command what passes the output on.
    fn prepare(&mut self, command: &mut Command, output: &Output, timeout: Duration) -> Result<()>;
    /// Replaces the ending of that with the command's own. `errors` is the end of its standard error.
    fn conclude(&self, finished: &mut Finished, errors: &str) -> Result<()>;
}
