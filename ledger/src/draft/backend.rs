//! One port's files at one commit, and for the port being drafted, with earlier drafts on top.

use std::collections::BTreeMap;
use std::path::Path;

use git2::Oid;

use super::patch::{Edit, File};
use crate::error::{Error, Result};
use crate::layout::{Layout, PortId, in_case_of};
use crate::repo::{CommitDetails, Repo};

#[derive(Debug, Clone)]
enum Content {
    Stored(Oid),
    Drafted(File),
}

#[derive(Clone)]
pub struct Backend<'a> {
    repo: &'a Repo,
    commit: CommitDetails,
    files: BTreeMap<String, Content>,
}

impl<'a> Backend<'a> {
    pub fn read(repo: &'a Repo, layout: &Layout, port: PortId, commit: &CommitDetails) -> Result<Self> {
        let found = repo.compare(&[], commit.tree, &|folder| layout.reaches(folder));
        if found.is_partial {
            return Err(Error::MissingContent { commit: commit.sha, path: "a folder".to_owned() });
        }
        let own = found.files.into_iter().filter(|file| layout.owner_ids(&file.path).contains(port));
        let files = own.filter_map(|file| Some((file.path, Content::Stored(file.new?)))).collect();
        Ok(Self { repo, commit: commit.clone(), files })
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn file(&self, path: &str) -> Result<Option<File>> {
        let read = |content: &Content| match content {
            Content::Stored(id) => stored_file(self.repo, &self.commit, path, *id),
            Content::Drafted(file) => Ok(file.clone()),
        };
        self.files.get(path).map(read).transpose()
    }

    pub fn apply(&mut self, edits: &[Edit]) {
        for (path, _) in edits.iter().filter_map(|edit| edit.old.as_ref()) {
            self.files.remove(path);
        }
        let written = edits.iter().filter_map(|edit| edit.new.clone());
        self.files.extend(written.map(|(path, file)| (path, Content::Drafted(file))));
    }

    /// This port's version of a sibling's file: at its usual path, or by its name alone if the port keeps it elsewhere.
    pub fn counterpart(&self, candidates: &[String]) -> Option<String> {
        let file_name = |path| Path::new(path).file_name();
        let usual = candidates.iter().find(|path| self.has(path)).cloned();
        usual.or_else(|| {
            let names: Vec<_> = candidates.iter().map(|path| file_name(path.as_str())).collect();
            let mut namesakes = self.paths().filter(|&path| names.contains(&file_name(path)));
            namesakes.next().filter(|_| namesakes.next().is_none()).map(str::to_owned)
        })
    }

    pub fn has_folder_of(&self, path: &str) -> bool {
        self.paths().any(|own| Path::new(own).parent() == Path::new(path).parent())
    }
}

pub fn stored_file(repo: &Repo, commit: &CommitDetails, path: &str, id: Oid) -> Result<File> {
    let missing = || Error::MissingContent { commit: commit.sha, path: path.to_owned() };
    let entry = repo.raw().find_tree(commit.tree)?.get_path(Path::new(path)).map_err(|_| missing())?;
    Ok(File { mode: entry.filemode().unsigned_abs(), bytes: repo.object(id).ok_or_else(missing)? })
}

/// Puts the port's name where the sibling's stands: in includes, guards and identifiers.
///
/// What a comment says about the sibling by name is not known to be true of the port, so that is left
/// to the dictionary, which changes it only if the port's comments usually do. A new file is
/// renamed throughout, since its comments say whose file it is.
pub fn renamed(layout: &Layout, sibling: PortId, port: PortId, text: &[u8], is_new_file: bool) -> Vec<u8> {
    let (sibling, port) = (&layout.ports[sibling], &layout.ports[port]);
    let spelling = |old: &str| {
        let rank = sibling.words.iter().position(|word| word.eq_ignore_ascii_case(old)).unwrap_or(0);
        in_case_of(old, port.words.get(rank).unwrap_or(&port.words[0]))
    };
    let mut renamed = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for line in chunk.valid().split_inclusive('\n') {
            let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
            renamed.extend(sibling.rename(code, spelling).bytes());
            for word in comment.split_inclusive(' ') {
                let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
                let is_name = sibling.words.iter().any(|name| name.eq_ignore_ascii_case(bare));
                renamed.extend(
                    if is_name && !is_new_file { word.to_owned() } else { sibling.rename(word, spelling) }.bytes(),
                );
            }
        }
        renamed.extend_from_slice(chunk.invalid());
    }
    renamed
}
