//! How far a running job has come.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::MAX_NAME_CHARS;
use crate::Millis;
use crate::text::{one_line, span, truncate};

/// Of the tests that run at once, this many are named.
pub const MAX_RUNNING_TESTS: usize = 4;

/// What a worker says of its job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ProgressReport {
    /// As the run's steps will name it.
    pub step: String,
    /// Whether the job began with an empty tree.
    pub clean: bool,
    /// How long the step has run.
    pub elapsed_ms: u32,
    /// The time until the step, or the first of the running tests, times out.
    pub timeout_ms: Option<u32>,
    pub tests: TestProgress,
}

impl ProgressReport {
    /// Cuts every text to its limit, and replaces its control characters.
    pub fn tidy(&mut self) {
        self.tests.running.truncate(MAX_RUNNING_TESTS);
        for name in self.tests.running.iter_mut().chain(&mut self.tests.last).chain([&mut self.step]) {
            *name = one_line(&truncate(name, MAX_NAME_CHARS));
        }
    }
}

/// The tests of the running step.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestProgress {
    /// In a suite with a list, the first few that are running, the oldest first.
    pub running: Vec<String>,
    /// In a suite with its own runner, the last that it has reported.
    pub last: Option<String>,
    pub done: u32,
    pub failed: u32,
    /// Known for a suite with a list.
    pub total: Option<u32>,
}

impl TestProgress {
    /// "unit/add", or "after unit/add". Empty if no test is known.
    pub fn current(&self) -> String {
        self.last.as_ref().map_or_else(|| self.running.join(", "), |last| format!("after {last}"))
    }

    /// "2 of 3 done, 1 failed". Empty if there is nothing to count.
    pub fn tally(&self) -> String {
        let failed = if self.failed > 0 { format!(", {} failed", self.failed) } else { String::new() };
        match (self.done, self.total) {
            (0, None) => String::new(),
            (done, None) => format!("{done} done{failed}"),
            (done, Some(total)) => format!("{done} of {total} done{failed}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub step: String,
    /// How long the step has run.
    pub elapsed_ms: Millis,
    pub tests: TestProgress,
    pub time_left: Option<TimeLeft>,
}

words! {
    /// What the time left is worked out from.
    TimeBasis {
        /// It is the time until the job ends, if its steps take as long as they did then.
        EarlierRun = "earlier_run",
        StepTimeout = "step_timeout",
        TestTimeout = "test_timeout",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TimeLeft {
    pub ms: Millis,
    pub basis: TimeBasis,
    /// The job of the earlier run.
    pub job: Option<i64>,
}

impl std::fmt::Display for TimeLeft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let time = span(self.ms);
        match (self.job, self.basis) {
            (Some(job), _) => write!(f, "about {time}, going by job {job}"),
            (None, TimeBasis::TestTimeout) => write!(f, "{time} until the test's timeout"),
            (None, _) => write!(f, "{time} until the step's timeout"),
        }
    }
}
