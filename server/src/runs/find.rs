//! Works out which test a person means.

use portbot_store::{Store, TestKey, TestNames};

use crate::base::{Error, Result, SearchQuery};
use crate::projects::Project;

/// One test that the project has run, under each of its variants. `text` is its id, its name, or words that fit no other.
pub async fn find_test(store: &Store, project: &Project, text: &str) -> Result<TestNames> {
    let text = text.trim();
    let words = SearchQuery::new(&Some(text));
    let has_id = |key: TestKey<'_>| match text.strip_prefix(key.suite) {
        Some("") => key.name.is_empty(),
        rest => !key.name.is_empty() && rest.and_then(|rest| rest.strip_prefix('/')) == Some(key.name),
    };
    let mut names = store.runs().find_tests(project.name(), has_id).await?;
    if names.count() == 0 {
        names = store.runs().find_tests(project.name(), |key| key.name == text).await?;
    }
    if names.count() == 0 {
        names = store.runs().find_tests(project.name(), |key| words.matches(&key.id())).await?;
    }
    let count = names.by_id().count();
    match count {
        0 => Err(Error::not_found(format!(
            "{} has never run a test `{text}`; `portbot test list` shows those it has",
            project.name()
        ))),
        1 => Ok(names),
        _ => Err(Error::invalid(format!(
            "`{text}` fits {count} tests; give one in full, such as: {}",
            Vec::from_iter(names.by_id().take(5).map(|test| test.id)).join(", ")
        ))),
    }
}
