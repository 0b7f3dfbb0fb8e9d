//! Compares cases that have numbers for labels, as a binary translator's opcodes do.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::backend::Backend;
use super::body::Body;
use super::item::{Item, Number};

/// A port's numbered cases, by a peer's name for their function.
pub(super) struct Numbers<'a>(HashMap<&'a str, Vec<OwnCase<'a>>>);

struct OwnCase<'a> {
    number: &'a Number,
    /// Whether its `switch` gives up on other numbers. An inner one that does not may have had them dealt with before.
    is_exhaustive: bool,
}

fn numbered<'a>(backend: &'a Backend<'a>) -> impl Iterator<Item = (&'a Item, &'a Number)> {
    backend.items().filter_map(|(_, item)| Some((item, item.number.as_ref()?)))
}

impl<'a> Numbers<'a> {
    pub fn new(own: &'a Backend<'a>, peer: &'a Backend<'a>) -> Self {
        let functions: BTreeMap<String, &str> =
            numbered(peer).map(|(case, _)| (peer.port.mask_name(&case.function), case.function.as_str())).collect();
        let own_functions: HashSet<&str> = numbered(own).map(|(case, _)| case.function.as_str()).collect();
        let gives_up = |item: &&Item| {
            item.name == Item::DEFAULT && matches!(item.body, Body::Stub | Body::Failure | Body::Placeholder)
        };
        let exhaustive: HashSet<_> =
            own.items().map(|(_, item)| item).filter(gives_up).map(|it| (&it.function, it.switch)).collect();
        let mut numbers: HashMap<_, Vec<_>> = HashMap::default();
        for (Item { function, switch, .. }, number) in numbered(own) {
            // A port may split `decode` into `decode_0` and `decode_1`.
            let masked = own.port.mask_name(function);
            let whole = functions.iter().rev().find(|(name, _)| masked.starts_with(*name));
            let is_handed_on =
                number.delegate.as_deref().is_some_and(|it| it.starts_with(function) && own_functions.contains(it));
            if let Some((_, whole)) = whole.filter(|_| !is_handed_on) {
                let is_exhaustive = number.within.is_empty() || exhaustive.contains(&(function, *switch));
                numbers.entry(*whole).or_default().push(OwnCase { number, is_exhaustive });
            }
        }
        Self(numbers)
    }

    /// Whether the port has the same `switch` as the peer's `case`, and no label for its number.
    pub fn lacks(&self, case: &Item, number: &Number) -> bool {
        let cases = self.0.get(case.function.as_str()).into_iter().flatten();
        let beside = Vec::from_iter(cases.filter(|own| own.number.within == number.within));
        beside.iter().any(|own| own.is_exhaustive && own.number.subject == number.subject)
            && !beside.iter().any(|own| own.number.values.contains(number.values.start()))
    }
}
