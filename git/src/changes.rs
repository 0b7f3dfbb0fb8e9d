//! Finds the objects that one commit's checkout needs beyond another's.

use git2::{ObjectType, Oid, Tree};
use portbot_model::Sha;

use crate::error::Result;
use crate::ids::{oid, sha};
use crate::repo::Repo;

/// Deeper trees are left to git.
const MAX_DEPTH: usize = 64;

/// An id, and the content after git's header.
type Object = (Sha, Vec<u8>);

impl Repo {
    /// The commit comes last. `None` if they come to more than `limit` bytes.
    pub fn objects_beyond(&self, have: Sha, want: Sha, limit: usize) -> Result<Option<Vec<Object>>> {
        let old = self.git.find_commit(oid(have))?.tree()?;
        let new = self.git.find_commit(oid(want))?.tree()?;
        let mut changes = Changes { repo: self, objects: Vec::new(), room: limit };
        let fits = changes.add_tree(Some(&old), &new, 0)? && changes.add(oid(want))?;
        Ok(fits.then_some(changes.objects))
    }
}

/// Its methods say whether there was room.
struct Changes<'a> {
    repo: &'a Repo,
    objects: Vec<Object>,
    room: usize,
}

impl Changes<'_> {
    fn add(&mut self, id: Oid) -> Result<bool> {
        let objects = self.repo.git.odb()?;
        let (size, kind) = objects.read_header(id)?;
        let header = format!("{kind} {size}\0");
        // Even the smallest takes a block of the worker's disk.
        let Some(room) = self.room.checked_sub(size.max(4096)) else { return Ok(false) };
        self.room = room;
        self.objects.push((sha(id), [header.as_bytes(), objects.read(id)?.data()].concat()));
        Ok(true)
    }

    fn add_tree(&mut self, old: Option<&Tree<'_>>, new: &Tree<'_>, depth: usize) -> Result<bool> {
        let git = &self.repo.git;
        for entry in new {
            let before = old.and_then(|old| old.get_name_bytes(entry.name_bytes()));
            let fits = match entry.kind() {
                _ if before.as_ref().is_some_and(|before| before.id() == entry.id()) => true,
                Some(ObjectType::Blob) => self.add(entry.id())?,
                Some(ObjectType::Tree) => {
                    let before = before.and_then(|before| git.find_tree(before.id()).ok());
                    depth < MAX_DEPTH && self.add_tree(before.as_ref(), &git.find_tree(entry.id())?, depth + 1)?
                }
                // A submodule has objects of its own.
                _ => true,
            };
            if !fits {
                return Ok(false);
            }
        }
        self.add(new.id())
    }
}
