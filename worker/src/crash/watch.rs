//! Lets a command write cores, and then finds those that are its own.
//!
//! QEMU writes `qemu_PROGRAM_SECOND_PID.core` in the program's current folder, which parallel tests share.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use portbot_model::api::MAX_CRASHES_PER_RUN;
use portbot_model::config::Step;
use rustix::fs::{AtFlags, unlinkat};
use rustix::process::{Resource, getrlimit};
use walkdir::WalkDir;

use super::elf::CoreFile;
use crate::error::Result;
use crate::exec::{Shell, Variables, runs_qemu};
use crate::fs::open_beneath;
use crate::process::{CoreLimits, Ending, Finished, MonitoredCommand};
use crate::workdir::Tree;

pub const MAX_CORE_BYTES: u64 = 4 << 30;
/// The most that a job's tests may take of the disk before they may write no more cores. Half of it is the limit too.
const MAX_DISK_BYTES: u64 = 16 << 30;
/// Each sandbox numbers its processes from 1, so those that run at once start this far apart.
const PID_SPACING: usize = 4;
/// A core that is this new when its command ends may be why it ended.
const RECENT: Duration = Duration::from_secs(2);

/// Why this process's children can write no core, if they cannot.
pub fn problem_with_cores() -> Option<String> {
    let cure = "raise it, as with `LimitCORE=infinity` in systemd or `--ulimit core=-1` in Docker";
    (getrlimit(Resource::Core).maximum == Some(0))
        .then(|| format!("crashes have no backtrace, since the worker's hard limit on cores is 0; {cure}"))
}

/// A core that has been taken out of its folder.
pub struct Core {
    pub file: CoreFile,
    pub folder: PathBuf,
    /// Its path, as it was started.
    pub program: String,
    /// Its variables and its arguments.
    pub strings: Vec<String>,
    written: SystemTime,
}

/// What one command under QEMU has left.
pub struct Cores {
    /// The newest first.
    pub(super) cores: Vec<Core>,
    pub(super) ending: Ending,
}

pub struct Watcher<'a> {
    tree: &'a Tree,
    shell: &'a Shell,
    limits: CoreLimits,
    began: SystemTime,
    /// A number for each command that is running.
    running: Mutex<BTreeSet<usize>>,
}

impl<'a> Watcher<'a> {
    pub fn new(tree: &'a Tree, shell: &'a Shell, jobs: usize) -> Self {
        let free = shell.disk.as_ref().map_or(0, |disk| disk.sample());
        let limits = CoreLimits {
            // Each of the tests that run at once may write one, which is then copied.
            max_bytes: MAX_CORE_BYTES.min(free / 8 / (2 * jobs.max(1) as u64)),
            min_free: free - MAX_DISK_BYTES.min(free / 2),
            is_emulator: runs_qemu,
        };
        Self { tree, shell, limits, began: SystemTime::now(), running: Mutex::default() }
    }

    /// Has `run` run the step's command, with cores allowed.
    pub fn run(
        &self,
        step: &Step,
        variables: &Variables,
        test: Option<&str>,
        run: impl FnOnce(MonitoredCommand) -> Result<Finished>,
    ) -> Result<(Finished, Cores)> {
        let number = (0..).find(|number| self.running.lock().insert(*number)).expect("numbers do not run out");
        let forks = "(:); ".repeat(if self.shell.is_sandboxed(step) { number * PID_SPACING } else { 0 });
        let command = self.shell.command(step, &(forks + &step.run), variables);
        let began = SystemTime::now();
        let mut finished = run(MonitoredCommand { cores: Some(self.limits), ..command })?;
        let mark = test.map(|test| format!("TEST={test}"));
        let mut cores = take(&self.tree.work(), 2, began, mark.as_ref());
        // A build tree is too large to search after each test of a list.
        let may_have_died = !matches!(finished.ending, Ending::Exit(_)) || finished.possible_crash().is_some();
        if test.is_none() || cores.is_empty() && may_have_died {
            let tmp = finished.tmp.as_ref().map(|tmp| PathBuf::from(format!("/proc/self/fd/{}", tmp.as_raw_fd())));
            for root in self.roots().into_iter().chain(tmp) {
                cores.extend(take(&root, usize::MAX, began, mark.as_ref()));
            }
        }
        self.running.lock().remove(&number);
        cores.sort_by_key(|core| Reverse(core.written));
        if let Some(last) = cores.first().filter(|core| core.written.elapsed().is_ok_and(|age| age < RECENT)) {
            finished.restore_notice(last.file.signal());
        }
        let ending = finished.ending;
        Ok((finished, Cores { cores, ending }))
    }

    pub fn has_room_to_copy(&self, core: &Core) -> bool {
        let free = self.shell.disk.as_ref().map_or(u64::MAX, |disk| disk.sample());
        free.saturating_sub(core.file.size()) >= self.limits.min_free
    }

    fn roots(&self) -> [PathBuf; 3] {
        [self.tree.work(), self.tree.home(), self.tree.tmp()]
    }

    /// Deletes every core that the tests have left, those of this machine's own programs too.
    pub fn sweep(&self) {
        let is_core =
            |name: &str| is_of_qemu(name) || name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()) == "core";
        for root in self.roots() {
            for (path, _) in find(&root, usize::MAX, self.began, is_core) {
                open(&root, &path).inspect(|(_, folder)| unlink(folder, &path));
            }
        }
    }
}

fn is_of_qemu(name: &str) -> bool {
    name.starts_with("qemu_") && name.ends_with(".core")
}

/// The paths under `root` of the files that have such a name and were written since a time, the newest first.
fn find(root: &Path, depth: usize, since: SystemTime, is_named: impl Fn(&str) -> bool) -> Vec<(PathBuf, SystemTime)> {
    let entries = WalkDir::new(root).max_depth(depth).into_iter().flatten();
    let files =
        entries.filter(|entry| entry.file_type().is_file() && entry.file_name().to_str().is_some_and(&is_named));
    let dated = files.filter_map(|file| {
        Some((file.path().strip_prefix(root).ok()?.to_owned(), file.metadata().ok()?.modified().ok()?))
    });
    let mut found = Vec::from_iter(dated.filter(|(_, written)| *written >= since));
    found.sort_by_key(|(_, written)| Reverse(*written));
    found
}

fn open(root: &Path, path: &Path) -> Option<(CoreFile, OwnedFd)> {
    let (file, folder) = open_beneath(root, path).ok()?;
    Some((CoreFile::read(file)?, folder))
}

fn unlink(folder: &OwnedFd, path: &Path) {
    _ = unlinkat(folder, path.file_name().unwrap_or_default(), AtFlags::empty());
}

/// Takes away QEMU's cores, or only those of processes that had the variable `mark`. Returns the newest of them.
fn take(root: &Path, depth: usize, since: SystemTime, mark: Option<&String>) -> Vec<Core> {
    let mut cores = Vec::new();
    for (path, written) in find(root, depth, since, is_of_qemu) {
        let Some((file, folder)) = open(root, &path) else { continue };
        let (program, strings) = file.program_and_strings().unwrap_or_default();
        if mark.is_none_or(|mark| strings.contains(mark)) {
            unlink(&folder, &path);
            cores.push(Core { file, folder: root.join(&path).with_file_name(""), program, strings, written });
            cores.truncate(MAX_CRASHES_PER_RUN);
        }
    }
    cores
}
