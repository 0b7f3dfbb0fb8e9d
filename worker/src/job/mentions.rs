//! Detects whether a step may have looked for a path that a patch adds, removes or gives another mode.
//!
//! inotify cannot see `[ -f FILE ]`, and stopping such calls with seccomp makes some of them fail with `EINTR`.
//! So this goes by whether the step's command, or a file that it read, names the path.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use crate::checkout::Patch;

/// More than a script holds. It keeps a downloaded archive from being read whole.
const SEARCHED_BYTES: u64 = 1 << 20;

pub struct MentionWatcher<'a> {
    events: OwnedFd,
    folders: HashMap<i32, PathBuf>,
    paths: Vec<&'a Path>,
}

impl<'a> MentionWatcher<'a> {
    pub fn watch(checkout: &Path, patch: &'a Patch) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let paths = Vec::from_iter(patch.added_or_removed.iter().chain(&patch.changed_modes).map(PathBuf::as_path));
        let mut folders = HashMap::new();
        let all = patch.folders.iter().map(|folder| checkout.join(folder)).chain([checkout.to_owned()]);
        for folder in all.filter(|folder| !paths.is_empty() && folder.is_dir()) {
            folders.insert(inotify::add_watch(&events, &folder, WatchFlags::CLOSE_NOWRITE)?, folder);
        }
        Ok(Self { events, folders, paths })
    }

    /// The first of the paths that `command`, or a file read since [`Self::watch`], names.
    pub fn first(self, command: &str) -> io::Result<Option<&'a Path>> {
        let Some(files) = self.files_read()? else { return Ok(self.paths.first().copied()) };
        let texts = files.iter().filter(|file| file.is_file()).filter_map(|file| start_of(file).ok());
        let named_in = |text: String| self.paths.iter().find(|path| names(&text, path));
        Ok([command.to_owned()].into_iter().chain(texts).find_map(named_in).copied())
    }

    /// `None` if events were lost.
    fn files_read(&self) -> io::Result<Option<BTreeSet<PathBuf>>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        let mut files = BTreeSet::new();
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Ok(Some(files)),
                event => event?,
            };
            let Some(folder) = self.folders.get(&event.wd()) else { return Ok(None) };
            files.extend(event.file_name().map(|name| folder.join(OsStr::from_bytes(name.to_bytes()))));
        }
    }
}

fn start_of(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(file)?.take(SEARCHED_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Scripts put names together, so `deps/x87.txt` is named by the word `x87`, and by `deps/$TARGET`.
fn names(text: &str, path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_whole_word = |(at, _): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + stem.len()..].starts_with(char::is_alphanumeric)
    };
    let has_variable_in =
        |folder: &OsStr| ["/$", "/\"$"].iter().any(|it| text.contains(&format!("{}{it}", folder.display())));
    text.match_indices(&*stem).any(is_whole_word)
        || path.parent().and_then(Path::file_name).is_some_and(has_variable_in)
}
