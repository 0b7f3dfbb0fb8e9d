//! File operations that are safe in a folder which a step may have written to.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags, openat};

/// Removes whatever is at `path`, without following links.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Some package managers make their folders read-only. walkdir opens a folder before it could be unlocked.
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

/// Creates `path` as a folder under `root`, replacing any symbolic link that a step left along the way.
pub fn real_folder(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut folder = root.to_owned();
    for part in path.components() {
        folder.push(part);
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&folder)?;
            fs::create_dir(&folder)?;
        }
    }
    Ok(folder)
}

/// Opens the regular file at `path` under `root`, and its folder. It follows no link, even one that a running step
/// makes meanwhile.
pub fn open_beneath(root: &Path, path: &Path) -> io::Result<(File, OwnedFd)> {
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    let (folders, name) = path.parent().zip(path.file_name()).filter(|_| is_plain).ok_or(ErrorKind::InvalidInput)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut folder = OwnedFd::from(File::open(root)?);
    for part in folders {
        folder = openat(&folder, part, flags | OFlags::DIRECTORY, Mode::empty())?;
    }
    let file = File::from(openat(&folder, name, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok((file, folder)) } else { Err(ErrorKind::InvalidInput.into()) }
}

/// Escapes a name from the server so that it is one safe path component.
pub fn file_name(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    name.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("+{byte:02x}") })
        .collect()
}

/// A time that no file written from now on is older than. The clock that dates files lags by up to a tick.
pub fn file_clock() -> SystemTime {
    SystemTime::now() - Duration::from_millis(10)
}
