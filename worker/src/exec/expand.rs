//! Shows a command with its variables' values, for a log.

use std::sync::LazyLock;

use portbot_model::config::Step;
use regex::{Captures, Regex};

use super::shell::{Shell, Variables};

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\$(?:(\w+)|\{(\w+)\})").expect("it is valid"));
/// Matches `NAME=value`. Anyone who may read the project may read its logs.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[^=]*(?i-u:token|secret|pass|key|credential|auth|cookie)[^=]*=|://[^/ ]*@").expect("it is valid")
});

impl Shell {
    /// A variable that is not set, or that looks like a secret, stays as it is written.
    pub fn expand(&self, step: &Step, script: &str, extra: &Variables) -> String {
        let replace = |found: &Captures| {
            let (written, [name]) = found.extract();
            let value = self.value(name, step, extra).filter(|value| !SECRET.is_match(&format!("{name}={value}")));
            value.unwrap_or(written).to_owned()
        };
        VARIABLE.replace_all(script, replace).into_owned()
    }
}
