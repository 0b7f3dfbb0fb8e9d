//! A cgroup for one command, where the worker has been given a cgroup v2 to manage.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{geteuid, getpid};

use super::descendants::{descendants, number_after};
use super::start;

const MOUNT: &str = "/sys/fs/cgroup";

/// The worker's cgroup, set up to hold one child cgroup for each command. `None` if the worker may not manage it.
static PARENT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let folder = own_folder("", MOUNT).filter(|folder| is_delegated(folder))?;
    match enable_controllers(&folder) {
        Ok(()) => Some(folder),
        Err(error) => {
            tracing::debug!("cannot manage the cgroup {}: {error}", folder.display());
            None
        }
    }
});

/// The worker's cgroup in the hierarchy of `controller`, which is empty for version 2.
fn own_folder(controller: &str, mount: &str) -> Option<PathBuf> {
    let list = fs::read_to_string("/proc/self/cgroup").ok()?;
    let path = list.lines().find_map(|line| line.split_once(':')?.1.strip_prefix(controller)?.strip_prefix(":/"))?;
    Some(Path::new(mount).join(path))
}

/// Root can write to any cgroup, so for root only systemd's `delegate` attribute counts.
fn is_delegated(folder: &Path) -> bool {
    let is_marked = |name| rustix::fs::getxattr(folder, name, &mut [0u8; 8]).is_ok();
    let is_owned = folder.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw()) && !geteuid().is_root();
    is_owned || is_marked("user.delegate") || is_marked("trusted.delegate")
}

/// A cgroup with processes in it cannot enable controllers for its children, so move the worker into a child.
fn enable_controllers(folder: &Path) -> io::Result<()> {
    let controllers = fs::read_to_string(folder.join("cgroup.controllers"))?;
    if !["memory", "pids"].iter().all(|needed| controllers.split_whitespace().any(|it| it == *needed)) {
        return Err(io::Error::other("it lacks the memory or the pids controller"));
    }
    let members = fs::read_to_string(folder.join("cgroup.procs"))?;
    let own: Vec<String> = descendants(getpid()).map(|process| process.pid.as_raw_nonzero().to_string()).collect();
    if !members.lines().all(|member| own.iter().any(|pid| pid == member)) {
        return Err(io::Error::other("other programs are in it"));
    }
    fs::create_dir_all(folder.join("worker"))?;
    // Ignore errors, since some processes may have exited. If a live one is left behind, the next write fails.
    own.iter().for_each(|pid| _ = fs::write(folder.join("worker/cgroup.procs"), pid));
    fs::write(folder.join("cgroup.subtree_control"), "+memory +pids")
}

/// Call it before any command starts, since it moves the worker's processes.
pub fn prepare() {
    LazyLock::force(&PARENT);
}

/// The lowest limit on memory of the cgroups around the worker, as in a container.
pub fn memory_limit() -> Option<u64> {
    let versions = [("", MOUNT, "memory.max"), ("memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes")];
    let lowest = |(controller, mount, file)| {
        let limit = |folder: &Path| fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok();
        own_folder(controller, mount)?.ancestors().filter_map(limit).min()
    };
    versions.into_iter().filter_map(lowest).min()
}

pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Makes `command` start in a new cgroup with these limits. `None` if the worker cannot create cgroups.
    pub fn around(command: &mut Command, memory: u64, processes: u64) -> io::Result<Option<Self>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let Some(parent) = &*PARENT else { return Ok(None) };
        let cgroup =
            Self(parent.join(format!("step-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))));
        fs::create_dir(&cgroup.0)?;
        fs::write(cgroup.0.join("memory.max"), memory.to_string())?;
        // The kernel rejects a value above its highest process id.
        fs::write(cgroup.0.join("pids.max"), processes.min(1 << 22).to_string())?;
        // A kernel that does not account for swap lacks this one.
        _ = fs::write(cgroup.0.join("memory.swap.max"), "0");
        start::join_cgroup(command, File::options().write(true).open(cgroup.0.join("cgroup.procs"))?.into());
        Ok(Some(cgroup))
    }

    pub fn was_out_of_memory(&self) -> bool {
        self.has_counted("memory.events", "oom") && self.has_counted("memory.events", "oom_kill")
    }

    pub fn has_refused_a_process(&self) -> bool {
        self.has_counted("pids.events", "max")
    }

    fn has_counted(&self, file: &str, event: &str) -> bool {
        fs::read_to_string(self.0.join(file)).is_ok_and(|events| number_after(&events, event) > Some(0))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = fs::write(self.0.join("cgroup.kill"), "1");
        // The cgroup cannot be removed until the killed processes have exited.
        for _ in 0..100 {
            match fs::remove_dir(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
                _ => break,
            }
        }
    }
}
