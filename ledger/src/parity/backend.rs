//! One port's code at its tip.

use foldhash::HashSet;
use portbot_git::{Error, Repo, Result};
use portbot_model::Sha;

use super::body::Stubs;
use super::item::Item;
use super::outline::Outline;
use super::text::{Names, Source};
use crate::hash::digest;
use crate::ports::{Port, PortId, PortLayout, find_word};

pub(super) struct Backend<'a> {
    pub id: PortId,
    pub port: &'a Port,
    pub tip: Sha,
    pub files: Vec<File>,
    names: Names,
    /// The identifiers that it calls or reads, and does not only define.
    used: HashSet<u64>,
}

pub(super) struct File {
    pub path: String,
    /// The folders above the first name of the port in its path. A project may have backends in several.
    pub area: String,
    pub items: Vec<Item>,
}

impl<'a> Backend<'a> {
    pub fn read(repo: &Repo, layout: &'a PortLayout, stubs: &Stubs, id: PortId, tip: Sha) -> Result<Self> {
        let port = &layout.ports[id];
        let mut backend = Self { id, port, tip, files: Vec::new(), names: Names::default(), used: HashSet::default() };
        for file in repo.diff_commit(&[], &repo.commit(tip)?, &|folder| layout.reaches(folder))? {
            let (path, Some(blob)) = (file.path, file.new) else { continue };
            if !layout.owner_ids(&path).contains(id) {
                continue;
            }
            let content =
                repo.read_blob(blob).ok_or_else(|| Error::MissingContent { commit: tip, path: path.clone() })?;
            let Some(source) = Source::new(&path, &content) else { continue };
            let Outline { items, used } = Outline::new(&source, stubs);
            backend.names.add(&source.code);
            backend.used.extend(used.into_iter().map(digest));
            let named = find_word(&path, 0, &port.words).map_or(path.len(), |word| word.start);
            let area = path[..path[..named].rfind('/').unwrap_or(0)].to_owned();
            backend.files.push(File { path, area, items });
        }
        Ok(backend)
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.names.has(word)
    }

    pub fn uses(&self, word: &str) -> bool {
        self.used.contains(&digest(word)) || self.names.pastes(word)
    }

    pub fn is_in(&self, area: &str) -> bool {
        self.files.iter().any(|file| file.area == area)
    }

    pub fn items(&self) -> impl Iterator<Item = (&File, &Item)> {
        self.files.iter().flat_map(|file| file.items.iter().map(move |item| (file, item)))
    }
}
