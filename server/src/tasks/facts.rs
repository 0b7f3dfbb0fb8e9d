//! The facts behind the tasks that come from test results. Like the ledger, they are derived, and only cached.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use portbot_model::Sha;
use portbot_model::api::TaskKind;
use portbot_store::TaskKey;

use super::status::Derived;

/// What the results say about one regression or disabled test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    pub derived: Derived,
    pub title: String,
    /// Why it is in that state, in a sentence.
    pub reason: String,
    /// Never empty.
    pub targets: Vec<String>,
    /// The culprit, or the commit that disabled the test.
    pub commit: Option<Sha>,
    pub closed_by: Vec<Sha>,
}

/// All that one kind of task is derived from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    /// A task whose key is not here is moot, unless a verdict keeps it open.
    pub by_task: HashMap<TaskKey, Fact>,
    /// By port task: the targets that are broken until it is done.
    pub breaks: HashMap<TaskKey, Vec<String>>,
}

impl Facts {
    /// The tasks of which the two say different things. Some come twice.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a TaskKey> {
        [(self, other), (other, self)].into_iter().flat_map(|(one, other)| {
            let facts = one.by_task.iter().filter(|(key, fact)| other.by_task.get(key) != Some(fact));
            let breaks = one.breaks.iter().filter(|(key, targets)| other.breaks.get(key) != Some(targets));
            facts.map(|(key, _)| key).chain(breaks.map(|(key, _)| key))
        })
    }
}

/// A kind is absent until its facts have been derived once. Until then its tasks are hidden.
pub type FactsByKind = BTreeMap<TaskKind, Arc<Facts>>;
