//! One list, in either format, and the rules that it puts in force on a platform.

use std::sync::LazyLock;

use portbot_model::config::{BUILT_IN_TARGETS, ListConfig, ListFormat};
use portbot_model::text::decode;
use regex::Regex;

use super::diagnostic::{Diagnostic, ListError, Warning};
use super::platform::Platform;
use super::rule::{EntryInfo, Expect, Modifier, Rule};
use super::text::lines;
use super::{problem_list, status};

/// A larger list is refused.
pub const MAX_LIST_BYTES: usize = 8 << 20;

#[derive(Debug, Clone)]
pub(super) enum Body {
    Status(status::StatusFile),
    Problems(problem_list::ProblemList),
}

/// A parsed list, not yet applied to any platform.
#[derive(Debug, Clone)]
pub struct List {
    pub(super) file: String,
    /// The suite's name and a slash. Empty if the list can be about any suite.
    pub(super) prefix: String,
    variant: Option<String>,
    flag: Option<String>,
    pub(super) body: Body,
}

impl List {
    /// Reads a list. `file` is its path, for messages and for the suite's name.
    pub fn parse(file: &str, config: &ListConfig, bytes: &[u8]) -> Result<Self, ListError> {
        let located = |Diagnostic { line, message }| ListError { file: file.to_owned(), line, message };
        if bytes.len() > MAX_LIST_BYTES {
            let message = format!("the list is larger than {} MiB; split it", MAX_LIST_BYTES >> 20);
            return Err(located(Diagnostic { line: 1, message }));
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

    /// The list's suite, or `None` if the list can apply to any suite.
    pub fn suite(&self) -> Option<&str> {
        self.prefix.strip_suffix('/')
    }

    /// The rules in force, in the file's order.
    pub fn rules(&self, platform: &Platform) -> Vec<Rule> {
        let here = self.evaluate(platform);
        let on = |arch| self.evaluate(&platform.with_arch(arch));
        let elsewhere: Vec<_> = BUILT_IN_TARGETS.iter().map(|&arch| (arch, on(arch))).collect();
        let expected_failures = match &self.body {
            Body::Status(status) => status.expected_failures(platform),
            Body::Problems(_) => Vec::new(),
        };
        let in_force = here.iter().enumerate().filter_map(|(index, &(info, expect))| Some((index, info, expect?)));
        let rules = in_force.map(|(index, info, expect)| {
            let alike = elsewhere.iter().filter(|(_, entries)| entries[index].1 == Some(expect));
            let targets: Vec<_> = alike.map(|(arch, _)| *arch).collect();
            Rule {
                test: self.id(info),
                expect,
                expected_failures: expected_failures.get(index).cloned().unwrap_or_default(),
                file: self.file.clone(),
                line: info.line,
                reason: info.reason.clone(),
                bug: info.bug.clone().or_else(|| find_bug(&info.reason)),
                specific: targets.len() < BUILT_IN_TARGETS.len(),
                targets,
            }
        });
        rules.collect()
    }

    /// Just the `test` and `expect` of each rule in force, which is much less work than [`List::rules`].
    pub fn in_force(&self, platform: &Platform) -> Vec<(String, Expect)> {
        self.evaluate(platform).into_iter().filter_map(|(info, expect)| Some((self.id(info), expect?))).collect()
    }

    /// Misspelt platforms and outcomes, and rules that a later one replaces. `platform`'s own names count as known.
    pub fn warnings(&self, platform: &Platform) -> Vec<Warning> {
        let mut diagnostics = match &self.body {
            Body::Status(status) => status.diagnostics(platform),
            Body::Problems(problems) => problems.diagnostics(platform),
        };
        diagnostics.sort_by_key(|diagnostic| diagnostic.line);
        diagnostics
            .into_iter()
            .map(|Diagnostic { line, message }| Warning { file: self.file.clone(), line, message })
            .collect()
    }

    /// Every entry, with what it expects on this platform. `None` if it does not apply there.
    pub(super) fn evaluate(&self, platform: &Platform) -> Vec<(&EntryInfo, Option<Expect>)> {
        let mut entries = match &self.body {
            Body::Status(status) => status.evaluate(platform),
            Body::Problems(problems) => problems.evaluate(platform),
        };
        if !self.counts_on(platform) {
            entries.iter_mut().for_each(|(_, expect)| *expect = None);
        }
        entries
    }

    /// Each modifier in force, with the test or wildcard that has it.
    pub(super) fn modifiers(&self, platform: &Platform) -> Vec<(String, Modifier)> {
        match &self.body {
            Body::Status(status) if self.counts_on(platform) => {
                status.modifiers(platform).into_iter().map(|(info, modifier)| (self.id(info), modifier)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A list may be for some variants only.
    fn counts_on(&self, platform: &Platform) -> bool {
        (self.variant.is_none() && self.flag.is_none())
            || self.variant.as_ref().is_some_and(|variant| platform.has_variant(variant))
            || self.flag.as_ref().is_some_and(|flag| platform.has_option(flag))
    }

    pub(super) fn id(&self, info: &EntryInfo) -> String {
        format!("{}{}", self.prefix, info.pattern)
    }

    pub(super) fn ignores_case(&self) -> bool {
        matches!(self.body, Body::Problems(_))
    }
}

/// The variant in a list's file name, such as `zgc` in `ProblemList-zgc.txt`.
fn variant_in_name(file: &str) -> &str {
    let name = file.rsplit('/').next().unwrap_or(file);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.split_once('-').map_or(stem, |(_, variant)| variant)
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
