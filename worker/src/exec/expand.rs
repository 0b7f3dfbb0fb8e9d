//! Shows a command with the values of Portbot's own variables, for a log.

use std::sync::LazyLock;

use portbot_model::config::Step;
use regex::{Captures, Regex};

use super::shell::{Shell, Variables};

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\$(?:(\w+)|\{(\w+)\})").expect("it is valid"));
const OWN: &[&str] = &[
    "CC",
    "CXX",
    "CFLAGS",
    "CROSS",
    "EMULATOR",
    "TARGET",
    "COMMIT",
    "PURPOSE",
    "JOBS",
    "VARIANT",
    "FLAGS",
    "TEST",
    "HOME",
    "DOWNLOADS",
];

impl Shell {
    /// Whatever an `env` sets stays as it is written: it may be a secret, and anyone who may read can read the log.
    pub fn expand(&self, step: &Step, script: &str, extra: &Variables) -> String {
        let replace = |found: &Captures| {
            let (written, [name]) = found.extract();
            let is_own = OWN.contains(&name) && !step.env.contains_key(name) && !self.configured.contains(name);
            self.value(name, step, extra).filter(|_| is_own).unwrap_or(written).to_owned()
        };
        VARIABLE.replace_all(script, replace).into_owned()
    }
}
