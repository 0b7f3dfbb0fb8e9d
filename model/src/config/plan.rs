//! What a worker does for one target, with every default and time scale applied.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::bounds::Bounds;
use super::checkout::CheckoutConfig;
use super::lists::ListConfig;
use super::project::Config;
use super::steps::{LinePatterns, ReportFormat, StepConfig, SuiteConfig};
use super::targets::Target;
use super::units::Interval;

const BUILD_TIMEOUT: Interval = Interval::seconds(2 * 3600);
const SUITE_TIMEOUT: Interval = Interval::seconds(3600);
const ONE_TEST_TIMEOUT: Interval = Interval::seconds(120);
const SILENCE: Interval = Interval::seconds(20 * 60);

/// The steps of a job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub target: Target,
    #[serde(default, skip_serializing_if = "CheckoutConfig::is_default")]
    pub checkout: CheckoutConfig,
    pub prepare: Option<Step>,
    pub build: Option<Step>,
    pub suites: Vec<Suite>,
    pub lists: Vec<ListConfig>,
    /// Folders that the sandbox shows read-only, in addition to the system's.
    pub readable: Vec<String>,
    #[serde(default, skip_serializing_if = "Bounds::are_unset")]
    pub bounds: Bounds,
}

/// One shell command and its limits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub run: String,
    pub timeout: Interval,
    /// The longest that it may print nothing.
    pub silence: Interval,
    pub sandbox: bool,
    pub network: bool,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Suite {
    pub name: String,
    pub step: Step,
    /// A command that prints one test a line. With it, `step` runs once for each, named by `$TEST`.
    pub list: Option<String>,
    pub format: ReportFormat,
    pub patterns: Option<LinePatterns>,
    /// Globs for report files that the command writes; if empty, its output is the report.
    pub reports: Vec<String>,
    /// The suite runs once under each. A suite without variants has one, whose name is empty.
    pub variants: Vec<Variant>,
    /// Into how many parts it is split, for as many workers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
}

impl Suite {
    /// Whether it is one command with no report, judged by its exit status.
    pub fn is_one_test(&self) -> bool {
        self.list.is_none() && self.reports.is_empty() && self.format == ReportFormat::Exit
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Variant {
    pub name: String,
    pub flags: String,
    pub env: BTreeMap<String, String>,
    /// It runs on one commit in this many.
    pub rotate: Option<u32>,
}

fn digest_of(plan: &impl Serialize) -> String {
    let json = serde_json::to_vec(plan).expect("a plan is plain data");
    hex::encode(&Sha256::digest(json)[..8])
}

impl Plan {
    /// Changes whenever any step or any part of the target does.
    pub fn digest(&self) -> String {
        digest_of(self)
    }

    /// Changes only with what shapes a build, and so not with a limit or a list. A suite counts only where there is
    /// no `[build]`, since it then builds for itself.
    pub fn build_digest(&self) -> String {
        let mut plan = Self { suites: Vec::new(), lists: Vec::new(), bounds: Bounds::default(), ..self.clone() };
        let target = &mut plan.target;
        (target.port, target.check, target.timeout_scale, target.conditions, target.remote) = Default::default();
        for step in plan.prepare.iter_mut().chain(&mut plan.build) {
            (step.timeout, step.silence) = (BUILD_TIMEOUT, SILENCE);
        }
        // A job may leave out a suite whose variants all rotate.
        let always_runs = |suite: &&Suite| suite.variants.iter().any(|variant| variant.rotate.is_none());
        let builders = self.suites.iter().filter(|_| self.build.is_none()).filter(always_runs);
        digest_of(&(plan, Vec::from_iter(builders.map(|suite| (&suite.step.run, &suite.step.env)))))
    }

    /// The most shards that any suite has.
    pub fn shards(&self) -> u32 {
        self.suites.iter().filter_map(|suite| suite.shards).max().unwrap_or(1)
    }

    /// Drops the rotating variants that do not run for this seed. The same seed always gives the same choice.
    pub fn rotate(&mut self, seed: u64) {
        let all = self.suites.clone();
        for suite in &mut self.suites {
            let mut offset = 0;
            suite.variants.retain(|variant| {
                let Some(period) = variant.rotate else { return true };
                // Staggered, so that costly variants fall on different commits.
                offset += 1;
                seed.wrapping_add(offset).is_multiple_of(period.into())
            });
        }
        self.suites.retain(|suite| !suite.variants.is_empty());
        // Keep at least one variant, or the commit would pass without running a test.
        if let Some(mut first) = all.into_iter().next().filter(|_| self.suites.is_empty()) {
            first.variants = vec![first.variants.swap_remove((seed % first.variants.len() as u64) as usize)];
            self.suites.push(first);
        }
    }
}

impl Config {
    /// Whether there is anything for a worker to do.
    pub fn has_steps(&self) -> bool {
        self.build.is_some() || !self.tests.is_empty()
    }

    pub fn plan(&self, target: &str) -> Option<Plan> {
        let target = self.target(target)?;
        let suites = self.tests.iter().filter(|suite| suite.targets.is_empty() || suite.targets.contains(&target.name));
        Some(Plan {
            checkout: self.checkout.clone(),
            prepare: self.prepare.as_ref().map(|step| self.step(step, BUILD_TIMEOUT, true, &target)),
            build: self.build.as_ref().map(|step| self.step(step, BUILD_TIMEOUT, false, &target)),
            suites: suites.map(|suite| self.suite(suite, &target)).filter(|suite| !suite.variants.is_empty()).collect(),
            lists: self.lists.clone(),
            readable: self.sandbox.read.clone(),
            bounds: (&self.sandbox).into(),
            target,
        })
    }

    fn step(&self, step: &StepConfig, timeout: Interval, network: bool, target: &Target) -> Step {
        Step {
            run: step.run.clone(),
            timeout: step.timeout.unwrap_or(timeout).scaled(target.timeout_scale),
            silence: step.silence.unwrap_or(SILENCE).scaled(target.timeout_scale),
            sandbox: step.sandbox.unwrap_or(self.sandbox.enabled),
            network: step.network.unwrap_or(network),
            env: step.env.clone(),
        }
    }

    fn suite(&self, suite: &SuiteConfig, target: &Target) -> Suite {
        let SuiteConfig { run, timeout, silence, sandbox, network, env, .. } = suite.clone();
        let step = StepConfig { run, timeout, silence, sandbox, network, env };
        let variants = suite.variants.iter().filter_map(|name| {
            let variant = self.variants.get(name).filter(|variant| !variant.except.contains(&target.name))?.clone();
            Some(Variant { name: name.clone(), flags: variant.flags, env: variant.env, rotate: variant.rotate })
        });
        Suite {
            name: suite.name.clone(),
            step: self.step(&step, if suite.list.is_some() { ONE_TEST_TIMEOUT } else { SUITE_TIMEOUT }, false, target),
            list: suite.list.clone(),
            format: match (suite.format, &suite.patterns, &suite.list) {
                (Some(format), ..) => format,
                (None, Some(_), _) => ReportFormat::Lines,
                (None, None, Some(_)) => ReportFormat::Exit,
                (None, None, None) => ReportFormat::Auto,
            },
            patterns: suite.patterns.clone(),
            reports: suite.reports.clone(),
            shards: suite.shards.filter(|shards| *shards > 1),
            variants: if suite.variants.is_empty() { vec![Variant::default()] } else { variants.collect() },
        }
    }
}
