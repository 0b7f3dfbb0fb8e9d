//! Which of a suite's tests a job wants, and how a runner of the suite's own is told.

use std::fs;

use portbot_model::api::{Expectation, Lease};
use portbot_model::config::Suite;

use crate::error::{OrInfra, Result};
use crate::exec::Variables;
use crate::workdir::Tree;

/// Half of what the kernel allows one variable.
const MAX_VARIABLE_BYTES: usize = 64 << 10;

/// The recorded expectations that count in this job.
pub fn recorded(lease: &Lease) -> Vec<Expectation> {
    lease.expectations.iter().filter(|it| it.applies_to_job(&lease.only)).cloned().collect()
}

fn name_in<'a>(suite: &Suite, id: &'a str) -> Option<&'a str> {
    id.strip_prefix(&suite.name)?.strip_prefix('/')
}

/// The names of the tests that are wanted of a suite. Empty if all are.
pub fn wanted<'a>(lease: &'a Lease, suite: &Suite) -> Vec<&'a str> {
    let ids = lease.only.iter().filter(|_| !lease.only.contains(&suite.name));
    ids.filter_map(|id| name_in(suite, id)).collect()
}

/// Writes the files that tell a runner which tests to run and to skip, and returns the variables that name them.
pub fn tell_runner(tree: &Tree, lease: &Lease, suite: &Suite, variant: &str, wanted: &[&str]) -> Result<Variables> {
    let recorded = recorded(lease);
    let skips = recorded.iter().filter(|it| it.is_skip() && it.holds_under(variant));
    let skipped = Vec::from_iter(skips.filter_map(|it| name_in(suite, &it.test)));
    // Part of the names would leave tests out. With none, a runner runs them all.
    let names = Some(wanted.join("\n")).filter(|names| names.len() <= MAX_VARIABLE_BYTES && !names.contains('\0'));
    let mut variables = Variables::from([("ONLY_TESTS".to_owned(), names.unwrap_or_default())]);
    for (variable, file, names) in
        [("ONLY_TESTS_FILE", "only-tests", wanted), ("SKIP_TESTS_FILE", "skip-tests", &skipped)]
    {
        let path = tree.control().join(file);
        let lines = String::from_iter(names.iter().flat_map(|name| [*name, "\n"]));
        fs::write(&path, lines).or_infra(format_args!("write {}", path.display()))?;
        variables.insert(variable.to_owned(), path.display().to_string());
    }
    Ok(variables)
}
