//! The addresses of a project's pages.

use portbot_model::api::{CommitInfo, DisabledRule};

use crate::history::label;
use crate::http::services::ProjectServices;

#[derive(Clone)]
pub struct Links {
    pub name: String,
    has_positions: bool,
}

impl Links {
    pub fn new(project: &ProjectServices) -> Self {
        let has_positions = project.repository.history().is_some_and(|history| history.ledger.has_positions());
        Self { has_positions, ..Self::named(project.name()) }
    }

    /// For a page that names no commit.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), has_positions: false }
    }

    /// The text of a link to a commit.
    pub fn label(&self, commit: &CommitInfo) -> String {
        label(commit, self.has_positions)
    }

    pub fn home(&self) -> String {
        format!("/p/{}", in_path(&self.name))
    }

    pub fn to(&self, page: &str) -> String {
        format!("{}/{page}", self.home())
    }

    /// A page, filtered by one parameter.
    pub fn filtered(&self, page: &str, name: &str, value: impl ToString) -> String {
        with_query(&self.to(page), [(name, value.to_string())])
    }

    pub fn port(&self, port: &str) -> String {
        self.to(&format!("ports/{}", in_path(port)))
    }

    pub fn file(&self, port: &str, path: &str) -> String {
        with_query(&format!("{}/file", self.port(port)), [("path", path)])
    }

    pub fn regression(&self, id: &str) -> String {
        self.to(&format!("regressions/{}", in_path(id)))
    }

    /// By hash, because a position can be ambiguous.
    pub fn commit(&self, commit: &CommitInfo) -> String {
        self.to(&format!("commits/{}", commit.hash))
    }

    pub fn test(&self, test: &str) -> String {
        self.filtered("tests/history", "test", test)
    }

    /// A job's page, open at what one test printed.
    pub fn test_log(&self, job: impl std::fmt::Display, test: &str) -> String {
        with_query(&format!("/jobs/{job}"), [("test", test)])
    }

    /// A path in the API, for what is downloaded.
    pub fn api(&self, path: &str) -> String {
        format!("/api/v1/projects/{}/{path}", in_path(&self.name))
    }

    pub fn enabling_patch(&self, rule: &DisabledRule) -> String {
        with_query(&self.api("disabled/patch"), [("target", &rule.target), ("test", &rule.test)])
    }
}

fn in_path(text: &str) -> String {
    let Ok(encoded) = askama::filters::urlencode(text);
    encoded.to_string()
}

/// Parameters with an empty value are left out.
pub fn with_query<K: AsRef<str>, V: AsRef<str>>(path: &str, parameters: impl IntoIterator<Item = (K, V)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.as_ref().is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// `address` if it is a path on this server, and otherwise the front page.
pub fn local(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && address.starts_with('/') && !address.starts_with("//") { address } else { "/" }
}

/// Whether an address from a commit or a person is safe to link to.
pub fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_address_cannot_leave_the_server() {
        assert_eq!(local("/p/v8/tasks?q=a+b"), "/p/v8/tasks?q=a+b");
        for foreign in ["//example.org", "/\\example.org", "/\t/example.org", "https://example.org", ""] {
            assert_eq!(local(foreign), "/");
        }
    }
}
