//! The line in which workers that offer the same targets wait for jobs.
//!
//! Only the first in it watches the queue. So jobs go round them in turn, and an idle fleet costs the database next to
//! nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use portbot_model::api::Offer;
use tokio::sync::watch;

/// Each a project and a target.
type Offered = Vec<(String, String)>;

#[derive(Default)]
pub struct Lines(Mutex<HashMap<Offered, Arc<Line>>>);

impl Lines {
    pub fn join(&self, offers: &[&Offer]) -> Arc<Line> {
        let mut lines = self.0.lock().expect("not poisoned");
        lines.retain(|_, line| Arc::strong_count(line) > 1);
        let key = offers.iter().map(|offer| (offer.project.clone(), offer.target.clone())).collect();
        lines.entry(key).or_default().clone()
    }
}

#[derive(Default)]
pub struct Line {
    pub front: tokio::sync::Mutex<()>,
    /// How many have seen a job and left to claim it. On a busy database that takes long, and the next need not wait.
    pub claiming: watch::Sender<usize>,
}

impl Line {
    /// How many are waiting for a job.
    pub fn length(self: &Arc<Self>) -> usize {
        (Arc::strong_count(self) - 1).saturating_sub(*self.claiming.borrow())
    }

    pub fn begin_claim(&self) -> Claiming<'_> {
        self.claiming.send_modify(|count| *count += 1);
        Claiming(self)
    }
}

pub struct Claiming<'a>(&'a Line);

impl Drop for Claiming<'_> {
    fn drop(&mut self) {
        self.0.claiming.send_modify(|count| *count -= 1);
    }
}
