//! Finds groups of sibling folders or files that define the same things.
//!
//! Two modules of one program seldom define the same function, and two backends do so all the time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use portbot_model::config::MAX_PORTS;

use super::names::{splits, squeeze};
use super::thresholds::{FURTHER_SIBLING_LIKENESS, MIN_COMMON_THINGS, MIN_COMMON_THINGS_UNNAMED, MIN_LIKENESS};
use crate::code::Language;
use crate::hash::digest;

/// Shorter names are common to all code.
const MIN_NAME_BYTES: usize = 4;

/// A file of the project's own code.
pub(super) struct Source {
    pub path: String,
    /// The names of its functions, types, macros and labels, squeezed.
    defines: Vec<String>,
    /// How many recent commits changed it.
    pub commits: usize,
}

impl Source {
    pub fn new(path: String, text: &[u8], commits: usize) -> Self {
        let language = Language::of(&path);
        let code = language.without_comments(text);
        let code = String::from_utf8_lossy(&code);
        // Each backend may have a class of its own for the same methods.
        let names = code.lines().filter_map(|line| language.definition(line)?.rsplit("::").next());
        Self { defines: names.map(squeeze).filter(|name| name.len() >= MIN_NAME_BYTES).collect(), path, commits }
    }
}

/// The entries of one folder that start with one prefix, as `src/vm_*` or `isa/*` do.
pub(super) struct Group<'a> {
    /// Ends in a slash, unless it is the root.
    pub folder: &'a str,
    pub prefix: &'a str,
    pub siblings: Vec<Sibling<'a>>,
}

/// The files of a group that go on with one name after the prefix.
#[derive(Clone)]
pub(super) struct Sibling<'a> {
    /// In lower case.
    pub name: String,
    pub files: Vec<&'a Source>,
    /// Digests of what the files define and of their paths, without the sibling's name.
    pub things: HashSet<u64>,
    /// Those of the paths alone.
    paths: HashSet<u64>,
    is_folder: bool,
}

/// Every group of two or more siblings.
pub(super) fn groups(sources: &[Source]) -> Vec<Group<'_>> {
    let mut entries: BTreeMap<(&str, &str, bool), Vec<&Source>> = BTreeMap::new();
    for source in sources {
        let mut start = 0;
        for part in source.path.split_inclusive('/') {
            let stem = part.strip_suffix('/').or_else(|| part.split('.').next()).unwrap_or(part);
            entries.entry((&source.path[..start], stem, part.ends_with('/'))).or_default().push(source);
            start += part.len();
        }
    }
    let mut found: BTreeMap<(&str, &str), BTreeMap<String, Vec<&Source>>> = BTreeMap::new();
    for ((folder, stem, is_folder), files) in entries {
        for (prefix, name) in splits(stem, is_folder) {
            found.entry((folder, prefix)).or_default().entry(name.to_lowercase()).or_default().extend(&files);
        }
    }
    found.retain(|_, siblings| siblings.len() > 1);
    let group = |((folder, prefix), siblings): ((_, _), BTreeMap<_, _>)| {
        let start = str::len(folder) + str::len(prefix);
        Group {
            folder,
            prefix,
            siblings: siblings.into_iter().map(|(name, files)| sibling(name, files, start)).collect(),
        }
    };
    found.into_iter().map(group).collect()
}

fn sibling(name: String, files: Vec<&Source>, name_start: usize) -> Sibling<'_> {
    let own = squeeze(&name);
    // One or two letters are found inside any word.
    let masked =
        |text: &str| if own.len() > 2 && text.contains(&own) { digest(text.replace(&own, "")) } else { digest(text) };
    let rests = || files.iter().map(|file| &file.path[name_start + name.len()..]);
    let paths: HashSet<u64> = rests().map(|rest| masked(&squeeze(rest))).collect();
    let defines = files.iter().flat_map(|file| &file.defines).map(|name| masked(name));
    let things = defines.chain(paths.iter().copied()).collect();
    Sibling { is_folder: rests().any(|rest| rest.contains('/')), name, files, things, paths }
}

impl<'a> Group<'a> {
    /// The siblings whose names are known to be backends' and those that are like them, each with only the things that
    /// it has in common with another. With fewer than two known names, it starts from the pair that is most alike.
    pub fn backends(&self, is_known: impl Fn(&str) -> bool) -> Option<Self> {
        let known: Vec<usize> = (0..self.siblings.len()).filter(|&at| is_known(&self.siblings[at].name)).collect();
        let known = if known.len() > 1 { known } else { self.closest_pair(known.first().copied())?.to_vec() };
        let likeness = |at: usize| {
            median(known.iter().filter(|&&other| other != at).map(|&other| self.likeness(at, other)).collect())
        };
        let bar = median(known.iter().map(|&at| likeness(at)).collect()) * FURTHER_SIBLING_LIKENESS;
        let is_alike = |at: usize| {
            // A lone file beside backends' folders declares their interface, and so defines the same things.
            let is_laid_out_like =
                |other: &Sibling<'_>| self.siblings[at].is_folder || !self.siblings[at].paths.is_disjoint(&other.paths);
            let has_common = |&other: &usize| self.common(at, other) > 1 && is_laid_out_like(&self.siblings[other]);
            bar > 0.0 && likeness(at) >= bar && known.iter().any(has_common)
        };
        let chosen = (0..self.siblings.len()).filter(|at| known.contains(at) || is_alike(*at));
        let mut siblings: Vec<Sibling<'a>> = chosen.map(|at| self.siblings[at].clone()).collect();
        let mut holders: HashMap<u64, usize> = HashMap::new();
        siblings.iter().flat_map(|sibling| &sibling.things).for_each(|&thing| *holders.entry(thing).or_default() += 1);
        siblings.iter_mut().for_each(|sibling| sibling.things.retain(|thing| holders[thing] > 1));
        (self.siblings.len() > 1 && holders.values().any(|&count| count > 1)).then_some(Self { siblings, ..*self })
    }

    /// The two siblings with most in common, among those that are alike. One of them is `with`, if that is given.
    fn closest_pair(&self, with: Option<usize>) -> Option<[usize; 2]> {
        let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
        for (at, sibling) in self.siblings.iter().enumerate() {
            sibling.things.iter().for_each(|&thing| holders.entry(thing).or_default().push(at));
        }
        let mut pairs = BTreeSet::new();
        for holders in holders.values().filter(|holders| holders.len() <= MAX_PORTS) {
            for (next, &one) in holders.iter().enumerate() {
                pairs.extend(holders[next + 1..].iter().map(|&other| [one, other]));
            }
        }
        let pairs = pairs.into_iter().filter(|pair| with.is_none_or(|with| pair.contains(&with)));
        let pairs = pairs.map(|pair| (self.common(pair[0], pair[1]), pair));
        let least = if with.is_some() { MIN_COMMON_THINGS } else { MIN_COMMON_THINGS_UNNAMED };
        let is_alike = |&(common, [one, other]): &(usize, [usize; 2])| {
            common >= least && self.likeness(one, other) >= MIN_LIKENESS
        };
        pairs.filter(is_alike).max().map(|(_, pair)| pair)
    }

    fn common(&self, one: usize, other: usize) -> usize {
        self.siblings[one].things.intersection(&self.siblings[other].things).count()
    }

    /// The cosine similarity of two siblings' things, from 0 to 1.
    fn likeness(&self, one: usize, other: usize) -> f64 {
        let sizes = self.siblings[one].things.len() * self.siblings[other].things.len();
        self.common(one, other) as f64 / (sizes as f64).sqrt()
    }

    pub fn files(&self) -> impl Iterator<Item = &'a Source> {
        self.siblings.iter().flat_map(|sibling| sibling.files.iter().copied())
    }

    pub fn things(&self) -> usize {
        self.siblings.iter().map(|sibling| sibling.things.len()).sum()
    }

    pub fn commits(&self) -> usize {
        self.files().map(|file| file.commits).sum()
    }
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}
