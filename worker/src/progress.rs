//! Which step and which tests a job is running.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use portbot_model::api::{MAX_RUNNING_TESTS, ProgressReport, TestProgress};

/// Its methods may be called from many threads.
#[derive(Default)]
pub struct Progress(Mutex<State>);

#[derive(Default)]
struct State {
    step: Option<(String, Instant)>,
    deadline: Option<Instant>,
    clean: bool,
    /// Each with the time at which it times out.
    running: Vec<(String, Instant)>,
    tests: TestProgress,
}

impl Progress {
    pub fn begin_checkout(&self, clean: bool) {
        self.0.lock().clean = clean;
        self.begin_step("checkout", None);
    }

    pub fn begin_step(&self, name: &str, timeout: Option<Duration>) {
        let now = Instant::now();
        let mut state = self.0.lock();
        let (step, deadline) = (Some((name.to_owned(), now)), timeout.map(|timeout| now + timeout));
        *state = State { step, deadline, clean: state.clean, ..State::default() };
    }

    /// From here on it is each test that has a timeout, and not the step.
    pub fn expect_tests(&self, count: usize) {
        let mut state = self.0.lock();
        (state.tests.total, state.deadline) = (Some(count as u32), None);
    }

    pub fn begin_test(&self, id: &str, timeout: Duration) {
        self.0.lock().running.push((id.to_owned(), Instant::now() + timeout));
    }

    /// A test that is skipped ends without having begun.
    pub fn end_test(&self, id: &str, has_failed: bool) {
        let mut state = self.0.lock();
        state.running.retain(|(other, _)| other != id);
        state.tests.done += 1;
        state.tests.failed += u32::from(has_failed);
    }

    /// For a suite's own runner.
    pub fn note_results(&self, count: usize, last: String) {
        let mut state = self.0.lock();
        (state.tests.done, state.tests.last) = (count as u32, Some(last));
    }

    /// `None` before the first step.
    pub fn report(&self) -> Option<ProgressReport> {
        let state = self.0.lock();
        let (step, began) = state.step.clone()?;
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u32::MAX);
        let deadline = state.running.first().map(|(_, deadline)| *deadline).or(state.deadline);
        let running = state.running.iter().take(MAX_RUNNING_TESTS).map(|(id, _)| id.clone()).collect();
        Some(ProgressReport {
            step,
            clean: state.clean,
            elapsed_ms: millis(began.elapsed()),
            timeout_ms: deadline.map(|deadline| millis(deadline.saturating_duration_since(Instant::now()))),
            tests: TestProgress { running, ..state.tests.clone() },
        })
    }
}
