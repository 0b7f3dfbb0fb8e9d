//! Has the emulators of a running command write their cores, or stops its processes from writing any more.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};

use super::descendants::{Process, descendants, number_after};

/// Few programs handle it, unlike SIGQUIT. QEMU 10 takes a SIGABRT from outside for its own.
pub const DUMP_SIGNAL: Signal = Signal::TRAP;
/// How long an emulator gets to begin its core, and to finish it.
const TIME_TO_BEGIN: Duration = Duration::from_secs(3);
const TIME_TO_FINISH: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct CoreLimits {
    pub max_bytes: u64,
    /// No more cores are written once the disk has less room than this.
    pub min_free: u64,
    /// Takes a process's id.
    pub is_emulator: fn(u32) -> bool,
}

pub fn forbid_cores(supervisor: Pid) {
    for process in descendants(supervisor) {
        _ = prlimit(Some(process.pid), Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    }
}

/// Emulators that have been told to dump core. Their parents are paused until it is dropped, so that no script or
/// runner takes that for a crash and goes on.
pub struct Dump {
    emulators: Vec<Process>,
    paused: Vec<Pid>,
    began: Instant,
}

impl Dump {
    pub fn begin(supervisor: Pid, limits: CoreLimits) -> Self {
        let is_emulator = |pid: Pid| (limits.is_emulator)(pid.as_raw_nonzero().get() as u32);
        let emulators = Vec::from_iter(descendants(supervisor).filter(|process| is_emulator(process.pid)));
        let parent = |process: &Process| Pid::from_raw(number_after(&status(process), "PPid:")? as i32);
        let parents = Vec::from_iter(emulators.iter().filter_map(parent));
        let others = descendants(supervisor).skip(1).map(|process| process.pid).filter(|pid| !is_emulator(*pid));
        let paused = Vec::from_iter(others.filter(|pid| parents.contains(pid)));
        paused.iter().for_each(|pid| _ = kill_process(*pid, Signal::STOP));
        emulators.iter().for_each(|process| _ = kill_process(process.pid, DUMP_SIGNAL));
        Self { emulators, paused, began: Instant::now() }
    }

    pub fn is_under_way(&self) -> bool {
        let is_alive =
            |process: &&Process| status(process).lines().any(|it| it.starts_with("State:") && !it.contains('Z'));
        let is_writing = |process: &Process| {
            let mut open = fs::read_dir(process.path("fd")).into_iter().flatten().flatten();
            open.any(|file| file.path().read_link().is_ok_and(|it| it.extension().is_some_and(|it| it == "core")))
        };
        let time = |process| if is_writing(process) { TIME_TO_FINISH } else { TIME_TO_BEGIN };
        self.emulators.iter().filter(is_alive).any(|process| self.began.elapsed() < time(process))
    }
}

impl Drop for Dump {
    fn drop(&mut self) {
        self.paused.iter().for_each(|pid| _ = kill_process(*pid, Signal::CONT));
    }
}

fn status(process: &Process) -> String {
    String::from_utf8_lossy(&fs::read(process.path("status")).unwrap_or_default()).into_owned()
}
