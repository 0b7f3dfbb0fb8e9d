//! Matches the files of one sibling's change with the port's files.

use portbot_git::Result;
use portbot_git::patch::{File, FileEdit};

use super::change::{Change, Lines};
use super::context::Context;

/// One file of a sibling's change, and the port's file that it goes into.
pub struct FileMapping<'a> {
    pub edit: &'a FileEdit,
    /// The port's current file, or `None` if the draft creates it.
    pub ours: Option<(String, File)>,
    /// The path of the port's file after the draft, or the path to delete.
    pub path: String,
    pub similarity: f32,
    /// Other sibling files that map to the same port file but changed differently. Their changes are not applied.
    pub also_changed: Vec<&'a str>,
}

/// Where each file of one sibling's change goes in the port.
pub struct Plan<'a> {
    pub change: &'a Change,
    pub mappings: Vec<FileMapping<'a>>,
    /// The sibling's files that the port has no counterpart of.
    pub unmatched: Vec<&'a str>,
}

impl Plan<'_> {
    pub fn mapping(&self, path: &str) -> Option<usize> {
        self.mappings.iter().position(|mapping| mapping.path == path)
    }

    pub fn similarity(&self) -> f32 {
        self.mappings.iter().map(|mapping| mapping.similarity).sum::<f32>() / self.mappings.len().max(1) as f32
    }
}

impl Context<'_> {
    pub fn plan<'a>(&self, change: &'a Change) -> Result<Plan<'a>> {
        let mut candidates = Vec::new();
        let mut unmatched = Vec::new();
        for edit in &change.edits {
            match self.mapping(change, edit)? {
                Some(mapping) => candidates.push(mapping),
                None => unmatched.push(edit.path()),
            }
        }
        candidates.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));
        let mut mappings: Vec<FileMapping> = Vec::new();
        for mapping in candidates {
            let own_path = |mapping: &FileMapping| mapping.ours.as_ref().map(|(path, _)| path.clone());
            let is_same_file = |other: &&mut FileMapping| {
                other.path == mapping.path || own_path(other).is_some_and(|path| Some(path) == own_path(&mapping))
            };
            match mappings.iter_mut().find(is_same_file) {
                Some(nearer) if changed_lines(nearer.edit) == changed_lines(mapping.edit) => {}
                Some(nearer) => nearer.also_changed.push(mapping.edit.path()),
                None => mappings.push(mapping),
            }
        }
        Ok(Plan { change, mappings, unmatched })
    }

    fn mapping<'a>(&self, change: &Change, edit: &'a FileEdit) -> Result<Option<FileMapping<'a>>> {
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
            (None, Some(new)) if edit.old.is_none() && self.needs_new_file(new, change, edit)? => new,
            (None, _) => return Ok(None),
        }
        .clone();
        let ours = match own_path {
            Some(path) => self.files.file(&path)?.map(|file| (path, file)),
            None => None,
        };
        let similarity = match (&edit.old, &ours) {
            (Some((_, base)), Some((_, ours))) => Lines::of(base).similarity(&Lines::of(ours)),
            _ => 0.0,
        };
        Ok(Some(FileMapping { edit, ours, path, similarity, also_changed: Vec::new() }))
    }

    /// Whether the port needs a sibling's new file. False if its folder already existed and the port has no such
    /// folder.
    fn needs_new_file(&self, path: &str, change: &Change, edit: &FileEdit) -> Result<bool> {
        Ok(self.files.has_folder_of(path) || !change.before(self)?.is_some_and(|old| old.has_folder_of(edit.path())))
    }
}

fn changed_lines(edit: &FileEdit) -> Vec<u64> {
    let [old, new] =
        [&edit.old, &edit.new].map(|side| side.as_ref().map(|(_, file)| Lines::of(file)).unwrap_or_default());
    let mut changed: Vec<u64> = old.missing_from(&new).chain(new.missing_from(&old)).copied().collect();
    changed.sort_unstable();
    changed
}
