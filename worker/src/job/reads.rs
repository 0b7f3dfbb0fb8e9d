//! Detects whether a step uses anything that a patch changes.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// A file is read or written, replaced, moved or removed.
const USED: WatchFlags =
    WatchFlags::OPEN.union(WatchFlags::ATTRIB).union(WatchFlags::MOVE_SELF).union(WatchFlags::DELETE_SELF);

pub struct ReadWatcher<'a> {
    events: OwnedFd,
    /// The changed path that each watch stands for.
    watches: HashMap<i32, &'a Path>,
    folder: PathBuf,
    /// Each path that is added or removed, and whether it existed before the step.
    existed: Vec<(&'a Path, bool)>,
}

impl<'a> ReadWatcher<'a> {
    /// Watches the `files` under `folder`, and whatever lists the paths in `added_or_removed`.
    pub fn watch(folder: &Path, files: &'a [PathBuf], added_or_removed: &'a [PathBuf]) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut watches = HashMap::new();
        let mut watch = |watched: &Path, flags: WatchFlags, changed: &'a Path| -> io::Result<()> {
            let watched = folder.join(watched);
            if watched.exists() {
                watches.insert(inotify::add_watch(&events, watched, flags | WatchFlags::MASK_ADD)?, changed);
            }
            Ok(())
        };
        for file in files {
            watch(file, USED, file)?;
        }
        for path in added_or_removed {
            watch(path.parent().unwrap_or(path), WatchFlags::ACCESS, path)?;
            // As `git ls-files` does.
            watch(Path::new(".git/index"), WatchFlags::OPEN, path)?;
        }
        let existed = added_or_removed.iter().map(|path| (&**path, exists(folder, path))).collect();
        Ok(Self { events, watches, folder: folder.to_owned(), existed })
    }

    /// The first changed path that was used.
    pub fn first(&self) -> io::Result<Option<&'a Path>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        loop {
            match events.next() {
                // A file in a watched folder was read, which is not to list the folder.
                Ok(event) if event.events().contains(ReadFlags::ACCESS) && event.file_name().is_some() => {}
                // An unknown watch means that events were lost, so any path may have been used.
                Ok(event) => return Ok(self.watches.get(&event.wd()).or(self.watches.values().min()).copied()),
                Err(Errno::AGAIN) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self.existed.iter().find(|(path, existed)| exists(&self.folder, path) != *existed).map(|(path, _)| *path))
    }
}

fn exists(folder: &Path, path: &Path) -> bool {
    folder.join(path).symlink_metadata().is_ok()
}
