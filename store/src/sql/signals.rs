//! In-process notifications of committed events.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use portbot_model::api::EventKind;
use tokio::sync::watch;

const LATER: Duration = Duration::from_millis(500);

/// Wakes tasks that wait for the database to change. A signal carries no data, so they query for what changed.
#[derive(Default)]
pub struct Signals {
    pub any_event: watch::Sender<()>,
    pub jobs_queued: watch::Sender<()>,
    projects: Mutex<HashMap<String, watch::Sender<()>>>,
    /// The projects whose signal is about to fire.
    postponed: Mutex<HashSet<String>>,
}

impl Signals {
    /// Fires when a project's history, results or tasks change.
    pub fn project_changed(&self, project: &str) -> watch::Sender<()> {
        self.projects.lock().entry(project.to_owned()).or_default().clone()
    }

    /// Like [`Signals::notify`], but the project's signal fires in a moment, and once for all the calls until then.
    pub(super) fn notify_later(self: &Arc<Self>, project: String) {
        self.any_event.send_replace(());
        if self.postponed.lock().insert(project.clone()) {
            let signals = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(LATER).await;
                signals.postponed.lock().remove(&project);
                signals.project_changed(&project).send_replace(());
            });
        }
    }

    /// Fires the signals that an event of this kind affects.
    pub fn notify(&self, project: &str, kind: EventKind) {
        self.any_event.send_replace(());
        match kind {
            EventKind::JobsQueued => self.jobs_queued.send_replace(()),
            EventKind::JobStarted => {}
            _ => self.project_changed(project).send_replace(()),
        }
    }
}
