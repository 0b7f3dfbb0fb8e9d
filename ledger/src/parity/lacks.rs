//! Finds what the ports that a port follows, or most of its peers, implement and it does not.

use std::collections::BTreeMap;

use foldhash::HashMap;
use portbot_model::api::{ParityKind, ParityState};

use super::backend::{Backend, File};
use super::compare::{Comparison, Needs};
use super::item::Item;
use super::shared::Shared;
use super::thresholds::{MIN_LONG_BODY_LINES, MIN_PEERS_DOING_WITHOUT};
use crate::ports::{Port, find_word};
use crate::thresholds::HALF;

/// Another port's version of something.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub backend: &'a Backend<'a>,
    pub file: &'a File,
    pub item: &'a Item,
}

pub(super) struct Lack<'a> {
    pub state: ParityState,
    /// Every peer's version. The first is the one to read.
    pub models: Vec<Model<'a>>,
}

/// What a port's versions of one thing have in common with another port's: area, kind and name.
type Key<'a> = (&'a str, ParityKind, String);

fn key<'a>(port: &Port, file: &'a File, item: &Item) -> Key<'a> {
    (&file.area, item.kind, port.mask_name(&item.name))
}

/// A peer's version of something, and what it says of the port's.
struct Witness<'a> {
    model: Model<'a>,
    lack: Option<(ParityState, Needs)>,
}

pub(super) fn lacks<'a>(own: &'a Backend<'a>, peers: &'a [Backend<'a>], shared: &'a Shared) -> Vec<Lack<'a>> {
    let mut owned: HashMap<Key<'_>, Vec<&Item>> = HashMap::default();
    own.items().for_each(|(file, item)| owned.entry(key(own.port, file, item)).or_default().push(item));
    let mut witnesses: BTreeMap<Key<'_>, Vec<Witness<'_>>> = BTreeMap::new();
    for peer in peers {
        let comparison = Comparison::new(own, peer, shared);
        for (file, item) in peer.items().filter(|(_, item)| item.name != Item::DEFAULT) {
            let key = key(peer.port, file, item);
            let counts = item.body.is_code() && !is_ruled_out(own.port, file, item);
            let lack =
                counts.then(|| comparison.lack(file, item, owned.get(&key).map_or(&[], Vec::as_slice))).flatten();
            witnesses.entry(key).or_default().push(Witness { model: Model { backend: peer, file, item }, lack });
        }
    }
    let in_area = |area| peers.iter().filter(|peer| peer.is_in(area)).count();
    witnesses.into_iter().filter_map(|((area, ..), witnesses)| weigh(own.port, witnesses, in_area(area))).collect()
}

/// Whether one of the port's standing rules covers a peer's item.
fn is_ruled_out(port: &Port, file: &File, item: &Item) -> bool {
    let features = Vec::from_iter(port.without.iter().map(|feature| feature.to_lowercase()));
    let names_one = |text: &String| find_word(text, 0, &features).is_some();
    port.ignore.is_match(&file.path) || [&file.path, &item.function, &item.title()].into_iter().any(names_one)
}

/// `peers` is the number of ports that could have it.
fn weigh<'a>(port: &Port, mut witnesses: Vec<Witness<'a>>, peers: usize) -> Option<Lack<'a>> {
    let is_followed = |model: &Model<'_>| port.follows.contains(model.backend.id);
    witnesses.sort_by_key(|it| (it.model.backend.id, it.lack.is_none(), !it.model.item.body.is_code()));
    witnesses.dedup_by_key(|it| it.model.backend.id);
    witnesses.sort_by_key(|it| (it.lack.is_none(), !is_followed(&it.model)));
    let (first, (state, needs)) = (witnesses[0].model, witnesses[0].lack?);
    let is_usual = HALF.is_exceeded(witnesses.iter().filter(|it| it.lack.is_some()).count(), peers);
    let (models, undone): (Vec<_>, Vec<_>) = witnesses.iter().map(|it| it.model).partition(|it| it.item.body.is_code());
    let is_peculiar = undone.len() >= MIN_PEERS_DOING_WITHOUT && first.item.body.lines() < MIN_LONG_BODY_LINES;
    let counts = match needs {
        Needs::Followed => is_usual || (is_followed(&first) && !is_peculiar),
        Needs::Most => is_usual,
        Needs::Both => is_usual && is_followed(&first),
    };
    counts.then_some(Lack { state, models })
}
