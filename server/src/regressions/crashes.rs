//! Adds to a regression what a debugger found in the jobs that show it.

use std::collections::btree_map::{BTreeMap, Entry};

use portbot_model::api::{Crash, Regression};
use portbot_results::regress::headline;

use super::Regressions;
use crate::base::Result;

impl Regressions {
    pub async fn with_crashes(&self, mut regression: Regression) -> Result<Regression> {
        let mut by_job = BTreeMap::new();
        for cause in regression.causes.iter_mut().filter(|cause| !cause.tests.is_empty()) {
            let crashes = match by_job.entry(cause.job) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.store.read().await?.crashes(cause.job).await?),
            };
            // The same test may have crashed elsewhere under another variant.
            let fit = |crash: &Crash| {
                (headline(&crash.detail) == cause.detail, cause.tests.iter().any(|test| test.test == crash.test))
            };
            let best = crashes.iter().rev().max_by_key(|crash| fit(crash));
            cause.crash = best.filter(|crash| fit(crash) != (false, false)).cloned();
        }
        Ok(regression)
    }
}
