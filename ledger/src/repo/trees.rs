//! Compares trees. libgit2's own diff visits unchanged folders, which makes it some twenty times slower.

use std::cmp::Ordering;

use git2::Oid;

use super::Repo;

/// A file that differs from every tree it was compared with.
#[derive(Debug, Clone)]
pub(crate) struct Difference {
    pub path: String,
    /// Its content in each old tree.
    pub old: Vec<Option<Oid>>,
    pub new: Option<Oid>,
}

/// The differences found, and whether a missing tree hid others.
#[derive(Default)]
pub(crate) struct Differences {
    pub files: Vec<Difference>,
    pub is_partial: bool,
}

/// git itself refuses trees that nest much deeper.
const MAX_DEPTH: usize = 512;

impl Repo {
    /// The files of `new` that are the same in none of `old`, within the folders that `enters` accepts.
    pub(crate) fn compare(&self, old: &[Oid], new: Oid, enters: &dyn Fn(&str) -> bool) -> Differences {
        let old: Vec<_> = if old.is_empty() { vec![None] } else { old.iter().copied().map(Some).collect() };
        let mut walk = Walk { repo: self, enters, found: Differences::default() };
        if !old.contains(&Some(new)) {
            walk.folder("", &old, Some(new), 0);
        }
        walk.found
    }
}

struct Walk<'a> {
    repo: &'a Repo,
    enters: &'a dyn Fn(&str) -> bool,
    found: Differences,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &str, old: &[Option<Oid>], new: Option<Oid>, depth: usize) {
        let read = |id: &Option<Oid>| id.map_or(Some([].into()), |id| self.repo.object(id));
        let trees: Option<Vec<_>> = old.iter().chain([&new]).map(read).collect();
        let Some(trees) = trees.filter(|_| depth < MAX_DEPTH) else {
            self.found.is_partial = true;
            return;
        };
        let mut rests: Vec<&[u8]> = trees.iter().map(|tree| &tree[..]).collect();
        while let Some(least) = rests.iter().filter_map(|rest| Item::first(rest)).min_by(Item::order) {
            if rests.iter().all(|rest| rest.starts_with(least.bytes)) {
                rests.iter_mut().for_each(|rest| *rest = &rest[least.bytes.len()..]);
                continue;
            }
            let take = |rest: &mut &[u8]| {
                let item = Item::first(rest).filter(|item| item.order(&least).is_eq())?;
                let (id, length) = (item.id(), item.bytes.len());
                *rest = &rest[length..];
                id
            };
            let mut old: Vec<_> = rests.iter_mut().map(take).collect();
            let new = old.pop().flatten();
            if old.contains(&new) {
                continue;
            }
            let path = format!("{folder}{}", String::from_utf8_lossy(least.name));
            if least.is_folder() {
                let inner = path + "/";
                if (self.enters)(&inner) {
                    self.folder(&inner, &old, new, depth + 1);
                }
            } else {
                self.found.files.push(Difference { path, old, new });
            }
        }
    }
}

/// One line of a tree: `<mode> <name>\0<id>`.
#[derive(Clone, Copy)]
struct Item<'a> {
    bytes: &'a [u8],
    name: &'a [u8],
}

impl<'a> Item<'a> {
    const ID_BYTES: usize = 20;

    fn first(tree: &'a [u8]) -> Option<Self> {
        let end = memchr::memchr(0, tree)?;
        let start = tree[..end].iter().position(|&byte| byte == b' ')? + 1;
        Some(Self { bytes: tree.get(..end + 1 + Self::ID_BYTES)?, name: &tree[start..end] })
    }

    fn is_folder(&self) -> bool {
        self.bytes.starts_with(b"40") || self.bytes.starts_with(b"040")
    }

    /// A submodule has no content here, so it counts as absent.
    fn id(&self) -> Option<Oid> {
        let id = Oid::from_bytes(&self.bytes[self.bytes.len() - Self::ID_BYTES..]).ok();
        id.filter(|_| !self.bytes.starts_with(b"160"))
    }

    /// git sorts a folder as if its name ended in a slash.
    fn order(&self, other: &Self) -> Ordering {
        let shared = self.name.len().min(other.name.len());
        let next = |item: &Self| item.name.get(shared).copied().or(item.is_folder().then_some(b'/'));
        self.name[..shared].cmp(&other.name[..shared]).then_with(|| next(self).cmp(&next(other)))
    }
}
