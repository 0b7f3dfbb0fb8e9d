//! OpenJDK's ProblemLists: `test bugs platforms description` on each line, matched as jtreg does.

use std::collections::HashMap;
use std::ops::Range;

use portbot_model::text::closest;

use super::diagnostic::Diagnostic;
use super::platform::Platform;
use super::rule::{EntryInfo, Expect};
use super::text::{Splice, add_comment, line_break, lines};

/// The systems that have a JDK, with their architectures. Enabling a test on one expands `generic-all` into the others.
pub(super) const SYSTEMS: &[(&str, &[&str])] = &[
    ("linux", ARCHES),
    ("windows", &["x64", "i586", "aarch64"]),
    ("macosx", &["x64", "aarch64"]),
    ("aix", &["ppc64"]),
    ("solaris", &["x64", "i586", "sparcv9"]),
];
const ARCHES: &[&str] =
    &["x64", "i586", "aarch64", "arm", "ppc", "ppc64", "ppc64le", "s390x", "riscv64", "loongarch64", "sparcv9"];
const OTHER_SYSTEMS: &[&str] = &["generic", "bsd", "freebsd", "openbsd", "netbsd", "sunos", "mac", "z/os"];
const OTHER_ARCHES: &[&str] = &[
    "all", "amd64", "x86_64", "x86", "i386", "i686", "arm64", "s390", "sparc", "riscv32", "mips", "mips64", "mips64el",
    "ia64",
];
/// What OpenJDK writes where there is no bug.
const NO_BUG: &str = "0000000";

#[derive(Debug, Clone)]
pub(super) struct ProblemList {
    entries: Vec<Entry>,
}

#[derive(Debug, Clone)]
struct Entry {
    info: EntryInfo,
    /// The entry's line in the text, including the line break.
    span: Range<usize>,
    /// Empty if the entry applies to every platform.
    platforms: Vec<String>,
    /// Where the platforms are in the text, or where they would go.
    platforms_span: Range<usize>,
    bugs_end: Option<usize>,
    replaced_by: Option<usize>,
}

/// A platform as jtreg sees it.
#[derive(PartialEq)]
pub(super) struct Machine {
    system: String,
    arch: String,
    simple_arch: String,
    version: String,
}

impl Machine {
    pub fn new(platform: &Platform) -> Self {
        let arch = platform.text("os.arch").to_lowercase();
        let simple_arch = match &*arch {
            "ia64" | "ppc64" | "ppc64le" | "loongarch64" | "riscv64" | "aarch64" | "mips64" => &arch,
            "powerpc" => "ppc",
            "zarch_64" => "s390x",
            _ if arch.contains("64") => "x64",
            _ if arch.contains("86") => "i586",
            _ => &arch,
        };
        let system = platform.text("system").to_lowercase();
        let system = if system == "macos" { "macosx".to_owned() } else { system };
        Self { system, simple_arch: simple_arch.to_owned(), arch, version: platform.text("os.version").to_lowercase() }
    }

    pub fn token(&self) -> String {
        format!("{}-{}", self.system, self.simple_arch)
    }

    fn matches(&self, token: &str) -> bool {
        let token = token.to_lowercase();
        let (system, qualifier) = token.split_once('-').unwrap_or((&token, "all"));
        let minor = self.version.match_indices('.').nth(1).map_or(&*self.version, |(at, _)| &self.version[..at]);
        (system == "generic" || system == self.system)
            && !qualifier.is_empty()
            && ["all", &self.arch, &self.simple_arch, &self.version, minor].contains(&qualifier)
    }

    /// Platform tokens that cover what `token` matches, except this machine.
    fn others_in(&self, token: &str) -> Vec<String> {
        let token = token.to_lowercase();
        let (system, qualifier) = token.split_once('-').unwrap_or((&token, "all"));
        let mut tokens = Vec::new();
        for &(other, arches) in SYSTEMS {
            if other == self.system && qualifier == "all" {
                let siblings = arches.iter().filter(|arch| **arch != self.simple_arch);
                tokens.extend(siblings.map(|arch| format!("{other}-{arch}")));
            } else if other != self.system
                && system == "generic"
                && (qualifier == "all" || arches.contains(&&*self.simple_arch))
            {
                tokens.push(format!("{other}-{qualifier}"));
            }
        }
        tokens
    }
}

pub(super) fn parse(text: &str) -> Result<ProblemList, Diagnostic> {
    let mut entries = Vec::new();
    let mut comment = String::new();
    let mut after_entry = false;
    for (index, (start, line)) in lines(text).enumerate() {
        let span_of = |word: &str| {
            let at = start + (word.as_ptr().addr() - line.as_ptr().addr());
            at..at + word.len()
        };
        let mut words = line.split_whitespace();
        let Some(test) = words.next() else {
            comment.clear();
            continue;
        };
        if test.starts_with('#') {
            if std::mem::take(&mut after_entry) {
                comment.clear();
            }
            add_comment(&mut comment, line);
            continue;
        }
        // Reject XML, JSON and binary files. Almost any text parses as a ProblemList, and would disable tests
        // everywhere.
        if test.starts_with(['<', '{', '[']) || test.contains(char::is_control) {
            let message = "expected `test bugs platforms`; is this a ProblemList?".to_owned();
            return Err(Diagnostic { line: index + 1, message });
        }
        let (bugs, platforms) = match (words.next(), words.next()) {
            (Some(second), None) if !second.bytes().all(|byte| byte.is_ascii_digit() || byte == b',') => {
                (None, Some(second))
            }
            columns => columns,
        };
        let mut reason = String::new();
        add_comment(&mut reason, words.next().map_or(&comment, |word| &line[span_of(word).start - start..]));
        let bug = bugs.filter(|bugs| !bugs.trim_start_matches('0').is_empty()).map(str::to_owned);
        let last = span_of(bugs.unwrap_or(test)).end;
        after_entry = true;
        Diagnostic::check_rule_count(entries.len(), index + 1)?;
        entries.push(Entry {
            info: EntryInfo { pattern: test.to_owned(), line: index + 1, reason, bug },
            span: start..start + line.len(),
            platforms: platforms.map(|list| list.split(',').map(str::to_owned).collect()).unwrap_or_default(),
            platforms_span: platforms.map_or(last..last, span_of),
            bugs_end: bugs.map(|_| last),
            replaced_by: None,
        });
    }
    let mut last_lines = HashMap::with_capacity(entries.len());
    for entry in entries.iter_mut().rev() {
        entry.replaced_by = last_lines.insert(entry.info.pattern.to_lowercase(), entry.info.line);
    }
    Ok(ProblemList { entries })
}

impl Entry {
    fn applies(&self, machine: &Machine) -> bool {
        self.replaced_by.is_none()
            && (self.platforms.is_empty() || self.platforms.iter().any(|token| machine.matches(token)))
    }
}

impl ProblemList {
    pub fn evaluate(&self, platform: &Platform) -> Vec<(&EntryInfo, Option<Expect>)> {
        let machine = Machine::new(platform);
        self.entries.iter().map(|entry| (&entry.info, entry.applies(&machine).then_some(Expect::Skip))).collect()
    }

    pub fn diagnostics(&self, platform: &Platform) -> Vec<Diagnostic> {
        let machine = Machine::new(platform);
        let mut diagnostics = Vec::new();
        for entry in &self.entries {
            let mut warn = |message| diagnostics.push(Diagnostic { line: entry.info.line, message });
            if let Some(later) = entry.replaced_by {
                warn(format!("line {later} replaces this rule for `{}`; merge the two", entry.info.pattern));
            }
            entry
                .platforms
                .iter()
                .filter(|token| !machine.matches(token))
                .filter_map(|token| token_warning(token))
                .for_each(warn);
        }
        diagnostics
    }

    fn lines_for(&self, test: &str) -> impl Iterator<Item = &Entry> {
        let test = test.to_lowercase();
        self.entries.iter().filter(move |entry| entry.info.pattern.to_lowercase() == test)
    }

    /// Adds the machine to the test's line, since a second line would replace the first.
    pub fn disable(&self, text: &str, test: &str, platform: &Platform, bug: Option<&str>, reason: &str) -> Vec<Splice> {
        let token = Machine::new(platform).token();
        if let Some(entry) = self.lines_for(test).last() {
            let cited = |bug: &&str| entry.info.bug.iter().flat_map(|bugs| bugs.split(',')).any(|known| known == *bug);
            let bug = bug.filter(|bug| !cited(bug)).map(|bug| match entry.bugs_end {
                Some(end) => Splice::insert(end, format!(",{bug}")),
                None => Splice::insert(entry.platforms_span.start, format!("{bug} ")),
            });
            return bug.into_iter().chain([Splice::insert(entry.platforms_span.end, format!(",{token}"))]).collect();
        }
        // Lists are grouped by folder, so add the line after the one with the longest common path.
        let common_folders =
            |entry: &&Entry| entry.info.pattern.split('/').zip(test.split('/')).take_while(|(a, b)| a == b).count();
        let at = self.entries.iter().max_by_key(common_folders).map_or(text.len(), |entry| entry.span.end);
        let line = format!("{test} {} {token} {reason}", bug.unwrap_or(NO_BUG));
        let line = line.trim_end();
        let end = line_break(text);
        let at_line_start = at == 0 || text[..at].ends_with(['\n', '\r']);
        vec![Splice::insert(at, if at_line_start { format!("{line}{end}") } else { format!("{end}{line}") })]
    }

    pub fn enable(&self, test: &str, platform: &Platform) -> Vec<Splice> {
        let machine = Machine::new(platform);
        let Some(entry) = self.lines_for(test).find(|entry| entry.applies(&machine)) else { return Vec::new() };
        let everywhere = ["generic-all".to_owned()];
        let mut tokens: Vec<String> = Vec::new();
        for token in if entry.platforms.is_empty() { &everywhere } else { &entry.platforms[..] } {
            let kept = if machine.matches(token) { machine.others_in(token) } else { vec![token.clone()] };
            let new: Vec<_> = kept.into_iter().filter(|token| !token.is_empty() && !tokens.contains(token)).collect();
            tokens.extend(new);
        }
        if tokens.is_empty() {
            // Remove all of the test's lines, or an earlier one would come back into force.
            return self.lines_for(test).map(|entry| Splice::replace(entry.span.clone(), "")).collect();
        }
        let space = if entry.platforms.is_empty() { " " } else { "" };
        vec![Splice::replace(entry.platforms_span.clone(), format!("{space}{}", tokens.join(",")))]
    }
}

/// A warning if `token` cannot match any machine.
fn token_warning(token: &str) -> Option<String> {
    let lower = token.to_lowercase();
    let (system, qualifier) = lower.split_once('-').unwrap_or((&lower, "all"));
    let is_version = qualifier.starts_with(|c: char| c.is_ascii_digit());
    let known_system = SYSTEMS.iter().any(|(known, _)| *known == system) || OTHER_SYSTEMS.contains(&system);
    let hint = if token.is_empty() {
        "write the platforms with no space after a comma".to_owned()
    } else if lower == "linux-x86" {
        "32-bit Linux is `linux-i586`".to_owned()
    } else if known_system && (is_version || ARCHES.contains(&qualifier) || OTHER_ARCHES.contains(&qualifier)) {
        return None;
    } else {
        let qualifiers = || ARCHES.iter().chain(&["all"]);
        let systems = SYSTEMS.iter().map(|(system, _)| *system).chain(["generic"]);
        let known: Vec<_> =
            systems.flat_map(|system| qualifiers().map(move |arch| format!("{system}-{arch}"))).collect();
        let likely = (token.len() < 40).then(|| closest(token, known.iter().map(String::as_str))).flatten();
        likely.map_or("write `OS-ARCH` or `OS-all`".to_owned(), |likely| format!("did you mean `{likely}`?"))
    };
    Some(format!("the platform `{token}` matches nothing; {hint}"))
}
