//! Detects whether a step opens any of a set of files.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

pub struct ReadWatcher<'a> {
    events: OwnedFd,
    watches: Vec<(i32, &'a Path)>,
}

impl<'a> ReadWatcher<'a> {
    /// Watches the `files` that exist under `folder` now.
    pub fn watch(folder: &Path, files: &'a [PathBuf]) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut watches = Vec::new();
        for file in files.iter().filter(|file| folder.join(file).is_file()) {
            watches.push((
                inotify::add_watch(&events, folder.join(file), WatchFlags::OPEN | WatchFlags::ONESHOT)?,
                &**file,
            ));
        }
        Ok(Self { events, watches })
    }

    /// The first watched file that was opened.
    pub fn first(&self) -> io::Result<Option<&'a Path>> {
        match inotify::Reader::new(&self.events, &mut [MaybeUninit::uninit(); 512]).next() {
            Ok(event) => Ok(self.watches.iter().find(|(watch, _)| *watch == event.wd()).map(|(_, file)| *file)),
            Err(Errno::AGAIN) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
