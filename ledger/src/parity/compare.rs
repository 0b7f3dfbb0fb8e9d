//! Compares a port with one peer: which of the peer's items are the port's business, and which of those it lacks.

use foldhash::{HashMap, HashSet};
use portbot_model::api::{ParityKind, ParityState};

use super::backend::{Backend, File};
use super::body::Body;
use super::item::Item;
use super::numbers::Numbers;
use super::shared::Shared;
use super::thresholds::{CASES_PER_MADE_VALUE, MIN_LONG_BODY_LINES};
use crate::cpus::names_a_cpu;
use crate::ports::find_word;
use crate::thresholds::HALF;

/// How many ports must implement an item for its lack to count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    /// A port that is followed, or else most peers.
    Followed,
    Most,
    /// A port that is followed, and most peers.
    Both,
}

/// Items that stand together: the cases of one `switch`, or the functions in one file that the peer never calls.
type Group<'a> = (&'a str, &'a str, usize);

fn group<'a>(file: &'a File, item: &'a Item) -> Group<'a> {
    (if item.switch == Item::TABLE { &file.area } else { &file.path }, &item.function, item.switch)
}

/// A group of the peer's, of which the port has at least half.
struct Common {
    /// Whether shared code names any of what both have.
    is_named: bool,
    /// What the port's own `switch`, or else the peer's, does with any other case.
    default: Option<Body>,
    /// Whether it is a `switch`, and the peer itself makes several of the values that the port has no case for.
    is_made: bool,
}

pub(super) struct Comparison<'a> {
    own: &'a Backend<'a>,
    peer: &'a Backend<'a>,
    shared: &'a Shared,
    groups: HashMap<Group<'a>, Common>,
    numbers: Numbers<'a>,
}

impl<'a> Comparison<'a> {
    pub fn new(own: &'a Backend<'a>, peer: &'a Backend<'a>, shared: &'a Shared) -> Self {
        let is_entry = |item: &Item| item.kind == ParityKind::Function && !peer.uses(item.word());
        let mut members: HashMap<Group<'_>, HashMap<&str, &Item>> = HashMap::default();
        for (file, item) in peer.items().filter(|(_, item)| item.is_named_case() || is_entry(item)) {
            members.entry(group(file, item)).or_default().insert(item.word(), item);
        }
        let mut homes: HashMap<(ParityKind, &str), HashSet<Group<'_>>> = HashMap::default();
        for (file, item) in own.items() {
            homes.entry((item.kind, item.word())).or_default().insert(group(file, item));
        }
        let defaults = own.items().chain(peer.items()).filter(|(_, item)| item.name == Item::DEFAULT);
        let defaults: HashMap<Group<'_>, Body> = defaults.map(|(file, item)| (group(file, item), item.body)).collect();
        let common = |(key, members): (Group<'a>, HashMap<&str, &Item>)| {
            let both =
                Vec::from_iter(members.values().filter_map(|item| Some((item, homes.get(&(item.kind, item.word()))?))));
            let mut overlaps: HashMap<Group<'_>, usize> = HashMap::default();
            both.iter().flat_map(|(_, homes)| *homes).for_each(|home| *overlaps.entry(*home).or_default() += 1);
            let (home, _) = overlaps.into_iter().max_by_key(|&(home, overlap)| (overlap, home.1 == key.1, home))?;
            let is_named = both.iter().any(|(item, _)| shared.names(item));
            let default = defaults.get(&home).or(defaults.get(&key)).copied();
            let absent = Vec::from_iter(members.keys().filter(|word| !own.mentions(word)));
            let made = absent.iter().filter(|word| peer.uses(word)).count();
            let is_made = default.is_some() && made > 1 && absent.len() <= made * CASES_PER_MADE_VALUE;
            HALF.is_reached(both.len(), members.len()).then_some((key, Common { is_named, default, is_made }))
        };
        Self {
            own,
            peer,
            shared,
            groups: members.into_iter().filter_map(common).collect(),
            numbers: Numbers::new(own, peer),
        }
    }

    /// `versions` are the port's own of the peer's `item`.
    pub fn lack(&self, file: &File, item: &Item, versions: &[&Item]) -> Option<(ParityState, Needs)> {
        if !versions.is_empty() {
            return Some((ParityState::Stub, self.stub(item, versions)?));
        }
        let word = item.word();
        let needs = match (item.kind, &item.number) {
            (_, Some(number)) => self.numbers.lacks(item, number).then_some(Needs::Followed),
            _ if self.own.mentions(word) || !self.own.is_in(&file.area) => None,
            _ if names_a_cpu(&item.name) || find_word(&item.name, 0, &self.peer.port.words).is_some() => None,
            (ParityKind::Function, _) => self.missing_function(file, item),
            (ParityKind::Case, _) => self.missing_case(file, item),
            (ParityKind::Option, _) => self.shared.names(item).then_some(Needs::Followed),
        };
        Some((ParityState::Missing, needs?))
    }

    fn stub(&self, model: &Item, versions: &[&Item]) -> Option<Needs> {
        let is_beside =
            |item: &&Item| self.own.port.mask_name(&item.function) == self.peer.port.mask_name(&model.function);
        let beside = Vec::from_iter(versions.iter().copied().filter(is_beside));
        if beside.is_empty() || versions.iter().any(|item| item.body.is_code()) {
            None
        } else if beside.iter().any(|item| item.body == Body::Stub) {
            Some(Needs::Followed)
        } else if self.peer.uses(model.word()) && !self.shared.names(model) {
            None
        } else {
            match (model.kind, beside[0].body, model.body.lines() >= MIN_LONG_BODY_LINES) {
                (_, Body::Placeholder, true) | (ParityKind::Function, Body::Empty, true) => Some(Needs::Followed),
                (ParityKind::Function, Body::Empty | Body::Placeholder, false) => Some(Needs::Most),
                (ParityKind::Function, Body::Nothing, true) => Some(Needs::Both),
                _ => None,
            }
        }
    }

    fn missing_function(&self, file: &File, item: &Item) -> Option<Needs> {
        let is_named = self.shared.names(item);
        match self.shared.defaults(item) {
            defaults if defaults.contains(&Body::Stub) => Some(Needs::Followed),
            defaults if defaults.iter().any(|body| body.is_code()) => None,
            _ if self.peer.uses(item.word()) => None,
            [_, ..] => Some(Needs::Most),
            [] => match self.groups.get(&group(file, item)) {
                Some(common) => (is_named || !common.is_named).then_some(Needs::Followed),
                None => is_named.then_some(Needs::Most),
            },
        }
    }

    fn missing_case(&self, file: &File, item: &Item) -> Option<Needs> {
        let common = self.groups.get(&group(file, item))?;
        // A peer that also makes such a value may be the only source of it.
        let is_made = common.is_made || (item.switch != Item::RULES && self.peer.uses(item.word()));
        match common.default {
            _ if !self.shared.names(item) && (common.is_named || is_made) => None,
            Some(Body::Code { .. }) => None,
            Some(Body::Nothing) => Some(Needs::Most),
            _ => Some(if is_made { Needs::Most } else { Needs::Followed }),
        }
    }
}
