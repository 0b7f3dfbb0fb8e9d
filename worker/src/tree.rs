//! One build tree, and when it must be wiped.
//!
//! Steps write to a tree, so nothing in it is trusted: no link in it is followed to the outside.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use crate::stop::{OrInfra, Result, Stop};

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

    /// Takes the tree for a job, and says whether the last one finished and left it with this stamp.
    /// The stamp is gone until [`Self::leave`], so a job that is killed leaves none.
    pub fn take(&self, stamp: &str) -> bool {
        fs::read(self.stamp()).is_ok_and(|found| found == stamp.as_bytes()) && fs::remove_file(self.stamp()).is_ok()
    }

    /// Marks the tree as fit to build on. If that fails, the next job only builds clean.
    pub fn leave(&self, stamp: &str) {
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

    /// The regular files of the checkout that match any of `globs`, in order and relative to it.
    pub fn find(&self, globs: &[String]) -> Result<Vec<PathBuf>> {
        let (source, mut found) = (self.source(), Vec::new());
        let stays_inside = |path: &Path| source.join(path).canonicalize().is_ok_and(|real| real.starts_with(&source));
        for glob in globs {
            let glob = glob.trim_start_matches("./");
            let matcher = GlobBuilder::new(glob).literal_separator(true).build();
            let matcher = matcher.map_err(|error| Stop::Infra(error.to_string()))?.compile_matcher();
            // A build tree is large, so walk only where the glob can match.
            let is_literal = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
            let start: PathBuf = Path::new(glob).components().take_while(is_literal).collect();
            let deepest = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
            let mut pending: Vec<PathBuf> = Some(start).into_iter().filter(|start| stays_inside(start)).collect();
            while let Some(path) = pending.pop() {
                let full = source.join(&path);
                if matcher.is_match(&path) && full.is_file() && stays_inside(&path) {
                    found.push(path);
                } else if path.components().count() < deepest {
                    for entry in fs::read_dir(&full).into_iter().flatten().flatten() {
                        let path = path.join(entry.file_name());
                        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                        if is_folder || matcher.is_match(&path) && entry.path().is_file() {
                            pending.push(path);
                        }
                    }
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

/// Removes whatever is at `path`, without following links.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Some package managers make their folders read-only.
            let mut pending = vec![path.to_owned()];
            while let Some(folder) = pending.pop() {
                fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(folder)?.flatten();
                pending.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
            }
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
}
