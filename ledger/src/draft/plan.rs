//! Matches the files of one sibling's change with the port's files.

use super::Drafter;
use super::change::{Change, Lines};
use super::patch::{Edit, File};
use crate::error::Result;

/// One file of a sibling's change, and the port's file that it goes into.
pub struct Route<'a> {
    pub edit: &'a Edit,
    /// The port's file, unless it is to be created.
    pub ours: Option<(String, File)>,
    /// Its path afterwards, or the path of the file to delete.
    pub path: String,
    pub closeness: f32,
    /// Other files of the sibling's that belong in the same file, and that changed in other ways.
    pub also_changed: Vec<&'a str>,
}

pub struct Plan<'a> {
    pub change: &'a Change,
    pub routes: Vec<Route<'a>>,
    /// The sibling's files that the port has no counterpart of.
    pub unmatched: Vec<&'a str>,
}

impl Plan<'_> {
    pub fn route(&self, path: &str) -> Option<usize> {
        self.routes.iter().position(|route| route.path == path)
    }

    pub fn closeness(&self) -> f32 {
        self.routes.iter().map(|route| route.closeness).sum::<f32>() / self.routes.len().max(1) as f32
    }
}

impl Drafter<'_> {
    pub(super) fn plan<'a>(&self, change: &'a Change) -> Result<Plan<'a>> {
        let (mut candidates, mut unmatched) = (Vec::new(), Vec::new());
        for edit in &change.edits {
            match self.route(change, edit)? {
                Some(route) => candidates.push(route),
                None => unmatched.push(edit.path()),
            }
        }
        candidates.sort_by(|a, b| b.closeness.total_cmp(&a.closeness));
        let mut routes: Vec<Route> = Vec::new();
        for route in candidates {
            let own_path = |route: &Route| route.ours.as_ref().map(|(path, _)| path.clone());
            let is_same_file = |other: &&mut Route| {
                other.path == route.path || own_path(other).is_some_and(|path| Some(path) == own_path(&route))
            };
            match routes.iter_mut().find(is_same_file) {
                Some(nearer) if changed_lines(nearer.edit) == changed_lines(route.edit) => {}
                Some(nearer) => nearer.also_changed.push(route.edit.path()),
                None => routes.push(route),
            }
        }
        Ok(Plan { change, routes, unmatched })
    }

    fn route<'a>(&self, change: &Change, edit: &'a Edit) -> Result<Option<Route<'a>>> {
        let spellings = |side: &Option<(String, File)>| {
            side.as_ref().map(|(path, _)| self.layout.counterparts(path, self.port_name())).unwrap_or_default()
        };
        let (old_paths, new_paths) = (spellings(&edit.old), spellings(&edit.new));
        let own_path =
            self.files.counterpart(&old_paths).or_else(|| new_paths.iter().find(|p| self.files.has(p)).cloned());
        let is_renamed = edit.old.is_some() && edit.new.is_some() && old_paths != new_paths;
        let path = match (&own_path, new_paths.first()) {
            (Some(_), Some(new)) if is_renamed && !new_paths.iter().any(|path| self.files.has(path)) => new,
            (Some(own), _) => own,
            (None, Some(new)) if edit.old.is_none() && self.has_room_for(new, change, edit)? => new,
            (None, _) => return Ok(None),
        }
        .clone();
        let ours = match own_path {
            Some(path) => self.files.file(&path)?.map(|file| (path, file)),
            None => None,
        };
        let closeness = match (&edit.old, &ours) {
            (Some((_, base)), Some((_, ours))) => Lines::of(base).closeness(&Lines::of(ours)),
            _ => 0.0,
        };
        Ok(Some(Route { edit, ours, path, closeness, also_changed: Vec::new() }))
    }

    /// A new file is not owed in a part of the sibling that the port does without.
    fn has_room_for(&self, path: &str, change: &Change, edit: &Edit) -> Result<bool> {
        Ok(self.files.has_folder_of(path) || !change.before(self)?.is_some_and(|old| old.has_folder_of(edit.path())))
    }
}

fn changed_lines(edit: &Edit) -> Vec<u64> {
    let [old, new] =
        [&edit.old, &edit.new].map(|side| side.as_ref().map(|(_, file)| Lines::of(file)).unwrap_or_default());
    let mut changed: Vec<u64> = old.missing_from(&new).chain(new.missing_from(&old)).copied().collect();
    changed.sort_unstable();
    changed
}
