//! One build tree, and when it must be wiped.
//!
//! Steps write to a tree, so nothing in it is trusted: no link in it is followed to the outside.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

use crate::error::{JobError, OrInfra, Result};
use crate::fs::{open_beneath, remove};

pub struct Tree {
    root: PathBuf,
}

impl Tree {
    /// `root` has no links in it.
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// The checkout, where steps run.
    pub fn source(&self) -> PathBuf {
        self.root.join("source")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// For steps outside the sandbox; the others have a `/tmp` of their own.
    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// The worker's own files for this tree, which steps may read but not write.
    pub fn control(&self) -> PathBuf {
        self.root.join("control")
    }

    fn stamp(&self) -> PathBuf {
        self.root.join("stamp")
    }

    /// Returns whether the tree's last job finished with this stamp, and if so removes it. A job that is killed before
    /// [`Self::write_stamp`] then leaves no stamp, and the next one builds clean.
    pub fn take_stamp(&self, stamp: &str) -> bool {
        fs::read(self.stamp()).is_ok_and(|found| found == stamp.as_bytes()) && fs::remove_file(self.stamp()).is_ok()
    }

    /// Marks the tree as reusable. If that fails, the next job just builds clean.
    pub fn write_stamp(&self, stamp: &str) {
        _ = empty(&self.tmp()).and_then(|()| fs::write(self.stamp(), stamp));
    }

    pub fn wipe(&self) -> Result<()> {
        let folders = [self.source(), self.home(), self.tmp(), self.control()];
        // Whatever the worker's umask is.
        let make =
            |it| fs::create_dir_all(it).and_then(|()| fs::set_permissions(it, fs::Permissions::from_mode(0o755)));
        let wiped = remove(&self.root).and_then(|()| folders.iter().try_for_each(make));
        wiped.or_infra(format_args!("wipe {}", self.root.display()))
    }

    pub fn discard(&self) {
        if let Err(error) = remove(&self.root) {
            tracing::warn!("cannot remove {}: {error}", self.root.display());
        }
    }

    /// Opens a regular file of the checkout, by any path that ends up inside it.
    pub fn open(&self, path: &Path) -> io::Result<fs::File> {
        let source = self.source();
        let real = source.join(path).canonicalize()?;
        let inside = real.strip_prefix(&source).map_err(|_| io::Error::other("it is outside the checkout"))?;
        Ok(open_beneath(&source, inside)?.0)
    }

    /// The regular files of the checkout that match any of `globs`, in order and relative to it.
    pub fn find(&self, globs: &[String]) -> Result<Vec<PathBuf>> {
        let source = self.source();
        let mut found = Vec::new();
        let stays_inside = |path: &Path| source.join(path).canonicalize().is_ok_and(|real| real.starts_with(&source));
        for glob in globs {
            let glob = glob.trim_start_matches("./");
            let matcher = GlobBuilder::new(glob).literal_separator(true).build();
            let matcher = matcher.map_err(|error| JobError::Infra(error.to_string()))?.compile_matcher();
            // A build tree is large, so walk only where the glob can match.
            let is_literal = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
            let start: PathBuf = Path::new(glob).components().take_while(is_literal).collect();
            if !stays_inside(&start) {
                continue;
            }
            let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
            let walk = WalkDir::new(source.join(&start)).max_depth(depth.saturating_sub(start.components().count()));
            for entry in walk.into_iter().flatten() {
                let path = entry.path().strip_prefix(&source).unwrap_or(entry.path());
                if matcher.is_match(path) && entry.path().is_file() && stays_inside(path) {
                    found.push(path.to_owned());
                }
            }
        }
        found.sort();
        found.dedup();
        Ok(found)
    }
}

fn empty(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| remove(&entry?.path()))
}
