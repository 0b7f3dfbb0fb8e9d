//! Chooses the groups of siblings that hold the backends, and gathers each backend's files from them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use portbot_model::config::{MAX_PORTS, PortConfig};

use super::globs::{Place, globs};
use super::names::{are_related, cpu, squeeze};
use super::siblings::{Group, Source, groups, median};
use super::thresholds::{CPU_NAME_WEIGHT, MIN_BACKEND_SHARE, MIN_GROUP_SHARE, WHOLE_BACKEND_SHARE};

/// The siblings of all groups that are one backend.
#[derive(Default)]
struct Candidate<'a> {
    /// The name with most files behind it comes first.
    names: Vec<String>,
    places: Vec<Place<'a>>,
    /// What it has in common with other backends, by group.
    things: HashSet<(usize, u64)>,
}

pub(super) fn find(sources: &[Source]) -> BTreeMap<String, PortConfig> {
    let candidates = candidates(&backend_groups(&groups(sources)));
    let mut ports = BTreeMap::new();
    for (at, candidate) in candidates.iter().enumerate().filter(|_| candidates.len() > 1).take(MAX_PORTS) {
        let others = candidates.iter().enumerate().filter(|&(other, _)| other != at);
        let others: Vec<&str> = others.flat_map(|(_, other)| &other.places).map(|place| place.path).collect();
        let name = Some(port_name(&candidate.names[0])).filter(|name| !ports.contains_key(name));
        let name = name.unwrap_or_else(|| candidate.names[0].clone());
        let mut names = candidate.names.clone();
        let joined: BTreeSet<String> = candidate.places.iter().filter_map(Place::joined_name).collect();
        names.extend(joined);
        names.retain(|spelling| *spelling != name);
        if !names.is_empty() {
            // Drafts write the first, so it must be one that the files use.
            names.insert(usize::from(!candidate.names[0].starts_with(&name)), name.clone());
        }
        ports.insert(name, PortConfig { files: globs(&candidate.places, &others), names, ..PortConfig::default() });
    }
    ports
}

/// The main group, followed by the others in which its names come back.
fn backend_groups<'a>(groups: &[Group<'a>]) -> Vec<Group<'a>> {
    let is_cpu = |name: &str| cpu(name).is_some();
    // Copied code seldom changes, however many backends it has.
    let weight = |group: &Group<'_>| {
        let cpus = group.siblings.iter().filter(|sibling| is_cpu(&sibling.name)).take(2).count();
        group.things() * (1 + group.commits()).isqrt() * CPU_NAME_WEIGHT.pow(cpus as u32)
    };
    let Some(main) = groups.iter().filter_map(|group| group.backends(is_cpu)).max_by_key(weight) else {
        return Vec::new();
    };
    let backend_of = |name: &str| {
        let names = || main.siblings.iter().map(|sibling| sibling.name.as_str());
        names().position(|known| known == name).or_else(|| names().position(|known| are_related(known, name)))
    };
    let has_two_backends = |group: &&Group<'a>| {
        group.siblings.iter().filter_map(|sibling| backend_of(&sibling.name)).collect::<HashSet<_>>().len() > 1
    };
    let is_known = |name: &str| is_cpu(name) || backend_of(name).is_some();
    let mut further: Vec<_> =
        groups.iter().filter(has_two_backends).filter_map(|group| group.backends(is_known)).collect();
    further.retain(|group| {
        group.things() as f64 >= main.things() as f64 * MIN_GROUP_SHARE
            && group.commits() as f64 >= main.commits() as f64 * MIN_GROUP_SHARE
    });
    further.sort_by_cached_key(|group| Reverse(weight(group)));
    let mut taken = HashSet::new();
    let is_apart = |group: &Group<'a>| {
        let is_apart = group.files().all(|file| !taken.contains(&file.path));
        taken.extend(group.files().filter(|_| is_apart).map(|file| &file.path));
        is_apart
    };
    [main].into_iter().chain(further).filter(is_apart).collect()
}

/// One candidate for each name, largest first. A name that is only a part or another spelling joins its backend.
fn candidates<'a>(groups: &[Group<'a>]) -> Vec<Candidate<'a>> {
    let mut by_name: BTreeMap<&str, Candidate<'a>> = BTreeMap::new();
    for (at, group) in groups.iter().enumerate() {
        for sibling in &group.siblings {
            let candidate = by_name.entry(&sibling.name).or_default();
            candidate.names = vec![sibling.name.clone()];
            candidate.things.extend(sibling.things.iter().map(|&thing| (at, thing)));
            candidate.places.extend(sibling.files.iter().map(|file| {
                let start = group.folder.len() + group.prefix.len();
                Place { path: &file.path, name: start..start + sibling.name.len() }
            }));
        }
    }
    let mut named: Vec<_> = by_name.into_values().collect();
    named.sort_by_key(|candidate| Reverse(candidate.things.len()));
    let core = core_things(&named);
    let mut whole: Vec<Candidate<'a>> = Vec::new();
    for candidate in named {
        let is_related = |other: &&mut Candidate<'a>| are_related(&other.names[0], &candidate.names[0]);
        let is_part_of = |other: &&mut Candidate<'a>| {
            let wanted: Vec<_> = other.things.intersection(&core).collect();
            let has = wanted.iter().filter(|thing| candidate.things.contains(thing)).count();
            (has as f64) < wanted.len() as f64 * WHOLE_BACKEND_SHARE || wanted.is_empty()
        };
        let related: Vec<_> = whole.iter_mut().filter(is_related).collect();
        let is_part = related.iter().all(is_part_of);
        let shared_start = |other: &&mut Candidate<'a>| {
            Reverse(
                other.names[0].bytes().zip(candidate.names[0].bytes()).take_while(|(one, other)| one == other).count(),
            )
        };
        match related.into_iter().min_by_key(shared_start).filter(|_| is_part) {
            Some(backend) => {
                backend.names.extend(candidate.names);
                backend.places.extend(candidate.places);
            }
            None => whole.push(candidate),
        }
    }
    let is_in_main = |candidate: &&Candidate<'a>| candidate.things.iter().any(|&(group, _)| group == 0);
    let usual = median(whole.iter().filter(is_in_main).map(|candidate| candidate.things.len() as f64).collect());
    whole.retain(|candidate| candidate.things.len() as f64 >= usual * MIN_BACKEND_SHARE);
    whole
}

/// What at least half of the families of related names have, which a whole backend cannot do without.
fn core_things(candidates: &[Candidate<'_>]) -> HashSet<(usize, u64)> {
    let mut families = BTreeSet::new();
    let mut holders: HashMap<(usize, u64), BTreeSet<usize>> = HashMap::new();
    for candidate in candidates {
        let family = candidates.iter().position(|other| are_related(&other.names[0], &candidate.names[0]));
        families.extend(family);
        candidate.things.iter().for_each(|&thing| holders.entry(thing).or_default().extend(family));
    }
    holders.into_iter().filter(|(_, holders)| holders.len() * 2 >= families.len()).map(|(thing, _)| thing).collect()
}

/// `x86` for `x86_common`, and `arm64` for `arm_64`.
fn port_name(name: &str) -> String {
    let short = name.trim_end_matches("_common").trim_end_matches("-shared").trim_end_matches("_shared");
    match cpu(name) {
        Some(_) if !short.starts_with("x86") => squeeze(short),
        _ => short.to_owned(),
    }
}
