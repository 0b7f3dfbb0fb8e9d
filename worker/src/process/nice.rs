//! Gives commands the worker's niceness.
//!
//! They inherit it, but each is a session of its own. Linux shares the processor between sessions first, by the
//! niceness of their autogroups, which starts at 0.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, getpriority_process};

use super::descendants::descendants;

/// Linux refuses more than ten changes a second, and a command may start further sessions.
const PERIOD: Duration = Duration::from_millis(250);

pub struct Niceness {
    value: i32,
    applied_at: Option<Instant>,
}

impl Niceness {
    pub fn of_worker() -> Self {
        Self { value: getpriority_process(None).unwrap_or(0), applied_at: None }
    }

    /// Call it for as long as the command runs.
    pub fn apply(&mut self, supervisor: Pid) {
        if self.value <= 0 || self.applied_at.is_some_and(|at| at.elapsed() < PERIOD) {
            return;
        }
        self.applied_at = Some(Instant::now());
        // Children first, since they do the work.
        for process in Vec::from_iter(descendants(supervisor)).iter().rev() {
            let file = process.path("autogroup");
            if fs::read_to_string(&file).is_ok_and(|group| group.ends_with(" nice 0\n")) {
                _ = fs::write(file, self.value.to_string());
            }
        }
    }
}
