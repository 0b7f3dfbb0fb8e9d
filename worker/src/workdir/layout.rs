//! The names in a worker's folder, and checks that a folder holds nothing else.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub const MARKER_FILE: &str = "portbot-worker-folder";
pub const LOCK_FILE: &str = "worker.lock";
pub const PROJECTS: &str = "projects";
pub const CHECKS: &str = "target-checks";
pub const TRASH: &str = "portbot-trash";
/// The trash folder of older workers, which wrote no marker file.
pub const OLD_TRASH: &str = "bin";

const PROJECT_PARTS: &[&str] = &["commits.git", "history.git", "ccache", "downloads", "trees", "try"];
const TREE_PARTS: &[&str] = &["work", "source", "downloads", "home", "tmp", "control", "stamp"];

/// Whether all that `path` holds is what a worker keeps for a project.
pub fn is_project(path: &Path) -> bool {
    check_project(path).is_ok()
}

/// Whether all that `path` holds is what a build tree has.
pub fn is_tree(path: &Path) -> bool {
    check_tree(path).is_ok()
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The first thing found that no worker made.
pub struct Foreign(pub PathBuf);

type Checked = Result<(), Foreign>;

fn ensure(is_own: bool, path: &Path) -> Checked {
    if is_own { Ok(()) } else { Err(Foreign(path.to_owned())) }
}

/// Calls `check` with each entry's name and path. It is an error if `folder` is a link, a file, or unreadable.
fn each(folder: &Path, check: impl Fn(&str, &Path) -> Checked) -> Checked {
    ensure(!folder.is_symlink(), folder)?;
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|_| Foreign(folder.to_owned()))?;
    entries.iter().try_for_each(|entry| check(&entry.file_name().to_string_lossy(), &entry.path()))
}

/// A folder with no marker file must be empty, or hold only what an older worker left there.
pub fn check_unmarked(folder: &Path) -> Checked {
    let has_lock = folder.join(LOCK_FILE).symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
    each(folder, |name, path| match name {
        // A fresh volume has one.
        "lost+found" => Ok(()),
        _ if !has_lock => ensure(false, path),
        LOCK_FILE | MARKER_FILE => Ok(()),
        PROJECTS => each(path, |_, project| check_project(project)),
        CHECKS => each(path, |name, check| {
            ensure(name.starts_with(".tmp"), check)?;
            each(check, |name, tree| ensure(name == "tree", tree))
        }),
        OLD_TRASH => each(path, |name, old| {
            ensure(is_number(name), old)?;
            check_tree(old).or_else(|_| check_project(old))
        }),
        _ => ensure(false, path),
    })
}

fn check_project(project: &Path) -> Checked {
    // Every job creates one of these first, and they remain when old trees are deleted.
    let has_had_a_job = project.join("trees").is_dir() || project.join("try").is_dir();
    each(project, |name, path| match name {
        "trees" => each(path, |_, target| each(target, |_, tree| check_tree(tree))),
        "try" => each(path, |_, tree| check_tree(tree)),
        _ => ensure(has_had_a_job && PROJECT_PARTS.contains(&name), path),
    })
}

fn check_tree(tree: &Path) -> Checked {
    ensure(tree.file_name().is_some_and(|slot| is_number(&slot.to_string_lossy())), tree)?;
    each(tree, |name, path| ensure(TREE_PARTS.contains(&name), path))
}

fn is_number(name: &str) -> bool {
    name.parse::<u32>().is_ok()
}
