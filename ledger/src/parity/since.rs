//! Finds the commit that brought a function or a case, by bisection. It goes into merges, and follows moved code.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use memchr::memmem;
use portbot_git::{Error, FileDiff, Repo, Result};
use portbot_model::Sha;

use super::body::Stubs;
use super::item::Item;
use super::lacks::Model;
use super::outline::Outline;
use super::text::{Source, extension};
use crate::hash::digest;
use crate::ports::find_word;

pub(super) struct Search<'a> {
    repo: &'a Repo,
    stubs: &'a Stubs,
    /// The first parent of each commit that has been walked past.
    first_parents: HashMap<Sha, Option<Sha>>,
    /// By the digest of a file's content: the digests of the names that it implements.
    implemented: HashMap<u64, HashSet<u64>>,
    /// By parent and child.
    changes: HashMap<(Sha, Sha), Rc<[FileDiff]>>,
}

impl<'a> Search<'a> {
    pub fn new(repo: &'a Repo, stubs: &'a Stubs) -> Self {
        Self {
            repo,
            stubs,
            first_parents: HashMap::default(),
            implemented: HashMap::default(),
            changes: HashMap::default(),
        }
    }

    /// The earliest of the commits that brought each port's version.
    pub fn first_with(&mut self, models: &[Model<'_>]) -> Result<Sha> {
        let mut first = self.brought(&models[0], models[0].backend.tip, models[0].file.path.clone())?;
        for model in &models[1..] {
            if let Some(parent) = self.first_parent(first)?
                && self.has_at(parent, &model.file.path, model.item)?
            {
                first = self.brought(model, parent, model.file.path.clone())?;
            }
        }
        Ok(first)
    }

    /// `path` has the item at `commit`.
    fn brought(&mut self, model: &Model<'_>, mut commit: Sha, mut path: String) -> Result<Sha> {
        'search: loop {
            commit = self.bisect(commit, &path, model.item)?;
            let parents = self.repo.commit(commit)?.parents;
            for &parent in parents.iter().skip(1) {
                if self.has_at(parent, &path, model.item)? {
                    commit = parent;
                    continue 'search;
                }
            }
            for &parent in &parents {
                if let Some(earlier) = self.moved_from(model, parent, commit, &path)? {
                    (commit, path) = (parent, earlier);
                    continue 'search;
                }
            }
            return Ok(commit);
        }
    }

    /// Among `tip` and its first parents, a commit at which `path` has the item and before which it does not.
    fn bisect(&mut self, tip: Sha, path: &str, item: &Item) -> Result<Sha> {
        // Steps double until one goes too far, so that old history is read only for old items.
        let mut line = vec![tip];
        let (mut has, mut lacks) = (0usize, None);
        while lacks.is_none_or(|lacks| has + 1 < lacks) {
            let probe = lacks.map_or(has * 2 + 1, |lacks| has.midpoint(lacks));
            while line.len() <= probe
                && let Some(parent) = self.first_parent(line[line.len() - 1])?
            {
                line.push(parent);
            }
            match line.get(probe) {
                Some(&commit) if self.has_at(commit, path, item)? => has = probe,
                _ => lacks = Some(probe),
            }
        }
        Ok(line[has])
    }

    fn first_parent(&mut self, commit: Sha) -> Result<Option<Sha>> {
        if !self.first_parents.contains_key(&commit) {
            self.first_parents.insert(commit, self.repo.commit(commit)?.parents.first().copied());
        }
        Ok(self.first_parents[&commit])
    }

    /// The port's other file that had the item before `commit` changed it.
    fn moved_from(&mut self, model: &Model<'_>, parent: Sha, commit: Sha, path: &str) -> Result<Option<String>> {
        let key = (parent, commit);
        if !self.changes.contains_key(&key) {
            let [old, new] = [self.repo.commit(parent)?.tree, self.repo.commit(commit)?.tree];
            let mut files = self.repo.diff_trees(&[old], new, &|_| true).files;
            files.retain(|file| file.old[0].is_some());
            self.changes.insert(key, files.into());
        }
        let name = |path: &str| path.rsplit('/').next().map(str::to_owned);
        for file in self.changes[&key]
            .clone()
            .iter()
            .filter(|file| file.path != path && extension(&file.path) == extension(path))
        {
            let is_ports = find_word(&file.path, 0, &model.backend.port.words).is_some()
                || (file.new.is_none() && name(&file.path) == name(path));
            if is_ports && self.has_at(parent, &file.path, model.item)? {
                return Ok(Some(file.path.clone()));
            }
        }
        Ok(None)
    }

    fn has_at(&mut self, commit: Sha, path: &str, item: &Item) -> Result<bool> {
        let content = match self.repo.blob(commit, path) {
            Ok(Some(content)) => content,
            Ok(None) | Err(Error::MissingContent { .. }) => return Ok(false),
            Err(error) => return Err(error),
        };
        if item.number.is_none() && memmem::find(&content, item.word().as_bytes()).is_none() {
            return Ok(false);
        }
        let name = |item: &Item| digest((item.kind, item.word()));
        let implemented = self.implemented.entry(digest(&content)).or_insert_with(|| {
            let items =
                Source::new(path, &content).map_or_else(Vec::new, |source| Outline::new(&source, self.stubs).items);
            items.iter().filter(|item| item.body.is_code()).map(name).collect()
        });
        Ok(implemented.contains(&name(item)))
    }
}
