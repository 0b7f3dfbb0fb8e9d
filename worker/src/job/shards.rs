//! Runs a job whose suites are split over workers: as the one that has built, or as one of its shards.

use std::time::Duration;

use portbot_model::Status;
use portbot_model::api::{self, LogSpan, RunReport, ShardState, Sharding, SharedBuild, split_step_name};
use portbot_model::config::Size;

use super::archive;
use super::execution::Execution;
use crate::error::{JobError, OrInfra, Result};
use crate::exec::Shell;
use crate::shard::{Shard, ShardServer};
use crate::suite::Results;

/// How often to ask for the shards that other workers are running.
const POLL: Duration = Duration::from_millis(200);

impl Execution<'_> {
    /// Runs every test of the job, with the help of other workers if it is split.
    pub(super) fn test_all(&mut self, shell: &Shell) -> Result<()> {
        let Some((sharding, server)) = self.job.lease.sharding.as_ref().zip(self.job.shards) else {
            return self.test(shell, &Shard::whole());
        };
        if let Err(why) = self.offer(server) {
            self.check_abort()?;
            self.job.log.note(&format!("this worker runs every test, since it cannot hand the build over: {why}"));
            return self.test(shell, &Shard::whole());
        }
        let first = Shard::new(1, &sharding.durations);
        self.test(shell, &first)?;
        let mut pending = Vec::from_iter(2..=self.job.lease.plan.shards());
        while !pending.is_empty() {
            self.job.log.progress.begin_step("waiting for its shards", None);
            let count = pending.len();
            for number in std::mem::take(&mut pending) {
                let state = server.collect(number).unwrap_or(ShardState::Withdrawn);
                self.check_abort()?;
                if state == ShardState::Running {
                    pending.push(number);
                } else if !self.accept(server, &first, number, state) {
                    self.take_over(shell, &first, Shard::new(number, &sharding.durations))?;
                }
            }
            if pending.len() == count {
                std::thread::sleep(POLL);
            }
        }
        self.sum_up_shards();
        Ok(())
    }

    /// Runs a shard on the build of another worker.
    pub(super) fn test_shard(&mut self, sharding: &Sharding, given: &api::Shard) -> Result<()> {
        let (lease, log) = (self.job.lease, self.job.log);
        self.fingerprint = self.require_healthy()?;
        log.note(&format!("shard {} of job {}: {}", given.number, given.job, self.fingerprint));
        if self.fingerprint != given.build.fingerprint {
            return Err(JobError::Infra(format!(
                "the build was made with another toolchain: {}",
                given.build.fingerprint
            )));
        }
        let server = self.job.shards.ok_or_else(|| JobError::Infra("a shard needs a server".to_owned()))?;
        self.check_out()?;
        log.progress.begin_step("fetching the build", None);
        let file = tempfile::tempfile_in(&self.runner.workdir.path).or_infra("store the build")?;
        let fetched = server.download(&file).and_then(|()| {
            archive::unpack(&file, &self.tree, self.job.abort)
                .map_err(|error| format!("{:#}", anyhow::Error::from(error)))
        });
        self.check_abort()?;
        fetched.map_err(|why| JobError::Infra(format!("cannot fetch the build: {why}")))?;
        drop(file);
        // Only the sandbox can show a tree in another place.
        let is_sandboxed =
            self.wanted.tests.iter().zip(&lease.plan.suites).all(|(step, it)| step.sandbox || it.shards.is_none());
        self.tree.original = is_sandboxed.then(|| given.build.folder.clone().into());
        let mut shell = self.make_shell()?;
        shell.offline = lease.patch.is_some() && !lease.allow_network;
        shell.runs_tests = true;
        let shard = Shard::new(given.number, &sharding.durations);
        self.test(&shell, &shard)?;
        self.split = Some(shard.digest(given.number, lease, &self.fingerprint));
        Ok(())
    }

    fn check_abort(&self) -> Result<()> {
        if self.job.abort.is_cancelled() { Err(JobError::Aborted) } else { Ok(()) }
    }

    fn offer(&self, server: &dyn ShardServer) -> std::result::Result<(), String> {
        let log = self.job.log;
        let suites = self.job.lease.plan.suites.iter().filter(|suite| suite.shards.is_some());
        if suites.flat_map(|suite| suite.list.iter().chain([&suite.step.run])).any(|run| run.contains("DOWNLOADS")) {
            return Err("a suite uses $DOWNLOADS, which other workers lack".to_owned());
        }
        log.progress.begin_step("handing the build over", None);
        let file = tempfile::tempfile_in(&self.runner.workdir.path).map_err(|error| error.to_string())?;
        let packed =
            archive::pack(&self.tree, &self.downloads(), &file, self.job.lease.artifacts.max_size, self.job.abort);
        let size = packed.map_err(|error| error.to_string())?;
        let folder = self.tree.original.as_deref().unwrap_or(self.tree.root()).display().to_string();
        server.offer(&file, size, &SharedBuild { fingerprint: self.fingerprint.clone(), folder })?;
        log.note(&format!("handed the build ({}) over for {} shards", Size(size), self.job.lease.plan.shards()));
        Ok(())
    }

    /// Adds a shard's log and results to the job's. False if there are none that can be relied on.
    fn accept(&mut self, server: &dyn ShardServer, first: &Shard, number: u32, state: ShardState) -> bool {
        let log = self.job.log;
        let ShardState::Done { job, worker, report } = state else {
            log.note(&format!("no other worker has run shard {number}, so this one does"));
            return false;
        };
        let RunReport { status, reason, mut tests, mut steps, failures_only, crashes, split, .. } = *report;
        let is_same_split = split == Some(first.digest(number, self.job.lease, &self.fingerprint));
        if !is_same_split || !matches!(status, Status::Pass | Status::Fail | Status::Incomplete) {
            log.note(&format!("{worker} did not run the tests of shard {number} in job {job}, so this worker does"));
            return false;
        }
        if status != Status::Pass && self.downloads().read_dir().is_ok_and(|mut files| files.next().is_some()) {
            log.note(&format!("shard {number} may have failed on {worker} for want of $DOWNLOADS, so it is run here"));
            return false;
        }
        let start = log.block(&format!("shard {number}, as {worker} ran it in job {job}"), &[]).start;
        let mut read = 0;
        while let Some(bytes) = server.log(number, read).ok().filter(|bytes| !bytes.is_empty()) {
            log.append(&bytes);
            read += bytes.len() as u64;
        }
        let end = log.end();
        let moved = |offset: u64| start.saturating_add(offset).min(end);
        let spans = tests.iter_mut().filter_map(|test| test.log.as_mut());
        for span in spans.chain(steps.iter_mut().map(|step| &mut step.log)) {
            *span = LogSpan { start: moved(span.start), end: moved(span.end) };
        }
        self.steps.extend(steps.into_iter().filter(|step| split_step_name(&step.name).1 == number));
        self.crashes.extend(crashes);
        let incomplete = (status == Status::Incomplete || !reason.is_empty()).then_some(reason);
        self.results.merge("", Results { tests, incomplete, failures_only, ..Results::default() });
        true
    }

    fn take_over(&mut self, shell: &Shell, first: &Shard, shard: Shard) -> Result<()> {
        self.test(shell, &shard)?;
        let digest = |of: &Shard| of.digest(shard.number, self.job.lease, &self.fingerprint);
        if digest(first) != digest(&shard) {
            let why = "a `list` gave other tests for another shard, so some may not have run; it must not change";
            self.results.incomplete.get_or_insert_with(|| why.to_owned());
        }
        Ok(())
    }

    /// Leaves the results as if each suite had run whole.
    fn sum_up_shards(&mut self) {
        self.results.merge_duplicates();
        self.results.failures_only.sort();
        self.results.failures_only.dedup();
        let counts = Vec::from_iter(self.steps.iter_mut().map(|step| (step.name.clone(), step.tests_counted.take())));
        for step in &mut self.steps {
            let of_suite = counts.iter().filter(|(name, _)| split_step_name(name).0 == step.name);
            step.tests_counted = of_suite.map(|(_, count)| *count).reduce(|a, b| Some(a?.saturating_add(b?))).flatten();
        }
    }
}
