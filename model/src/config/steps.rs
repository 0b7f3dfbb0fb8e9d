//! `[prepare]`, `[build]`, `[[tests]]`, `[variants.*]` and `[sandbox]`, as the user writes them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::units::{Interval, Size};

/// `[prepare]` or `[build]`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StepConfig {
    pub run: String,
    pub timeout: Option<Interval>,
    pub silence: Option<Interval>,
    pub sandbox: Option<bool>,
    pub network: Option<bool>,
    pub env: BTreeMap<String, String>,
}

words! {
    /// How a suite reports its tests.
    ReportFormat {
        Auto = "auto",
        Tap = "tap",
        Junit = "junit",
        V8Json = "v8-json",
        V8Verbose = "v8-verbose",
        JtregSummary = "jtreg-summary",
        DejaGnu = "dejagnu",
        Libtest = "libtest",
        Lit = "lit",
        Gtest = "gtest",
        /// The suite's own `patterns`.
        Lines = "lines",
        /// No report: the command is one test, judged by its exit status.
        Exit = "exit",
    }
}

/// A `[[tests]]` table.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SuiteConfig {
    pub name: String,
    pub run: String,
    pub list: Option<String>,
    pub format: Option<ReportFormat>,
    pub patterns: Option<LinePatterns>,
    pub reports: Vec<String>,
    pub variants: Vec<String>,
    pub shards: Option<u32>,
    /// The targets that run this suite; all of them if empty.
    pub targets: Vec<String>,
    pub timeout: Option<Interval>,
    pub silence: Option<Interval>,
    pub sandbox: Option<bool>,
    pub network: Option<bool>,
    pub env: BTreeMap<String, String>,
}

/// Regular expressions for a suite whose output is in no standard format.
///
/// Each is searched for in every line, with colours removed. A group named `test` holds the test's name;
/// without one, the line is about the test that started last.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinePatterns {
    /// A test begins. Unless `pass` is set, it has passed once the next one begins.
    pub start: Option<String>,
    pub pass: Option<String>,
    pub fail: Option<String>,
    pub skip: Option<String>,
    /// The line that ends the suite's output. If it is set and never seen, the report is incomplete.
    pub end: Option<String>,
}

impl LinePatterns {
    pub(super) fn named(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("start", &self.start), ("pass", &self.pass), ("fail", &self.fail), ("skip", &self.skip), ("end", &self.end)]
            .into_iter()
            .filter_map(|(name, pattern)| Some((name, pattern.as_deref()?)))
    }
}

/// A `[variants.NAME]` table.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VariantConfig {
    /// Passed to the suite's commands as `$FLAGS`.
    pub flags: String,
    pub env: BTreeMap<String, String>,
    /// Targets that do not run this variant.
    pub except: Vec<String>,
    /// Run it on one commit in this many.
    pub rotate: Option<u32>,
}

/// The `[sandbox]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// The default for every step's own `sandbox`.
    pub enabled: bool,
    /// Folders to show read-only beside the system's own, such as a toolchain in a home folder.
    pub read: Vec<String>,
    pub memory: Option<Size>,
    pub processes: Option<NonZeroU32>,
    pub tmp: Option<Size>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, read: Vec::new(), memory: None, processes: None, tmp: None }
    }
}
