//! Detects a disk that fills up during a command, even if the command frees the space again when it fails.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use regex::bytes::Regex;
use rustix::fs::FallocateFlags;

/// The most that a command might write between two samples of the free space. If more than this was always free, "no
/// space left" came from something else, such as `/dev/full`.
pub const MAX_BYTES_BETWEEN_SAMPLES: u64 = 512 << 20;
/// Kept from the previous read, since a message may be split across two.
const OVERLAP: usize = 32;

static NO_SPACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)no space left on device|ENOSPC").expect("it is valid"));
static NO_QUOTA: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?i-u)disk quota exceeded").expect("it is valid"));

/// The out-of-space errors in a command's output.
#[derive(Default)]
pub struct SpaceErrors {
    pub no_space: bool,
    no_quota: bool,
    last: Vec<u8>,
}

impl SpaceErrors {
    pub fn read(&mut self, bytes: &[u8]) {
        self.last.extend(bytes);
        self.no_space |= NO_SPACE.is_match(&self.last);
        self.no_quota |= NO_QUOTA.is_match(&self.last);
        self.last.drain(..self.last.len().saturating_sub(OVERLAP));
    }

    /// Whether a failure is put down to a disk that has only been seen afterwards, with this many bytes free.
    pub fn show_a_full_disk(&self, free: u64) -> bool {
        free < if self.no_space { MAX_BYTES_BETWEEN_SAMPLES } else { 1 << 20 }
    }
}

/// The disk of one job's tree.
pub struct Disk {
    folder: PathBuf,
    least_free: AtomicU64,
    refused_a_write: AtomicBool,
}

impl Disk {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, least_free: u64::MAX.into(), refused_a_write: false.into() }
    }

    /// Returns the free bytes.
    pub fn sample(&self) -> u64 {
        // A file system with no fixed size reports zero free blocks, so skip it.
        let Some(disk) = rustix::fs::statvfs(&self.folder).ok().filter(|disk| disk.f_blocks > 0) else {
            return u64::MAX;
        };
        let has_inodes = disk.f_files == 0 || disk.f_favail >= 100;
        let free = if has_inodes { disk.f_bavail.saturating_mul(disk.f_frsize) } else { 0 };
        self.least_free.fetch_min(free, Ordering::Relaxed);
        free
    }

    pub(super) fn least_free(&self) -> u64 {
        self.least_free.load(Ordering::Relaxed)
    }

    /// Counts an out-of-space error only if the disk or the quota really was nearly full.
    pub fn record_errors(&self, space_errors: &SpaceErrors) {
        if space_errors.no_quota && !self.has_quota_left()
            || space_errors.no_space && self.least_free() < MAX_BYTES_BETWEEN_SAMPLES
        {
            self.refused_a_write.store(true, Ordering::Relaxed);
        }
    }

    /// A quota does not show in the free space, so try to reserve some.
    fn has_quota_left(&self) -> bool {
        let reserve = |file| rustix::fs::fallocate(file, FallocateFlags::empty(), 0, MAX_BYTES_BETWEEN_SAMPLES).is_ok();
        tempfile::tempfile_in(&self.folder).is_ok_and(reserve)
    }

    pub fn was_full(&self, min_free_mb: u64) -> bool {
        self.refused_a_write.load(Ordering::Relaxed) || self.least_free() >> 20 < min_free_mb.max(1)
    }
}
