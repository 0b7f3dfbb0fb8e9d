//! `[ports.*]` and `[history]`: the backends, and how the project's commit messages read.

use serde::{Deserialize, Serialize};

use super::{Config, Mistake};
use crate::text::suggest;

/// The most ports that one project can have.
pub const MAX_PORTS: usize = 64;

/// What a port's `message` can say about the origin. `message` is its whole message, indented.
pub const MESSAGE_FIELDS: &[&str] = &["title", "hash", "short", "position", "message", "bug"];

/// A `[ports.NAME]` table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PortConfig {
    /// Globs for the port's own files.
    pub files: Vec<String>,
    /// The ports whose changes this one must keep up with.
    pub follows: Vec<String>,
    /// The words that stand for the port in file names and code, the usual one first.
    /// Without any, they are taken from its name and its globs.
    pub names: Vec<String>,
    /// Further words that mark a commit's title as this port's.
    pub tags: Vec<String>,
    /// Globs for other ports' files whose changes this port never owes.
    pub ignore: Vec<String>,
    /// The template for a drafted commit's message, with [`MESSAGE_FIELDS`] in braces.
    pub message: Option<String>,
    pub owners: Vec<String>,
    /// The fork that the port lives on, if it is not upstream.
    pub repo: Option<String>,
    /// The branch that the port lives on, if it is not the project's.
    pub branch: Option<String>,
}

impl PortConfig {
    /// Whether the port lives on a branch of its own.
    pub fn is_fork(&self) -> bool {
        self.repo.is_some() || self.branch.is_some()
    }
}

/// The `[history]` table. Each value is a regular expression, in which `^` and `$` match at every line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryConfig {
    /// Captures a commit's position. Of several matches, the last is the commit's own.
    pub position: String,
    /// Captures the address of a commit's review. Of several matches, the last is the commit's own.
    pub review: String,
    /// Captures the id of each bug that a commit resolves.
    pub bug: Option<String>,
    /// Captures a bug id where a message refers to another commit by it.
    pub bug_citation: Option<String>,
    /// Matches a line of code that only stands in for work still to do.
    pub stub: String,
}

impl Default for HistoryConfig {
    fn default() -> Self {
        Self {
            position: r"^(?:Cr-Commit-Position: \S+@\{#|git-svn-id: \S+@)([0-9]+)".to_owned(),
            review: r"^(?:Review[- ]U(?:RL|rl)|Reviewed-on|Differential Revision|PR-URL): *(https?://\S+)".to_owned(),
            bug: None,
            bug_citation: None,
            stub: r"(?i-u)unimplemented|not[ _]?(?:yet[ _]?)?implemented|\bNYI\b|\btodo!".to_owned(),
        }
    }
}

fn check_history(history: &HistoryConfig) -> Result<(), Mistake> {
    Mistake::check_regex(["history", "stub"], &history.stub)?;
    let capturing = [
        ("position", Some(&history.position)),
        ("review", Some(&history.review)),
        ("bug", history.bug.as_ref()),
        ("bug_citation", history.bug_citation.as_ref()),
    ];
    for (field, pattern) in capturing {
        let key = ["history", field];
        if pattern.map(|pattern| Mistake::check_regex(key, pattern)).transpose()?.is_some_and(|r| r.captures_len() < 2)
        {
            let cure = "put the part to keep in parentheses, as in '^Revision: ([0-9]+)'";
            return Err(Mistake::new(key, format!("`{field}` captures nothing"), cure));
        }
    }
    Ok(())
}

/// The first `{word}` in a template that is not one of its fields.
fn unknown_field(template: &str) -> Option<&str> {
    let mut fields = template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    fields.find(|field| field.chars().all(char::is_alphabetic) && !MESSAGE_FIELDS.contains(field))
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    check_history(&config.history)?;
    if let Some(name) = config.ports.keys().nth(MAX_PORTS) {
        return Err(Mistake::new(["ports", name], "too many ports", format!("a project can have {MAX_PORTS}")));
    }
    for (name, port) in &config.ports {
        let key = |field| ["ports", name.as_str(), field];
        if port.files.is_empty() {
            let cure = format!("say which are its own, as in files = [\"src/**/{name}/**\"]");
            return Err(Mistake::new(key("files"), format!("port `{name}` has no files"), cure));
        }
        Mistake::check_globs(key("files"), &port.files)?;
        Mistake::check_globs(key("ignore"), &port.ignore)?;
        for (field, words) in [("names", &port.names), ("tags", &port.tags)] {
            if let Some(word) = words.iter().find(|word| word.trim().is_empty() || word.contains('/')) {
                return Err(Mistake::new(key(field), format!("`{word}` is not a word"), "write it as in \"ppc_64\""));
            }
        }
        if let Some(field) = port.message.as_deref().and_then(unknown_field) {
            let cure = suggest(field, MESSAGE_FIELDS.iter().copied());
            return Err(Mistake::new(key("message"), format!("a message has no field `{field}`"), cure));
        }
        Mistake::check_names(key("follows"), "port", &port.follows, config.ports.keys())?;
        if port.follows.contains(name) {
            return Err(Mistake::new(key("follows"), format!("port `{name}` follows itself"), "name other ports only"));
        }
    }
    Ok(())
}
