//! One build tree.
//!
//! Steps write to a tree, so nothing in it is trusted: no link in it is followed to the outside.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use portbot_model::config::CheckoutConfig;
use walkdir::{DirEntry, WalkDir};

use super::layout::entries;
use super::stamp::Stamp;
use crate::error::{JobError, OrInfra, Result};
use crate::fs::{open_beneath, remove};

pub struct Tree {
    root: PathBuf,
    /// The name of the checkout's folder.
    folder: String,
    /// The root of the tree that this is a copy of. Its steps see it there.
    pub original: Option<PathBuf>,
}

impl Tree {
    /// `root` has no links in it.
    pub fn at(root: PathBuf) -> Self {
        Self { root, folder: CheckoutConfig::default().folder, original: None }
    }

    /// The name comes from the server, so only its last part is used.
    pub fn with_checkout_in(self, folder: &str) -> Self {
        let name = Path::new(folder).file_name().map(|name| name.to_string_lossy().into_owned());
        Self { folder: name.unwrap_or(self.folder), ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Holds the checkout, and whatever steps put beside it.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// The checkout, where steps run. A step can put a link in its place.
    pub fn source(&self) -> PathBuf {
        self.work().join(&self.folder)
    }

    pub fn has_source(&self) -> bool {
        self.source().symlink_metadata().is_ok_and(|found| found.is_dir())
    }

    /// Where the worker finds what a step calls `path`.
    pub fn outside_sandbox(&self, path: &Path) -> PathBuf {
        let inside = self.original.as_ref().and_then(|original| path.strip_prefix(original).ok());
        inside.map_or_else(|| path.to_owned(), |inside| self.root.join(inside))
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

    fn stamp_file(&self) -> PathBuf {
        self.root.join("stamp")
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        serde_json::from_slice(&fs::read(self.stamp_file()).ok()?).ok()
    }

    /// Removes the stamp, so that a worker that is killed before [`Self::write_stamp`] leaves a tree without one.
    pub fn take_stamp(&self) -> Option<Stamp> {
        self.stamp().filter(|_| fs::remove_file(self.stamp_file()).is_ok())
    }

    /// If that fails, the next job just builds clean.
    pub fn write_stamp(&self, stamp: &Stamp) {
        _ = fs::write(self.stamp_file(), serde_json::to_vec(stamp).expect("a stamp is plain data"));
    }

    pub fn empty_tmp(&self) {
        entries(&self.tmp()).for_each(|path| _ = remove(&path));
    }

    /// Replaces the other tree.
    pub fn move_to(&self, other: &Self) -> io::Result<()> {
        remove(&other.root)?;
        other.root.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(&self.root, &other.root)
    }

    /// All that steps keep in the tree, each folder before its contents, without what is inside a `.git`.
    pub fn entries(&self) -> impl Iterator<Item = DirEntry> + use<> {
        let is_outside_git = |entry: &DirEntry| entry.path().parent().is_none_or(|folder| !folder.ends_with(".git"));
        let walk = move |root| WalkDir::new(root).into_iter().filter_entry(is_outside_git).flatten();
        [self.work(), self.home()].into_iter().flat_map(walk)
    }

    pub fn wipe(&self) -> Result<()> {
        let folders = [self.work(), self.source(), self.home(), self.tmp(), self.control()];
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

    /// Opens a regular file in or beside the checkout, by any path that ends up there.
    pub fn open(&self, path: &Path) -> io::Result<fs::File> {
        let work = self.work();
        let real = self.source().join(path).canonicalize()?;
        let inside = real.strip_prefix(&work).map_err(|_| io::Error::other("it is outside the checkout"))?;
        Ok(open_beneath(&work, inside)?.0)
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
