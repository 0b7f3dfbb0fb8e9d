//! Exit codes, and how an error becomes one.

use std::process::ExitCode;

use anstream::eprintln;
use portbot_model::config::ConfigError;
use portbot_model::text::printable;

pub const HELP: &str = "\
Exit codes:
  0  done, and the answer is yes
  1  done, and the answer is no: a test failed, a report is incomplete, a draft needs a person
  2  bad input or a refusal; the cause is on stderr
  3  the server could not be reached, or failed; trying again may help";

const BAD_INPUT: u8 = 2;
const UNAVAILABLE: u8 = 3;

/// The answer of a command that finished without an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Yes = 0,
    No = 1,
}

impl From<()> for Exit {
    fn from((): ()) -> Self {
        Self::Yes
    }
}

impl From<bool> for Exit {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// An infra failure on a worker, so the command has no answer. Trying again may help.
#[derive(Debug)]
pub struct Unavailable(pub &'static str);

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

pub fn report(result: anyhow::Result<Exit>) -> ExitCode {
    let error = match result {
        Ok(exit) => return ExitCode::from(exit as u8),
        Err(error) => error,
    };
    match error.downcast_ref::<ConfigError>() {
        Some(diagnostic) => eprintln!("{diagnostic}"),
        None => eprintln!("error: {}", printable(&format!("{error:#}"))),
    }
    let is_transient =
        error.downcast_ref().is_some_and(portbot_client::Error::is_transient) || error.is::<Unavailable>();
    ExitCode::from(if is_transient { UNAVAILABLE } else { BAD_INPUT })
}
