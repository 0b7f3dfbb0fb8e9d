//! A process and its descendants, as `/proc` shows them.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::Pid;

/// Each file's device and inode.
pub type OpenFiles = HashSet<(u64, u64)>;

pub struct Process {
    pub pid: Pid,
    pub threads: u64,
}

/// `root` and all that descend from it, parents first.
pub fn descendants(root: Pid) -> impl Iterator<Item = Process> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let mut process = Process { pid: pending.pop()?, threads: 0 };
        for thread in fs::read_dir(process.path("task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending.extend(children.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)));
            process.threads += 1;
        }
        Some(process)
    })
}

impl Process {
    pub fn path(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.pid.as_raw_nonzero())
    }

    pub fn files_open_for_writing(&self) -> OpenFiles {
        // The mode of a descriptor's link says how it was opened.
        let links = fs::read_dir(self.path("fd")).into_iter().flatten().flatten();
        let writable = links.filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0));
        writable.filter_map(|link| fs::metadata(link.path()).ok()).map(|file| (file.dev(), file.ino())).collect()
    }

    /// Anonymous, shared and swapped memory. It is quick to read, but counts shared pages in full.
    pub fn memory_at_most(&self) -> u64 {
        self.bytes("status", &["RssAnon:", "RssShmem:", "VmSwap:"]).unwrap_or(0)
    }

    /// The same, with each shared page divided among the processes that have it.
    pub fn memory(&self) -> u64 {
        self.bytes("smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]).unwrap_or_else(|| self.memory_at_most())
    }

    fn bytes(&self, file: &str, fields: &[&str]) -> Option<u64> {
        let text = fs::read(self.path(file)).ok()?;
        let text = String::from_utf8_lossy(&text);
        fields.iter().map(|field| Some(number_after(&text, field)? << 10)).sum()
    }
}

/// Reads a line such as `RssAnon:  120 kB` or `oom_kill 1`.
pub fn number_after(text: &str, name: &str) -> Option<u64> {
    let number = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().filter(|first| *first == name).and(words.next())?.parse().ok()
    };
    text.lines().find_map(number)
}
