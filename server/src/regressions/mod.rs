//! Watches a project's results for regressions: confirms them, bisects them, and makes tasks of them.
//!
//! `load` keeps each target's runs in memory for `portbot_results::regress` to analyse. `case` joins what it finds
//! with the other targets, the ledger and people's verdicts, `describe` and `wording` put that into messages, and
//! `inquire` brings the queue in line with it. Nothing is stored but jobs and task numbers.

mod ask;
mod case;
mod catalog;
mod describe;
mod endings;
mod inquire;
mod keys;
mod load;
mod report;
mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use portbot_model::Millis;
use portbot_model::api::EventKind;
use tokio::time::Instant;

pub use ask::{bisect, retry};
pub use catalog::name_of;
pub use report::{Cache, Filed, Report};

use crate::history::History;
use crate::project::Project;
use crate::{App, Result, now};
use load::Track;

/// Even with no news, everything is looked at this often.
const REVIEW: Duration = Duration::from_secs(60);
/// Lets results that nothing waits on gather.
const BREATH: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(5);
const EVENTS_AT_ONCE: usize = 5000;

#[derive(Default)]
struct Watcher {
    /// The last event that was taken in. `None` until everything has been read once.
    cursor: Option<i64>,
    history: Option<Arc<History>>,
    tracks: BTreeMap<String, Track>,
    /// `None` while another server leads.
    queue: Option<inquire::Queue>,
}

/// Runs until the server stops.
pub async fn watch(app: App, project: Arc<Project>) {
    let mut events = app.store.signals().facts(project.name()).subscribe();
    let (mut watcher, mut review_at) = (Watcher::default(), Instant::now());
    let rounds = async {
        loop {
            let began = now();
            let is_review = review_at <= Instant::now();
            if is_review {
                review_at = Instant::now() + REVIEW;
            }
            match watcher.round(&app, &project, is_review).await {
                Ok(true) => {}
                Ok(false) => tokio::time::sleep(BREATH).await,
                // The error is in the log. What was read may be incomplete.
                Err(_) => {
                    watcher = Watcher::default();
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            }
            review_at = watcher.next_retry(began).map_or(review_at, |due| due.min(review_at));
            let _ = tokio::time::timeout_at(review_at, events.changed()).await;
        }
    };
    app.stopping.run_until_cancelled(rounds).await;
}

impl Watcher {
    /// When a run that ended as `infra` is next to be tried again, of those that were not yet due at `after`.
    fn next_retry(&self, after: Millis) -> Option<Instant> {
        let wishes = self.tracks.values().flat_map(|track| &track.analysis.wishes);
        let due = wishes.map(|wish| wish.not_before).filter(|due| *due > after).min()?;
        Some(Instant::now() + Duration::from_millis((due - now()).max(0) as u64))
    }

    /// Takes in what has happened since the last round. True if workers were waiting for that.
    async fn round(&mut self, app: &App, project: &Project, is_review: bool) -> Result<bool> {
        let Some(history) = project.history() else { return Ok(false) };
        let leads = app.duties.leads(project.name());
        // Before the results, so that only those that were taken in are released.
        let holds = if leads { app.store.read().await?.holds(project.name()).await? } else { Vec::new() };
        let (finished, tasks_changed) = self.news(app, project).await?;
        let mut has_changed = is_review || tasks_changed || !holds.is_empty() || leads != self.queue.is_some();
        self.queue = leads.then(|| self.queue.take().unwrap_or_default());

        if !self.history.as_ref().is_some_and(|before| Arc::ptr_eq(before, &history)) {
            for name in project.targets.keys() {
                let track = self.tracks.entry(name.clone()).or_default();
                track.follow(app, project, name, &history).await?;
            }
            (self.history, has_changed) = (Some(history.clone()), true);
        }
        let report = project.regressions.latest();
        for id in finished {
            let Some(job) = app.store.read().await?.job(id).await? else { continue };
            // It may show whether another target's failure is specific to that target.
            has_changed |= report.regressions.iter().any(|filed| filed.landings().contains(&job.landing));
            if let Some(track) = self.tracks.get_mut(&job.target) {
                track.take_in(app, project, &history, job).await?;
            }
        }
        for track in self.tracks.values_mut() {
            has_changed |= track.analyse(app, project).await?;
        }
        project.regressions.set_tracks(&self.tracks);
        if has_changed {
            let foregone = report::publish(app, project, &history, &self.tracks).await?;
            if let Some(queue) = &mut self.queue {
                queue.reconcile(app, project, &history, &self.tracks, foregone, &holds).await?;
            }
        }
        Ok(!holds.is_empty())
    }

    /// The jobs that have finished, and whether any task has changed.
    async fn news(&mut self, app: &App, project: &Project) -> Result<(Vec<i64>, bool)> {
        let mut db = app.store.read().await?;
        let cursor = match &mut self.cursor {
            Some(cursor) => cursor,
            None => self.cursor.insert(db.last_event().await?),
        };
        let (mut finished, mut tasks_changed) = (Vec::new(), false);
        loop {
            let events = db.events_after(*cursor, Some(project.name()), EVENTS_AT_ONCE).await?;
            for event in &events {
                *cursor = event.id;
                finished.extend(event.job.filter(|_| event.kind == EventKind::JobFinished));
                tasks_changed |=
                    matches!(event.kind, EventKind::TaskOpened | EventKind::TaskChanged | EventKind::TaskClosed);
            }
            if events.len() < EVENTS_AT_ONCE {
                return Ok((finished, tasks_changed));
            }
        }
    }
}
