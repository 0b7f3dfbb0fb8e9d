//! The stages of a job: check out, prepare, build, test, and report.

use std::sync::Arc;
use std::time::Instant;

use portbot_model::api::{Lease, LogSpan, MAX_DETAIL_CHARS, RunReport, StepResult, WantedTarget};
use portbot_model::config::Step;
use portbot_model::text::{one_line, truncate};
use portbot_model::{Purpose, Status};
use tokio_util::sync::CancellationToken;

use super::runner::Runner;
use crate::checkout::{Checkout, Source, Store};
use crate::error::{Result, Stop};
use crate::exec::{Shell, Variables, ccache};
use crate::fs::file_name;
use crate::log::{Allowance, Log};
use crate::process::{self, Disk, Ending, Output};
use crate::suite::{Findings, SuiteRun, read_lists};
use crate::toolchain::Health;
use crate::workdir::Tree;

pub const ASK_FOR_CONSENT: &str = "an admin can consent to that with `portbot try --allow-network`";
const CHILDREN_FAIL: &str = "a program of the target that starts without $EMULATOR, as a test's child does, will fail \
    here with SIGSYS or \"Exec format error\"; emulating it takes the sandbox, and binfmt_misc on Linux 6.7 or later";

pub struct Job<'a> {
    pub lease: &'a Lease,
    pub source: &'a Source,
    /// No two jobs may run in one slot at once.
    pub slot: usize,
    pub log: &'a Log,
    pub abort: &'a CancellationToken,
}

impl Runner {
    /// Runs a job to its report, or to `None` if it is aborted. None of its processes is left either way.
    pub fn run(&self, job: &Job) -> Option<RunReport> {
        let lease = job.lease;
        // Whatever it is called, a job with a patch runs code that upstream has not accepted.
        let is_try = lease.purpose == Purpose::Try || lease.patch.is_some();
        let place = if is_try { "try".to_owned() } else { format!("trees/{}", file_name(&lease.plan.target.name)) };
        let needs = WantedTarget::of(&lease.project, &lease.plan);
        let root = self.workdir.project(&lease.project).join(place).join(job.slot.to_string());
        let _in_use = self.retention.use_tree(root.clone());
        let mut work = Work {
            runner: self,
            job,
            is_try,
            wanted: if is_try { needs.sandboxed() } else { needs },
            disk: Arc::new(Disk::new(self.workdir.path.clone())),
            tree: Tree::at(root),
            fingerprint: String::new(),
            clean: true,
            steps: Vec::new(),
            findings: Findings::default(),
            missed_cxx: false,
            was_interrupted: false,
        };
        let result = work.build_and_test();
        let report = work.conclude(result);
        if is_try {
            work.tree.discard();
        }
        report
    }
}

/// The state of one job while it runs.
pub struct Work<'a> {
    pub runner: &'a Runner,
    pub job: &'a Job<'a>,
    pub is_try: bool,
    pub wanted: WantedTarget,
    pub tree: Tree,
    pub disk: Arc<Disk>,
    pub fingerprint: String,
    clean: bool,
    pub steps: Vec<StepResult>,
    pub findings: Findings,
    pub missed_cxx: bool,
    /// A build was killed, and may have left half a file that looks up to date.
    was_interrupted: bool,
}

impl Work<'_> {
    fn build_and_test(&mut self) -> Result<()> {
        let Job { lease, log, abort, .. } = *self.job;
        self.fingerprint = self.healthy()?;
        let (commit, target) = (lease.commit, &lease.plan.target.name);
        log.note(&format!("{} {commit} on {target}: {}", lease.project, self.fingerprint));

        let is_reusable = self.tree.take(&self.stamp()) && !lease.clean && !self.is_try;
        let shell = match self.build(!is_reusable) {
            Err(Stop::Build(why) | Stop::Infra(why)) if is_reusable => {
                log.note(&format!("{why}; trying again from nothing"));
                self.steps.clear();
                self.build(true)?
            }
            built => built?,
        };

        let lists = &read_lists(&self.tree, lease, log)?;
        let run = SuiteRun { lease, lists, tree: &self.tree, shell: &shell, log, abort, jobs: self.runner.jobs };
        for suite in lease.plan.suites.iter().filter(|suite| run.is_asked_for(suite)) {
            if shell.children(&suite.step, &Variables::new()).is_some_and(|children| !children.are_emulated) {
                log.note(CHILDREN_FAIL);
            }
            for variant in &suite.variants {
                let name = [&*suite.name, &variant.name].join(" ").trim_end().to_owned();
                let (start, began) = (log.block(&format!("{name}: {}", suite.step.run), &[]).start, Instant::now());
                let found = run.suite(suite, variant);
                let ok = found.as_ref().is_ok_and(|found| found.status() == Status::Pass);
                let tests_counted = found.as_ref().ok().and_then(|found| found.tests_counted);
                self.steps.push(StepResult { tests_counted, ..step_result(&name, ok, began, start, log) });
                self.findings.absorb(&name, found?);
            }
        }
        if !lease.only.is_empty() && self.findings.tests.is_empty() && self.findings.failures_only.is_empty() {
            self.findings.incomplete.get_or_insert_with(|| "none of the tests asked for is at this commit".to_owned());
        }
        Ok(())
    }

    /// The fingerprint, if the target can be served.
    pub fn healthy(&self) -> Result<String> {
        match self.runner.health(&self.wanted, self.job.abort).ok_or(Stop::Aborted)? {
            Health { problem: Some(problem), .. } => Err(Stop::Infra(problem)),
            Health { fingerprint, .. } => Ok(fingerprint),
        }
    }

    /// What a tree must have been built with to be built on again.
    fn stamp(&self) -> String {
        let mut plan = self.job.lease.plan.clone();
        plan.suites.iter_mut().for_each(|suite| suite.variants.retain(|variant| variant.rotate.is_none()));
        plan.suites.retain(|suite| !suite.variants.is_empty());
        format!("{} {}", plan.digest(), self.fingerprint)
    }

    /// Everything before the tests, which then run in the shell that it returns.
    fn build(&mut self, clean: bool) -> Result<Shell> {
        let (runner, lease) = (self.runner, self.job.lease);
        (self.clean, self.was_interrupted) = (clean, false);
        self.check_out()?;
        let mut shell = Shell::new(&self.tree, &self.wanted, &runner.hidden, runner.jobs);
        shell.always_sandboxed = self.is_try;
        shell.disk = Some(self.disk.clone());
        shell.sandbox.own_readable = vec![self.tree.control(), runner.store(&lease.project).objects()];
        shell.set("COMMIT", lease.commit);
        shell.set("PURPOSE", lease.purpose);
        let cache = runner.workdir.project(&lease.project).join("ccache");
        // ccache looks only at the file that it starts, which may be a wrapper.
        shell.set("CCACHE_NAMESPACE", &self.fingerprint);
        ccache::enable(&mut shell, &self.tree, &lease.plan.target, &cache, self.cache_use())?;
        match lease.patch.as_ref().filter(|_| !lease.allow_network) {
            Some(patch) => self.prepare_and_patch(patch, &mut shell)?,
            None => self.prepare(&shell)?,
        }
        if let Some(build) = &lease.plan.build {
            self.step("build", build, &shell, Stop::Build)?;
        }
        shell.runs_tests = true;
        Ok(shell)
    }

    pub fn prepare(&mut self, shell: &Shell) -> Result<()> {
        let Some(prepare) = &self.job.lease.plan.prepare else { return Ok(()) };
        // With the network, a failure is likelier an outage than the commit's fault.
        self.step("prepare", prepare, shell, if prepare.network { Stop::Infra } else { Stop::Build })
    }

    fn cache_use(&self) -> ccache::Use {
        match (self.is_try, self.job.lease.clean) {
            (true, _) => ccache::Use::ReadOnly,
            (false, true) => ccache::Use::ForBlame,
            (false, false) => ccache::Use::ForSpeed,
        }
    }

    pub fn checkout<'a>(&'a self, store: &'a Store) -> Checkout<'a> {
        let Job { lease, source, log, abort, .. } = *self.job;
        Checkout { lease, source, store, tree: &self.tree, hidden: &self.runner.hidden, log, abort }
    }

    fn check_out(&mut self) -> Result<()> {
        let Job { lease, log, .. } = *self.job;
        let title = if self.clean { "checkout, into an empty tree" } else { "checkout, over the last build" };
        let (start, began) = (log.block(title, &[]).start, Instant::now());
        let store = self.runner.store(&lease.project);
        let checkout = self.checkout(&store);
        let result = if self.clean { checkout.afresh() } else { checkout.run() };
        self.steps.push(step_result("checkout", result.is_ok(), began, start, log));
        result
    }

    pub fn step(&mut self, name: &str, step: &Step, shell: &Shell, blame: impl FnOnce(String) -> Stop) -> Result<()> {
        let Job { log, abort, .. } = *self.job;
        let (start, began) = (log.block(&format!("{name}: {}", step.run), &[]).start, Instant::now());
        let (command, mut clip) = (shell.command(step, &step.run, &Variables::new()), log.clip(Allowance::STEP));
        let finished =
            process::run(command, Output::Pipe, step.into(), abort, &mut |bytes| _ = log.append(clip.pass(bytes)))?;
        log.append(&clip.rest());
        self.steps.push(step_result(name, finished.ok(), began, start, log));
        if finished.ok() {
            return Ok(());
        }
        self.was_interrupted = !matches!(finished.ending, Ending::Exit(_));
        self.note_suspicions(&finished);
        Err(blame(format!("{name}: {}", finished.why())))
    }

    fn conclude(&mut self, result: Result<()>) -> Option<RunReport> {
        let log = self.job.log;
        self.findings.fit_in_a_run();
        let (status, reason) = match self.clear_the_machinery(result) {
            Ok(()) => (self.findings.status(), self.findings.incomplete.take().unwrap_or_default()),
            Err(Stop::Aborted) => return None,
            Err(Stop::Build(why)) => (Status::BuildError, why),
            Err(Stop::NeedsConsent(why)) => {
                (Status::Incomplete, format!("nothing was tested: {why}; it needs the network, and {ASK_FOR_CONSENT}"))
            }
            Err(Stop::Infra(why)) => {
                self.findings = Findings::default();
                (Status::Infra, why)
            }
        };
        let reason = match self.missed_network().filter(|_| status != Status::Infra) {
            Some(hint) if reason.is_empty() => hint,
            Some(hint) => format!("{reason}; {hint}"),
            None => reason,
        };
        let is_checked_out = self.steps.first().is_some_and(|checkout| checkout.ok);
        if status != Status::Infra && is_checked_out && !self.was_interrupted {
            self.tree.leave(&self.stamp());
        }
        log.note(&if reason.is_empty() { status.to_string() } else { format!("{status}: {reason}") });
        let Findings { tests, failures_only, .. } = std::mem::take(&mut self.findings);
        Some(RunReport {
            status,
            reason: one_line(&truncate(&reason, MAX_DETAIL_CHARS)),
            fingerprint: std::mem::take(&mut self.fingerprint),
            clean: self.clean,
            steps: std::mem::take(&mut self.steps),
            tests,
            failures_only,
        })
    }
}

fn step_result(name: &str, ok: bool, began: Instant, start: u64, log: &Log) -> StepResult {
    let duration_ms = began.elapsed().as_millis() as u64;
    StepResult { name: name.to_owned(), ok, duration_ms, tests_counted: None, log: LogSpan { start, end: log.end() } }
}
