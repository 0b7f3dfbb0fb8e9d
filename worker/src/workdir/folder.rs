//! Opens and locks the worker's folder. A worker deletes a lot there, so it refuses one that holds other files.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::layout::{CHECKS, Foreign, LOCK_FILE, MARKER_FILE, OLD_TRASH, PROJECTS, check_unmarked};
use crate::fs::{file_name, remove};

const MARKER_TEXT: &str =
    "A Portbot worker keeps build trees and caches here. Delete the folder once it has stopped.\n";
/// How long the disk counts as full after a job ran out of space. A failing compiler frees its space at once.
const DISK_FULL_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another worker is using {}; stop it, or give this one its own --folder", .0.display())]
    InUse(PathBuf),
    #[error("{} holds {}, which no worker put there; give the worker a new or empty folder", folder.display(), found.display())]
    Foreign { folder: PathBuf, found: PathBuf },
    #[error("cannot use {} as the worker's folder", folder.display())]
    Unusable { folder: PathBuf, source: io::Error },
}

pub struct Workdir {
    /// Has no symbolic links in it.
    pub path: PathBuf,
    /// With less free space than this, the worker takes no jobs.
    pub min_free_mb: u64,
    /// Its modification time records when the server last answered.
    lock: File,
    ran_out_of_space: Mutex<Option<Instant>>,
}

impl Workdir {
    /// Creates or adopts the folder, and locks it.
    pub fn open(path: &Path, min_free_mb: u64) -> Result<Self, OpenError> {
        let unusable = |source| OpenError::Unusable { folder: path.to_owned(), source };
        let folder = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize());
        let folder = folder.map_err(unusable)?;
        let is_marked = folder.join(MARKER_FILE).is_file();
        if !is_marked && let Err(Foreign(found)) = check_unmarked(&folder) {
            let found = found.strip_prefix(&folder).unwrap_or(&found).to_owned();
            return Err(OpenError::Foreign { folder, found });
        }
        let lock = File::options().create(true).append(true).open(folder.join(LOCK_FILE)).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(folder.clone()),
            TryLockError::Error(source) => unusable(source),
        })?;
        if !is_marked {
            remove(&folder.join(OLD_TRASH)).map_err(unusable)?;
            let mut marker = File::create(folder.join(MARKER_FILE)).map_err(unusable)?;
            // Only the marker's name matters. On a full disk, the worker should still start and report the problem.
            _ = marker.write_all(MARKER_TEXT.as_bytes());
        }
        lock.set_modified(SystemTime::UNIX_EPOCH).map_err(unusable)?;
        remove(&folder.join(CHECKS)).map_err(unusable)?;
        Ok(Self { path: folder, min_free_mb, lock, ran_out_of_space: Mutex::default() })
    }

    pub fn project(&self, name: &str) -> PathBuf {
        self.path.join(PROJECTS).join(file_name(name))
    }

    /// Where toolchain checks build their test programs.
    pub fn scratch(&self) -> PathBuf {
        self.path.join(CHECKS)
    }

    /// Records that the server has answered, for [`time_since_contact`].
    pub fn note_contact(&self) {
        _ = self.lock.set_modified(SystemTime::now());
    }

    pub fn note_lack_of_space(&self) {
        *self.ran_out_of_space.lock() = Some(Instant::now());
    }

    /// Why the disk has no room for a job, if it has none.
    pub fn disk_problem(&self) -> Option<String> {
        let folder = self.path.display();
        let disk = match rustix::fs::statvfs(&self.path) {
            Ok(disk) => disk,
            Err(error) => return Some(format!("cannot use {folder}: {error}; restart the worker")),
        };
        let free_mb = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
        let state = if free_mb < self.min_free_mb {
            format!("has less than {} MB free", self.min_free_mb)
        } else if disk.f_files > 0 && disk.f_favail < 100 {
            "has room for no more files".to_owned()
        } else if self.ran_out_of_space.lock().is_some_and(|at| at.elapsed() < DISK_FULL_PAUSE) {
            "ran out of space during a job".to_owned()
        } else {
            return None;
        };
        Some(format!("the disk is full: {folder} {state}; free some space there"))
    }
}

impl Drop for Workdir {
    fn drop(&mut self) {
        // Closing the file is not enough: a child that has forked but not yet called exec shares the lock.
        _ = self.lock.unlock();
    }
}

/// How long ago the worker in this folder last heard from its server. `None` if no worker has used the folder.
pub fn time_since_contact(folder: &Path) -> Option<Duration> {
    Some(folder.join(LOCK_FILE).metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
