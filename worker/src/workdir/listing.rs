//! Lists the files of a clean build, so that a later job can undo what tests have left beside them.

use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use walkdir::DirEntry;

use super::tree::Tree;
use crate::fs::remove;

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Digests of a file's path, and of what changes with its contents.
fn describe(entry: &DirEntry) -> (u64, u64) {
    let version = entry.path().symlink_metadata().ok().map(|it| {
        let contents = (!it.is_dir()).then(|| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
        (it.mode(), contents)
    });
    (digest(entry.path()), digest(version))
}

impl Tree {
    fn listing(&self) -> PathBuf {
        self.control().join("files")
    }

    pub fn list_files(&self) -> io::Result<()> {
        fs::write(self.listing(), serde_json::to_vec(&Vec::from_iter(self.entries().map(|entry| describe(&entry))))?)
    }

    /// Removes what has been added since [`Self::list_files`]. Returns false if anything else has changed.
    pub fn return_to_listed_files(&self) -> io::Result<bool> {
        let listed: Vec<(u64, u64)> = serde_json::from_slice(&fs::read(self.listing())?)?;
        let mut unseen: HashMap<u64, u64> = listed.into_iter().collect();
        let mut added: Vec<PathBuf> = Vec::new();
        for entry in self.entries() {
            let (path, version) = describe(&entry);
            match unseen.remove(&path) {
                Some(listed) if listed != version => return Ok(false),
                None if !added.last().is_some_and(|folder| entry.path().starts_with(folder)) => {
                    added.push(entry.into_path());
                }
                _ => {}
            }
        }
        if !unseen.is_empty() {
            return Ok(false);
        }
        added.iter().try_for_each(|path| remove(path)).map(|()| true)
    }
}
