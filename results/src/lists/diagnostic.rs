//! Errors and warnings about a list.

use serde::Serialize;

/// A list with more rules is refused.
pub const MAX_RULES: usize = 100_000;

/// A list that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ListError {
    pub file: String,
    pub line: usize,
    pub message: String,
}

/// A rule that probably does not do what its author meant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Warning {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

/// An error or a warning from a parser, which does not know the file's name.
#[derive(Debug)]
pub(super) struct Diagnostic {
    pub line: usize,
    pub message: String,
}

impl Diagnostic {
    /// Fails if the rule on `line` would exceed `MAX_RULES`. `count` is the number of rules before that line.
    pub fn check_rule_count(count: usize, line: usize) -> Result<(), Self> {
        let refusal = || Self { line, message: format!("the list has more than {MAX_RULES} rules; split it") };
        if count < MAX_RULES { Ok(()) } else { Err(refusal()) }
    }
}
