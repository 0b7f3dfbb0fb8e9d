//! How a worker is set up, and how it is stopped.

use std::path::PathBuf;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub const DEFAULT_MIN_FREE_MB: u64 = 100;
pub const DEFAULT_KEEP_TREES: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(Debug, Clone)]
pub struct Options {
    /// What the server calls this worker.
    pub name: String,
    /// Holds build trees and caches, all of which can be thrown away. It is new, empty or a worker's own.
    pub folder: PathBuf,
    /// How many jobs run at once.
    pub slots: usize,
    /// Each job's `$JOBS`. By default the slots share the machine's processors.
    pub jobs: Option<usize>,
    /// If not empty, only these targets are served.
    pub targets: Vec<String>,
    /// Run one job, if one is waiting, and return.
    pub once: bool,
    /// Folders and files that a sandboxed step must never see, such as the server's data folder.
    pub hidden: Vec<PathBuf>,
    /// With less free space than this on the folder's disk, the worker takes no jobs.
    pub min_free_mb: u64,
    /// A build tree that no job has used for this long is deleted.
    pub keep_trees: Duration,
}

impl Options {
    /// One slot for every target, under the machine's name.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            folder: folder.into(),
            slots: 1,
            jobs: None,
            targets: Vec::new(),
            once: false,
            hidden: Vec::new(),
            min_free_mb: DEFAULT_MIN_FREE_MB,
            keep_trees: DEFAULT_KEEP_TREES,
        }
    }
}

/// The two ways to end [`run`].
#[derive(Debug, Clone, Default)]
pub struct Shutdown {
    /// Take no more jobs, and finish the current ones.
    pub drain: CancellationToken,
    /// Kill every step, and give the jobs back.
    pub abort: CancellationToken,
}
