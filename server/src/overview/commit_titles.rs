//! Keeps the commits' titles ready to be searched.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::base::Titles;
use crate::history::History;

/// The titles of the history that was last searched, newest first.
#[derive(Default)]
pub struct CommitTitles(Mutex<Option<(Weak<History>, Arc<Titles>)>>);

impl CommitTitles {
    pub fn of(&self, history: &Arc<History>) -> Arc<Titles> {
        let mut cached = self.0.lock();
        cached.take_if(|(of, _)| of.as_ptr() != Arc::as_ptr(history));
        let titles = || Titles::new(history.ledger.commits().iter().rev().map(|commit| &*commit.title));
        cached.get_or_insert_with(|| (Arc::downgrade(history), Arc::new(titles()))).1.clone()
    }
}
