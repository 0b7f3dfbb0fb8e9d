//! Keeps a sandboxed command within its memory, its processes and its `/tmp`.
//!
//! JITs and QEMU reserve huge address ranges, so the limit applies to memory in use. A cgroup enforces it if the worker
//! has one. Otherwise the worker adds up the figures in `/proc` several times a second.

use std::fmt;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use portbot_model::config::{self, Size};
use rustix::process::Pid;

use super::cgroup::{self, Cgroup};
use super::descendants::{Process, descendants};

const MEMORY_PER_CORE: u64 = 4 << 30;
const PROCESSES_PER_CORE: u64 = 256;
const FEWEST_PROCESSES: u64 = 4096;
const COUNTING_PERIOD: Duration = Duration::from_millis(50);
/// The sandbox's file systems that live in memory. `/var/tmp` is on the second, and `/dev/shm` on the third.
const TEMPORARY: [&str; 3] = ["/tmp", "/", "/dev"];

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub memory: u64,
    pub processes: u64,
    pub tmp: u64,
}

impl Bounds {
    /// The configured bounds, with defaults that scale with the job's cores.
    pub fn new(set: config::Bounds, cores: usize) -> Self {
        static MACHINE: LazyLock<u64> = LazyLock::new(|| {
            let system = rustix::system::sysinfo();
            let installed = system.totalram as u64 * u64::from(system.mem_unit);
            cgroup::memory_limit().map_or(installed, |limit| limit.min(installed))
        });
        let memory = set.memory.unwrap_or((MEMORY_PER_CORE * cores as u64).min(*MACHINE / 4 * 3));
        let processes = set.processes.map_or((PROCESSES_PER_CORE * cores as u64).max(FEWEST_PROCESSES), u64::from);
        Self { memory, processes, tmp: set.tmp.unwrap_or(memory / 2) }
    }
}

/// One of the bounds, which a command has hit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Memory(u64),
    Processes(u64),
    Tmp(u64),
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, key) = match *self {
            Self::Memory(bytes) => (format!("{} of memory", Size(bytes)), "memory"),
            Self::Processes(count) => (format!("{count} processes and threads"), "processes"),
            Self::Tmp(bytes) => (format!("{} in /tmp", Size(bytes)), "tmp"),
        };
        write!(f, "hit the sandbox's limit of {what}; `{key}` in [sandbox] sets it")
    }
}

/// Measures one command against its bounds.
pub struct BoundsMeter {
    bounds: Bounds,
    cgroup: Option<Cgroup>,
    /// Process 1 of the sandbox.
    init: Option<Pid>,
    /// Held open, so that they can be measured after the command has ended too.
    temporary: Vec<File>,
    most_tmp: u64,
    next_count: Instant,
}

impl BoundsMeter {
    pub fn new(command: &mut Command, bounds: Bounds) -> io::Result<Self> {
        let cgroup = Cgroup::around(command, bounds.memory, bounds.processes)?;
        let next_count = Instant::now() + COUNTING_PERIOD;
        Ok(Self { bounds, cgroup, init: None, temporary: Vec::new(), most_tmp: 0, next_count })
    }

    /// Finds the sandbox's processes and file systems. Call it once the sandbox has started, before the step runs.
    pub fn attach(&mut self, supervisor: Pid) {
        // Skip a folder that `read` in [sandbox] has replaced with the host's.
        let open_own = |process: &Process, folder: &str| {
            let file = File::open(process.path(&format!("root{folder}"))).ok()?;
            (file.metadata().ok()?.dev() != std::fs::metadata(folder).map_or(0, |it| it.dev())).then_some(file)
        };
        let init = descendants(supervisor).find(|process| open_own(process, "/").is_some());
        self.temporary = init.iter().flat_map(|init| TEMPORARY.map(|it| open_own(init, it))).flatten().collect();
        self.init = Some(init.map_or(supervisor, |init| init.pid));
    }

    /// The bound that the running command has hit, if any.
    pub fn check(&mut self) -> Option<Bound> {
        if Instant::now() < self.next_count {
            return self.check_tmp();
        }
        let began = Instant::now();
        let hit = if self.cgroup.is_some() { self.check_last() } else { self.check_tmp().or_else(|| self.count()) };
        // Counting thousands of threads is slow, so spend at most about a tenth of the time on it.
        self.next_count = Instant::now() + (began.elapsed() * 10).clamp(COUNTING_PERIOD, COUNTING_PERIOD * 10);
        hit
    }

    /// The checks that still work after the command has ended.
    pub fn check_last(&mut self) -> Option<Bound> {
        self.check_tmp().or_else(|| match self.cgroup.as_ref()? {
            cgroup if cgroup.was_out_of_memory() => Some(Bound::Memory(self.bounds.memory)),
            cgroup if cgroup.has_refused_a_process() => Some(Bound::Processes(self.bounds.processes)),
            _ => None,
        })
    }

    fn check_tmp(&mut self) -> Option<Bound> {
        let used = |folder| rustix::fs::fstatvfs(folder).map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize);
        self.most_tmp = self.most_tmp.max(self.temporary.iter().map(used).sum());
        (self.most_tmp >= self.bounds.tmp).then_some(Bound::Tmp(self.bounds.tmp))
    }

    /// The bound on `/tmp`, and the most that was seen there.
    pub fn tmp(&self) -> (u64, u64) {
        (self.bounds.tmp, self.most_tmp)
    }

    /// The sandbox's `/tmp`, which can be read after the command has ended too.
    pub fn open_tmp(&self) -> Option<File> {
        self.temporary.first()?.try_clone().ok()
    }

    fn count(&self) -> Option<Bound> {
        let Bounds { memory, processes, .. } = self.bounds;
        let mut found = Vec::new();
        let mut threads = 0;
        for process in descendants(self.init?) {
            threads += process.threads;
            if threads > processes {
                return Some(Bound::Processes(processes));
            }
            found.push(process);
        }
        let is_over = |measure: fn(&Process) -> u64| found.iter().map(measure).sum::<u64>() > memory;
        (is_over(Process::memory_at_most) && is_over(Process::memory)).then_some(Bound::Memory(memory))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn memory_that_processes_share_counts_once() {
        // Twenty subshells share 16 MiB with their parent, until its input closes.
        let script = r"text=$(head -c 16M /dev/zero | tr '\0' x); exec 3<&0
            for _ in $(seq 20); do (read -r _ <&3) & done; echo; wait";
        let mut command = Command::new("sh");
        let mut shell = command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let check = |memory| {
            let bounds = Bounds { memory, processes: 100, tmp: 1 };
            let init = Some(Pid::from_child(&shell));
            BoundsMeter { bounds, cgroup: None, init, temporary: Vec::new(), most_tmp: 0, next_count: Instant::now() }
                .check()
        };
        assert_eq!(check(200 << 20), None);
        assert_eq!(check(8 << 20), Some(Bound::Memory(8 << 20)));
        shell.wait().unwrap();
    }
}
