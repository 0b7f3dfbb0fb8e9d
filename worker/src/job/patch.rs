//! Builds a patch that may not use the network.

use portbot_model::api::Lease;
use portbot_model::config::Step;

use super::execution::{ASK_FOR_CONSENT, Execution};
use super::mentions::MentionWatcher;
use super::reads::ReadWatcher;
use crate::error::{JobError, OrInfra, Result};
use crate::exec::Shell;

impl Execution<'_> {
    /// Runs `[prepare]` on the unpatched commit, then turns the network off and applies the patch.
    pub(super) fn prepare_and_patch(&mut self, patch: &str, shell: &mut Shell) -> Result<()> {
        let lease = self.job.lease;
        let store = self.runner.store(lease);
        let patch = self.checkout(&store).inspect(patch)?;
        let Some(prepare) = lease.plan.prepare.as_ref().filter(|prepare| prepare.network) else {
            self.go_offline(shell);
            self.checkout(&store).apply(&patch)?;
            return self.prepare_patched(shell);
        };
        if !self.clean {
            self.checkout(&store).touch(&patch)?;
        }
        self.checkout(&store).postdate_index()?;
        let reads = ReadWatcher::watch(&self.tree.source(), &patch.files, &patch.added_or_removed);
        let reads = reads.or_infra("watch the patched files")?;
        let mentions = MentionWatcher::watch(&self.tree.source(), &patch).or_infra("watch the checkout's folders")?;
        self.prepare(shell)?;
        let read = reads.first().or_infra("watch the patched files")?;
        let input = read.or(mentions.first(&prepare.run).or_infra("watch the checkout's folders")?);
        self.go_offline(shell);
        let Some(input) = input else { return self.checkout(&store).apply(&patch) };
        // `[prepare]` used something that the patch changes, so run it again. A patch that breaks it must not pass.
        self.checkout(&store).reset_and_apply(&patch)?;
        self.copy_downloads(shell)?;
        self.prepare_as("prepare, patched", prepare, shell, |why| {
            let input = input.display();
            JobError::NeedsConsent(format!("the patch changes {input}, and so may need new dependencies ({why})"))
        })
    }

    fn go_offline(&self, shell: &mut Shell) {
        shell.offline = true;
        self.job.log.note("applying the patch; no step has the network from here on");
    }

    /// A build that was denied its network is the patch's fault only if the unpatched commit builds without it.
    pub(super) fn require_base_builds_offline(&mut self, build: &Step) -> Result<()> {
        self.job.log.note("building without the patch, to see whether the build needs the network");
        let steps = std::mem::take(&mut self.steps);
        // Nothing that the patch has left may be there when `[prepare]` has the network.
        self.stamp = None;
        let built = self.check_out().and_then(|()| self.make_shell()).and_then(|mut shell| {
            self.prepare(&mut shell)?;
            shell.offline = true;
            self.step("build, unpatched", build, &shell, |why| {
                let cure = "move what [build] downloads to [prepare]";
                JobError::NeedsConsent(format!("the base does not build offline either ({why}), so {cure}"))
            })
        });
        self.steps = steps;
        built
    }

    /// A hint for a patch that failed in a step which would otherwise have had the network.
    pub(super) fn missed_network(&self) -> Option<String> {
        let Lease { patch, allow_network, plan, .. } = self.job.lease;
        let failed = self.steps.last().filter(|step| !step.ok && step.name == "build");
        let asks = match failed {
            Some(_) => plan.prepare.iter().chain(&plan.build).any(|step| step.network),
            None => plan.suites.iter().any(|suite| {
                suite.step.network
                    && self.results.tests.iter().any(|it| it.suite == suite.name && it.outcome.is_failure())
            }),
        };
        (patch.is_some() && !allow_network && asks).then(|| {
            format!("the patch ran without the network; if it needs that or new dependencies, {ASK_FOR_CONSENT}")
        })
    }
}
