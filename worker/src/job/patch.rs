//! Builds a patch that may not use the network.

use portbot_model::api::Lease;

use super::execution::{ASK_FOR_CONSENT, Execution, Job};
use super::reads::ReadWatcher;
use crate::error::{JobError, OrInfra, Result};
use crate::exec::Shell;

impl Execution<'_> {
    /// Runs `[prepare]` on the unpatched commit, then turns the network off and applies the patch.
    pub(super) fn prepare_and_patch(&mut self, patch: &str, shell: &mut Shell) -> Result<()> {
        let Job { lease, log, .. } = *self.job;
        let store = self.runner.store(&lease.project);
        let patch = self.checkout(&store).inspect(patch)?;
        let mut input = None;
        let online = lease.plan.prepare.as_ref().filter(|prepare| prepare.network);
        if online.is_some() {
            let reads = ReadWatcher::watch(&self.tree.source(), &patch.files).or_infra("watch the patched files")?;
            self.prepare(shell)?;
            input = reads.first().or_infra("watch the patched files")?;
        }
        shell.offline = true;
        log.note("applying the patch; no step has the network from here on");
        self.checkout(&store).apply(&patch)?;
        match (online, input) {
            (None, _) => self.prepare(shell),
            (Some(_), None) => Ok(()),
            // `[prepare]` read a file that the patch changes, so run it again. A patch that breaks it must not pass.
            (Some(prepare), Some(input)) => self.step("prepare, patched", prepare, shell, |why| {
                let input = input.display();
                JobError::NeedsConsent(format!("the patch changes {input}, and so may need new dependencies ({why})"))
            }),
        }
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
