//! Looks for the source of the tests that rules name.

use std::collections::HashMap;

use portbot_git::{Error, Repo};
use portbot_model::Sha;
use portbot_results::lists::spellings;

/// Each test, and whether the commit has a file of its name, or one such as `test-api.cc` for `test-api/Threading` that
/// mentions it.
pub fn tests_in_tree(repo: &Repo, commit: Sha, tests: Vec<String>) -> Result<Vec<(String, bool)>, Error> {
    let mut files = repo.files(commit)?;
    // `unit.status` mentions `unit/sum`, and is not its source.
    files.retain(|path| !path.ends_with(".status"));
    let mut by_stem: HashMap<&str, Vec<&str>> = HashMap::new();
    files.iter().for_each(|path| by_stem.entry(stem(path)).or_default().push(path));
    let named = |name: &str| {
        let paths = by_stem.get(stem(name)).into_iter().flatten().copied();
        Vec::from_iter(
            paths.filter(|path| endings(path).any(|end| end == name || end.starts_with(&format!("{name}.")))),
        )
    };
    let is_defined = |name: &str| {
        let Some((file, case)) = name.rsplit_once('/') else { return false };
        let mut sources = named(file).into_iter().filter_map(|path| repo.blob(commit, path).ok().flatten());
        sources.any(|source| String::from_utf8_lossy(&source).contains(case))
    };
    let exists = |name: &str| match name.strip_suffix('*') {
        Some(start) => files.iter().any(|path| endings(path).any(|end| end.starts_with(start))) || is_defined(start),
        // jtreg calls one of a file's tests `File.java#id`.
        None => !named(name.split('#').next().unwrap_or(name)).is_empty() || is_defined(name),
    };
    Ok(tests.iter().map(|test| (test.clone(), spellings(test).any(exists))).collect())
}

fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or(name)
}

/// `a/b/c`, `b/c` and `c`.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[slash + 1..]))
}
