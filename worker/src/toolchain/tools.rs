//! The compilers and the emulator that one step uses.

use std::path::PathBuf;
use std::sync::LazyLock;

use portbot_model::api::WantedTarget;
use portbot_model::config::{Step, Target};
use regex::Regex;

use crate::exec::{Variables, emulator_of};
use crate::programs::{self, program_of, worker_path};

pub struct Tools {
    pub path: String,
    pub cc: String,
    pub cxx: String,
    pub emulator: String,
}

impl Tools {
    /// A step's `env` may override any of them. An override that points into the checkout cannot be checked, so it is
    /// ignored.
    pub fn of(target: &Target, step: Option<&Step>) -> Self {
        let is_in_checkout = |line: &&String| program_of(line).contains('/') && !program_of(line).starts_with('/');
        let value = |name: &str, usual: &str| {
            let own = step.and_then(|step| step.env.get(name)).filter(|line| name == "PATH" || !is_in_checkout(line));
            own.or(target.env.get(name)).map_or(usual, String::as_str).to_owned()
        };
        Self {
            path: value("PATH", &worker_path()),
            cc: value("CC", &target.cc),
            cxx: value("CXX", &target.cxx),
            emulator: value("EMULATOR", emulator_of(target)),
        }
    }

    pub fn variables(&self) -> Variables {
        let all = [("PATH", &self.path), ("CC", &self.cc), ("CXX", &self.cxx), ("EMULATOR", &self.emulator)];
        all.map(|(name, value)| (name.to_owned(), value.clone())).into()
    }

    /// Their files, with those that a wrapper names. It starts no process.
    pub fn files(&self) -> Vec<PathBuf> {
        programs::named_in(&format!("{} {} {}", self.cc, self.cxx, self.emulator), &self.path)
    }
}

/// Whether a step's own command calls `$CXX`. Passing it on as `CXX=$CXX` does not count: projects in C do that too.
pub fn calls_cxx(wanted: &WantedTarget) -> bool {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(\bCXX="?)?\$\{?CXX\b"#).expect("it is valid"));
    wanted.steps().any(|step| MENTION.find_iter(&step.run).any(|mention| mention.as_str().starts_with('$')))
}
