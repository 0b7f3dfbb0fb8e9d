//! Finds the mistakes that a well-formed file can still hold.

use std::collections::BTreeMap;

use super::{BUILT_IN_TARGETS, Config, ReportFormat, SuiteConfig, drafts, hooks, lists, ports};
use crate::text::suggest;

/// What is wrong, under which key, and how to mend it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    /// The way to the value: table keys, and indices into arrays.
    pub key: Vec<String>,
    pub problem: String,
    pub cure: String,
}

impl Mistake {
    pub fn new<'a>(key: impl IntoIterator<Item = &'a str>, problem: impl ToString, cure: impl ToString) -> Self {
        let key = key.into_iter().map(str::to_owned).collect();
        Self { key, problem: problem.to_string(), cure: cure.to_string() }
    }

    fn at(mut self, index: usize) -> Self {
        self.key.push(index.to_string());
        self
    }

    pub(super) fn check_globs<const N: usize>(key: [&str; N], globs: &[String]) -> Result<(), Self> {
        let cure = "`*` matches within a folder, `**` across folders, and `{a,b}` either word";
        globs.iter().enumerate().try_for_each(|(index, glob)| {
            globset::Glob::new(glob).map(drop).map_err(|error| Self::new(key, error, cure).at(index))
        })
    }

    pub(super) fn check_regex<const N: usize>(key: [&str; N], pattern: &str) -> Result<regex::Regex, Self> {
        regex::Regex::new(pattern).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Self::new(key, format!("invalid regular expression: {cause}"), "a backslash makes a sign plain text")
        })
    }

    /// Every one of `names` must be among `known`.
    pub(super) fn check_names<'a, const N: usize>(
        key: [&str; N],
        kind: &str,
        names: impl IntoIterator<Item = &'a String>,
        known: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), Self> {
        let known: Vec<&str> = known.into_iter().map(String::as_str).collect();
        match names.into_iter().enumerate().find(|(_, name)| !known.contains(&name.as_str())) {
            Some((index, name)) => {
                Err(Self::new(key, format!("there is no {kind} `{name}`"), suggest(name, known)).at(index))
            }
            None => Ok(()),
        }
    }
}

/// Names become folders, refs and parts of URLs.
fn check_name<const N: usize>(key: [&str; N], name: &str) -> Result<(), Mistake> {
    let is_plain = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain {
        return Ok(());
    }
    let cure = "use up to 64 letters, digits, `-`, `_` and `.`, starting with a letter or digit";
    Err(Mistake::new(key, format!("`{name}` cannot be a name"), cure))
}

fn require<const N: usize>(key: [&str; N], value: &str, example: &str) -> Result<(), Mistake> {
    let field = key[N - 1];
    match value.trim() {
        "" => Err(Mistake::new(key, format!("[{}] needs `{field}`", key[0]), format!("add {field} = \"{example}\""))),
        _ => Ok(()),
    }
}

fn check_env(table: &[&str], env: &BTreeMap<String, String>) -> Result<(), Mistake> {
    match env.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        Some((name, _)) => Err(Mistake::new(
            table.iter().copied().chain(["env", name.as_str()]),
            format!("`{name}` cannot be an environment variable"),
            "leave out `=` and NUL",
        )),
        None => Ok(()),
    }
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    let project = &config.project;
    require(["project", "name"], &project.name, "myjit")?;
    check_name(["project", "name"], &project.name)?;
    require(["project", "repo"], &project.repo, "../myjit")?;
    require(["project", "branch"], &project.branch, "main")?;
    if project.commit_url.as_ref().is_some_and(|url| !url.starts_with("http") || !url.contains("{hash}")) {
        let cure = "write it as in \"https://example.org/myjit/commit/{hash}\"";
        return Err(Mistake::new(["project", "commit_url"], "`commit_url` is not a web address with {hash}", cure));
    }
    config.ports.keys().try_for_each(|name| check_name(["ports", name], name))?;
    ports::check(config)?;
    check_targets(config)?;
    for (table, step) in [("prepare", &config.prepare), ("build", &config.build)] {
        if let Some(step) = step {
            require([table, "run"], &step.run, "make")?;
            check_env(&[table], &step.env)?;
        }
    }
    for (name, variant) in &config.variants {
        check_name(["variants", name], name)?;
        check_env(&["variants", name], &variant.env)?;
        Mistake::check_names(["variants", name, "except"], "target", &variant.except, config.targets.keys())?;
        if variant.rotate == Some(0) {
            return Err(Mistake::new(["variants", name, "rotate"], "`rotate` is 0", "4 runs it on one commit in four"));
        }
    }
    config.tests.iter().enumerate().try_for_each(|(index, suite)| check_suite(config, index, suite))?;
    if let Some(index) = config.sandbox.read.iter().position(|path| !path.starts_with('/')) {
        return Err(Mistake::new(["sandbox", "read"], "this path is relative", "write it from /").at(index));
    }
    let is_idle = |name: &&String| config.plan(name).is_some_and(|plan| plan.build.is_none() && plan.suites.is_empty());
    if let Some(name) = config.targets.keys().filter(|_| config.has_steps()).find(is_idle) {
        let cure = "let a suite run on it, add [build], or remove the target";
        return Err(Mistake::new(["targets", name], format!("target `{name}` has nothing to run"), cure));
    }
    lists::check(config)?;
    hooks::check(config)?;
    drafts::check(config)
}

fn check_targets(config: &Config) -> Result<(), Mistake> {
    let built_in = || BUILT_IN_TARGETS.iter().copied();
    let is_built_in = |name: &str| built_in().any(|known| known.eq_ignore_ascii_case(name));
    for (name, target) in &config.targets {
        check_name(["targets", name], name)?;
        check_env(&["targets", name], &target.env)?;
        Mistake::check_names(["targets", name, "port"], "port", &target.port, config.ports.keys())?;
        match &target.base {
            Some(base) if !is_built_in(base) => {
                let problem = format!("there is no built-in target `{base}`");
                return Err(Mistake::new(["targets", name, "base"], problem, suggest(base, built_in())));
            }
            // A slip in a built-in name must not quietly test the worker's own CPU.
            None if !is_built_in(name) && target.cc.is_none() && target.emulator.is_none() => {
                let cure =
                    format!("{}\nfor a target of your own, set `base`, `cc` or `emulator`", suggest(name, built_in()));
                return Err(Mistake::new(["targets", name], format!("`{name}` is not a built-in target"), cure));
            }
            _ => {}
        }
        if target.timeout_scale.is_some_and(|scale| !(0.01..=1000.0).contains(&scale)) {
            let key = ["targets", name, "timeout_scale"];
            return Err(Mistake::new(key, "`timeout_scale` is out of range", "give a factor from 0.01 to 1000"));
        }
    }
    Ok(())
}

fn check_suite(config: &Config, index: usize, suite: &SuiteConfig) -> Result<(), Mistake> {
    let place = index.to_string();
    let key = |field| ["tests", place.as_str(), field];
    require(key("name"), &suite.name, "unit")?;
    check_name(key("name"), &suite.name)?;
    require(key("run"), &suite.run, "$EMULATOR ./suite")?;
    if config.tests[..index].iter().any(|earlier| earlier.name == suite.name) {
        return Err(Mistake::new(key("name"), format!("two suites are named `{}`", suite.name), "rename one"));
    }
    check_env(&["tests", &place], &suite.env)?;
    Mistake::check_names(key("targets"), "target", &suite.targets, config.targets.keys())?;
    Mistake::check_names(key("variants"), "variant", &suite.variants, config.variants.keys())?;
    Mistake::check_globs(key("reports"), &suite.reports)?;
    if suite.list.is_some()
        && (suite.format.is_some_and(|format| format != ReportFormat::Exit)
            || !suite.reports.is_empty()
            || suite.patterns.is_some())
    {
        let problem = "a listed test is judged by its exit status, not by a report";
        return Err(Mistake::new(key("list"), problem, "remove either `list`, or `format`, `patterns` and `reports`"));
    }
    match (&suite.patterns, suite.format) {
        (None, Some(ReportFormat::Lines)) => Err(Mistake::new(
            key("format"),
            "this format needs `patterns`",
            "add patterns.fail = '^FAIL (?<test>\\S+)'",
        )),
        (Some(patterns), None | Some(ReportFormat::Lines)) => {
            let mut names_a_test = false;
            for (name, pattern) in patterns.named() {
                let regex = Mistake::check_regex(["tests", &place, "patterns", name], pattern)?;
                names_a_test |= regex.capture_names().any(|group| group == Some("test"));
            }
            let unnamed =
                || Mistake::new(key("patterns"), "no pattern names a test", "add a group, as in (?<test>\\w+)");
            names_a_test.then_some(()).ok_or_else(unnamed)
        }
        (Some(_), Some(format)) => {
            Err(Mistake::new(key("format"), format!("`{format}` takes no `patterns`"), "set format = \"lines\""))
        }
        (None, _) => Ok(()),
    }
}
