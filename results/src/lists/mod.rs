//! Lists of disabled tests: V8 `.status` files and OpenJDK ProblemLists.

mod build_flags;
mod condition;
mod edit;
mod expectations;
mod finder;
mod judge;
mod platform;
mod problem_list;
mod status;
mod status_edit;
mod tokens;

use std::sync::LazyLock;

use portbot_model::config::{BUILT_IN_TARGETS, ListConfig, ListFormat};
use portbot_model::text::{decode, one_line, truncate};
use portbot_model::{Outcome, words};
use regex::Regex;
use serde::Serialize;

pub use self::build_flags::BuildFlags;
pub use self::edit::{Change, EditError, edit};
pub use self::expectations::{Expectations, spellings, unmatched};
pub use self::finder::ListFinder;
pub use self::judge::Judge;
pub use self::platform::Platform;

/// A larger list is refused.
pub const MAX_LIST_BYTES: usize = 8 << 20;
/// A list with more rules is refused.
pub const MAX_RULES: usize = 100_000;
/// A condition that nests deeper is refused.
pub const MAX_CONDITION_DEPTH: usize = 32;
const MAX_REASON_CHARS: usize = 500;

words! {
    /// What a rule says of a test. Of two rules for one test, the greater holds.
    Expect {
        Slow = "slow",
        Fail = "fail",
        /// It may pass or fail.
        Flaky = "flaky",
        Skip = "skip",
    }
}

impl Expect {
    /// Whether the test can no longer turn a run red.
    pub fn disables(self) -> bool {
        self != Self::Slow
    }
}

/// A rule that is in force on some platform.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// With its suite in front, if the list has one, and with any wildcard as written.
    pub test: String,
    pub expect: Expect,
    /// The kinds of failure that it expects.
    #[serde(skip)]
    pub excuses: Vec<Outcome>,
    pub file: String,
    pub line: usize,
    /// Its comment, or nothing.
    pub reason: String,
    pub bug: Option<String>,
    /// Some other architecture is free of this rule.
    pub specific: bool,
    /// The built-in targets on which it says the same.
    pub targets: Vec<&'static str>,
}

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

/// An error or a warning that does not know its file yet.
#[derive(Debug)]
struct Remark {
    line: usize,
    message: String,
}

impl Remark {
    /// Refuses the rule on `line` if `held` rules precede it and that is the limit.
    fn check_room(held: usize, line: usize) -> Result<(), Self> {
        let refusal = || Self { line, message: format!("the list has more than {MAX_RULES} rules; split it") };
        if held < MAX_RULES { Ok(()) } else { Err(refusal()) }
    }
}

/// What an entry of either format says, apart from where it applies.
#[derive(Debug, Clone)]
struct Subject {
    pattern: String,
    line: usize,
    reason: String,
    bug: Option<String>,
}

#[derive(Debug, Clone)]
enum Body {
    Status(status::StatusFile),
    Problems(problem_list::ProblemList),
}

/// One list, read but not yet applied to any platform.
#[derive(Debug, Clone)]
pub struct List {
    file: String,
    /// The suite and a slash, or nothing.
    prefix: String,
    variant: Option<String>,
    flag: Option<String>,
    body: Body,
}

impl List {
    /// Reads a list. `file` is its path, for messages and for the suite's name.
    pub fn parse(file: &str, config: &ListConfig, bytes: &[u8]) -> Result<Self, ListError> {
        let located = |Remark { line, message }| ListError { file: file.to_owned(), line, message };
        if bytes.len() > MAX_LIST_BYTES {
            let message = format!("the list is larger than {} MiB; split it", MAX_LIST_BYTES >> 20);
            return Err(located(Remark { line: 1, message }));
        }
        let text = decode(bytes);
        let (body, suite) = match config.format {
            ListFormat::V8Status => {
                let name = file.rsplit('/').next().and_then(|name| name.rsplit_once('.'));
                let suite = name.filter(|(_, ending)| ending.eq_ignore_ascii_case("status")).map(|(stem, _)| stem);
                (Body::Status(status::parse(&text).map_err(located)?), suite)
            }
            ListFormat::ProblemList => (Body::Problems(problem_list::parse(&text).map_err(located)?), None),
        };
        let suite = config.suite.as_deref().or(suite).filter(|suite| !suite.is_empty());
        let prefix = suite.map(|suite| format!("{suite}/")).unwrap_or_default();
        let variant = config.variant.as_deref().map(|name| if name == "*" { variant_in_name(file) } else { name });
        Ok(Self { file: file.to_owned(), prefix, variant: variant.map(str::to_owned), flag: config.flag.clone(), body })
    }

    /// Reads a list in whichever format its content has.
    pub fn detect(file: &str, bytes: &[u8]) -> Result<Self, ListError> {
        let text = decode(bytes);
        let first = lines(&text).map(|(_, line)| line.trim()).find(|line| !line.is_empty() && !line.starts_with('#'));
        let is_status = first.is_some_and(|line| line.starts_with('[')) || file.ends_with(".status");
        let format = if is_status { ListFormat::V8Status } else { ListFormat::ProblemList };
        Self::parse(file, &ListConfig { files: Vec::new(), format, suite: None, variant: None, flag: None }, bytes)
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// The suite that it is about, unless it can be about any.
    pub fn suite(&self) -> Option<&str> {
        self.prefix.strip_suffix('/')
    }

    /// The rules in force, in the file's order.
    pub fn rules(&self, platform: &Platform) -> Vec<Rule> {
        let here = self.evaluate(platform);
        let on = |arch| self.evaluate(&platform.with_arch(arch));
        let elsewhere: Vec<_> = BUILT_IN_TARGETS.iter().map(|&arch| (arch, on(arch))).collect();
        let excuses = match &self.body {
            Body::Status(status) => status.excuses(platform),
            Body::Problems(_) => Vec::new(),
        };
        let in_force =
            here.iter().enumerate().filter_map(|(index, &(subject, expect))| Some((index, subject, expect?)));
        let rules = in_force.map(|(index, subject, expect)| {
            let alike = elsewhere.iter().filter(|(_, entries)| entries[index].1 == Some(expect));
            let targets: Vec<_> = alike.map(|(arch, _)| *arch).collect();
            Rule {
                test: self.id(subject),
                expect,
                excuses: excuses.get(index).cloned().unwrap_or_default(),
                file: self.file.clone(),
                line: subject.line,
                reason: subject.reason.clone(),
                bug: subject.bug.clone().or_else(|| find_bug(&subject.reason)),
                specific: targets.len() < BUILT_IN_TARGETS.len(),
                targets,
            }
        });
        rules.collect()
    }

    /// Just the `test` and `expect` of each rule in force, which is much less work than [`List::rules`].
    pub fn in_force(&self, platform: &Platform) -> Vec<(String, Expect)> {
        self.evaluate(platform).into_iter().filter_map(|(subject, expect)| Some((self.id(subject), expect?))).collect()
    }

    /// Misspelt platforms and outcomes, and rules that a later one replaces. `platform`'s own names count as known.
    pub fn warnings(&self, platform: &Platform) -> Vec<Warning> {
        let mut remarks = match &self.body {
            Body::Status(status) => status.remarks(platform),
            Body::Problems(problems) => problems.remarks(platform),
        };
        remarks.sort_by_key(|remark| remark.line);
        remarks.into_iter().map(|Remark { line, message }| Warning { file: self.file.clone(), line, message }).collect()
    }

    /// Every entry, with what it says on this platform.
    fn evaluate(&self, platform: &Platform) -> Vec<(&Subject, Option<Expect>)> {
        let mut entries = match &self.body {
            Body::Status(status) => status.evaluate(platform),
            Body::Problems(problems) => problems.evaluate(platform),
        };
        let is_for_some = self.variant.is_some() || self.flag.is_some();
        let is_for_this = self.variant.as_ref().is_some_and(|variant| platform.has_variant(variant))
            || self.flag.as_ref().is_some_and(|flag| platform.has_option(flag));
        if is_for_some && !is_for_this {
            entries.iter_mut().for_each(|(_, expect)| *expect = None);
        }
        entries
    }

    fn id(&self, subject: &Subject) -> String {
        format!("{}{}", self.prefix, subject.pattern)
    }

    fn ignores_case(&self) -> bool {
        matches!(self.body, Body::Problems(_))
    }
}

/// `zgc` of `ProblemList-zgc.txt`.
fn variant_in_name(file: &str) -> &str {
    let name = file.rsplit('/').next().unwrap_or(file);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.split_once('-').map_or(stem, |(_, variant)| variant)
}

/// Each line with its offset and its line break, which is LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, &text[next..]);
        let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes());
        next += end.map_or(rest.len(), |at| at + if rest[at..].starts_with("\r\n") { 2 } else { 1 });
        (!rest.is_empty()).then(|| (start, &text[start..next]))
    })
}

/// Adds a comment line to a reason. A row of `#` adds nothing.
fn add_comment(reason: &mut String, comment: &str) {
    let words = comment.trim().trim_matches('#').trim();
    if !words.is_empty() && reason.len() < 4 * MAX_REASON_CHARS {
        let joined = if reason.is_empty() { one_line(words) } else { format!("{reason} {}", one_line(words)) };
        *reason = truncate(&joined, MAX_REASON_CHARS).into_owned();
    }
}

fn find_bug(reason: &str) -> Option<String> {
    static BUG: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"((?:https?://|crbug\.com/)[!-~]*[0-9])",
            r"((?:v8|chromium):[0-9]+|JDK-[0-9]+)",
            r"(?:BUG|TODO)\((?:[^()]*, ?)?([0-9]+)\)",
            r"(?:[Bb]ug|[Ii]ssue) #?([0-9]+)",
        ];
        Regex::new(&forms.join("|")).expect("a valid pattern")
    });
    BUG.captures(reason)?.iter().skip(1).flatten().next().map(|found| found.as_str().to_owned())
}
