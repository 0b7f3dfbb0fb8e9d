//! Removes the files that a stopped step may have left half-written, and that would look up to date.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use super::execution::Execution;
use crate::process::OpenFiles;

/// ninja keeps its logs open, reads them even if they are cut short, and builds everything again without them.
fn file_of(entry: DirEntry) -> Option<(DirEntry, fs::Metadata)> {
    let is_log = entry.file_name().as_encoded_bytes().starts_with(b".ninja_");
    let file = entry.path().symlink_metadata().ok().filter(|it| it.is_file() && !is_log)?;
    Some((entry, file))
}

impl Execution<'_> {
    /// Suites are killed at once, and may have been compiling, as `make check` does.
    pub(super) fn undo_aborted_suites(&self, began: SystemTime) {
        if self.job.lease.plan.build.is_none() {
            self.tree.take_stamp();
            return;
        }
        let written =
            self.tree.entries().filter_map(file_of).filter(|(_, it)| it.modified().is_ok_and(|at| at > began));
        written.for_each(|(entry, _)| _ = fs::remove_file(entry.path()));
    }

    /// `open` holds the files that the step had open for writing when it was stopped.
    pub(super) fn remove_half_written(&self, open: &OpenFiles, began: SystemTime) {
        let was_open = |file: &fs::Metadata| open.contains(&(file.dev(), file.ino()));
        let is_new = |(_, file): &(_, fs::Metadata)| file.modified().is_ok_and(|at| at >= began);
        let mut written = Vec::from_iter(self.tree.entries().filter_map(file_of).filter(is_new));
        written.sort_by_key(|(_, file)| (file.mtime(), file.mtime_nsec(), file.len()));
        // A script may write a file in parts, and close it between them.
        let last = written.pop_if(|(_, file)| file.len() > 0);
        written.retain(|(_, file)| was_open(file));
        // An empty file there is a lock, which another job may hold.
        let downloads = WalkDir::new(self.downloads()).into_iter().flatten().filter_map(file_of).filter(is_new);
        let downloads = downloads.filter(|(_, file)| was_open(file) && file.len() > 0);
        for (entry, _) in written.into_iter().chain(last).chain(downloads) {
            self.job.log.note(&format!("removing {}, which may be half-written", entry.path().display()));
            _ = fs::remove_file(entry.path());
        }
    }
}
