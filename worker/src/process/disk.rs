//! Notices a disk that fills up during a command, though the command frees the space again as it fails.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use regex::bytes::Regex;
use rustix::fs::FallocateFlags;

/// How much a command might write between two looks. With more than this left, its complaint is about another thing,
/// such as `/dev/full`.
pub const UNSEEN_BYTES: u64 = 512 << 20;
/// A message may come in two reads.
const OVERLAP: usize = 32;

static NO_SPACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)no space left on device|ENOSPC").expect("it is valid"));
static NO_QUOTA: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?i-u)disk quota exceeded").expect("it is valid"));

/// What a command has said about space.
#[derive(Default)]
pub struct Complaints {
    pub no_space: bool,
    no_quota: bool,
    last: Vec<u8>,
}

impl Complaints {
    pub fn read(&mut self, bytes: &[u8]) {
        self.last.extend(bytes);
        self.no_space |= NO_SPACE.is_match(&self.last);
        self.no_quota |= NO_QUOTA.is_match(&self.last);
        self.last.drain(..self.last.len().saturating_sub(OVERLAP));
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

    pub(super) fn look(&self) {
        // A file system without a size has no free blocks either.
        if let Some(disk) = rustix::fs::statvfs(&self.folder).ok().filter(|disk| disk.f_blocks > 0) {
            let has_inodes = disk.f_files == 0 || disk.f_favail >= 100;
            let free = if has_inodes { disk.f_bavail.saturating_mul(disk.f_frsize) } else { 0 };
            self.least_free.fetch_min(free, Ordering::Relaxed);
        }
    }

    pub(super) fn least_free(&self) -> u64 {
        self.least_free.load(Ordering::Relaxed)
    }

    /// Believes a complaint where there is little room.
    pub fn hear(&self, complaints: &Complaints) {
        if complaints.no_quota && !self.has_quota_left() || complaints.no_space && self.least_free() < UNSEEN_BYTES {
            self.refused_a_write.store(true, Ordering::Relaxed);
        }
    }

    /// A quota does not show in the free space, so this asks for some.
    fn has_quota_left(&self) -> bool {
        let reserve = |file| rustix::fs::fallocate(file, FallocateFlags::empty(), 0, UNSEEN_BYTES).is_ok();
        tempfile::tempfile_in(&self.folder).is_ok_and(reserve)
    }

    pub fn was_full(&self, min_free_mb: u64) -> bool {
        self.refused_a_write.load(Ordering::Relaxed) || self.least_free() >> 20 < min_free_mb.max(1)
    }
}
