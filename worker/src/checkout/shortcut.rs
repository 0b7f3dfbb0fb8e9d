//! Gets a commit that is near the last one without `git fetch`, which costs more than all the rest of a small job.
//!
//! The server sends loose objects, which are only written down. Whatever goes wrong, the checkout then fails, and
//! that brings a real fetch.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use portbot_model::Sha;

/// Only a real fetch has git pack loose objects and drop old ones.
const SHORTCUTS_BETWEEN_FETCHES: u32 = 200;

/// Asks the server for the objects that lead from the first commit to the second.
pub type AskForChanges = Box<dyn Fn(Sha, Sha) -> Option<Bytes> + Send + Sync>;

/// Its lock is held while changes come. Slots often want one commit at once, and the first gets it for all.
#[derive(Default)]
pub struct Shortcut(Mutex<State>);

#[derive(Default)]
struct State {
    /// A commit that the store has whole.
    have: Option<Sha>,
    taken: u32,
}

impl Shortcut {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, objects: &Path, want: Sha, ask: &AskForChanges) {
        let mut state = self.state();
        let Some(have) = state.have.filter(|have| *have != want && state.taken < SHORTCUTS_BETWEEN_FETCHES) else {
            return;
        };
        if !objects.join(loose_name(&want.0)).exists() && ask(have, want).is_some_and(|it| unpack(objects, &it).is_ok())
        {
            *state = State { have: Some(want), taken: state.taken + 1 };
        }
    }

    /// After a real fetch, or with `None` when the store has been emptied.
    pub fn start_from(&self, have: Option<Sha>) {
        *self.state() = State { have, taken: 0 };
    }
}

fn loose_name(id: &[u8]) -> String {
    format!("{}/{}", hex::encode(&id[..1]), hex::encode(&id[1..]))
}

/// The commit comes last, so the store never has it without its files.
fn unpack(objects: &Path, mut changes: &[u8]) -> io::Result<()> {
    while !changes.is_empty() {
        let (id, rest) = changes.split_first_chunk::<20>().ok_or(ErrorKind::InvalidData)?;
        let (length, rest) = rest.split_first_chunk().ok_or(ErrorKind::InvalidData)?;
        let (object, rest) =
            rest.split_at_checked(u32::from_be_bytes(*length) as usize).ok_or(ErrorKind::InvalidData)?;
        let (path, draft) = (objects.join(loose_name(id)), objects.join("tmp_shortcut"));
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&draft, object).and_then(|()| fs::rename(draft, path))?;
        changes = rest;
    }
    Ok(())
}
