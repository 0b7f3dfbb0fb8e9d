//! Gives each piece of work that needs doing only once to one of the servers that share a database.
//!
//! A duty is a row that its server keeps renewing. It spares double work and double news, but nothing depends on it
//! for safety: every write is still one that two servers may make at once.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::project::Project;
use crate::{App, Result, now, random_hex};

/// How long a dead server's duties wait for another, unless leases are shorter still.
const LONGEST_TERM: Duration = Duration::from_secs(10);
const LOGS: &str = "logs";

pub struct Duties {
    server: String,
    is_shared: bool,
    /// Until when each is this server's.
    held: Mutex<HashMap<String, Instant>>,
}

fn of_project(name: &str) -> String {
    format!("project {name}")
}

impl Duties {
    pub fn new(is_shared: bool) -> Self {
        Self { server: random_hex::<8>(), is_shared, held: Mutex::default() }
    }

    fn holds(&self, duty: &str) -> bool {
        !self.is_shared || self.held.lock().expect("not poisoned").get(duty).is_some_and(|end| Instant::now() < *end)
    }

    /// Whether this server polls a project's upstream, queues its inquiries, probes and drafts, and tells of its
    /// regressions. The others only work out the same facts, to show them.
    pub fn leads(&self, project: &str) -> bool {
        self.holds(&of_project(project))
    }

    pub fn keeps_logs(&self) -> bool {
        self.holds(LOGS)
    }
}

fn term(app: &App) -> Duration {
    app.settings.lease_ttl.0.min(LONGEST_TERM)
}

/// Takes a duty if it is free, or keeps it.
async fn claim(app: &App, name: &str) -> Result<()> {
    let duties = &app.duties;
    if !duties.is_shared || !app.settings.follow {
        return Ok(());
    }
    let (had, end) = (duties.holds(name), Instant::now() + term(app));
    let mut db = app.store.write().await?;
    if db.take_duty(name, &duties.server, now(), now() + term(app).as_millis() as i64).await? {
        db.commit().await?;
        duties.held.lock().expect("not poisoned").insert(name.to_owned(), end);
        if !had {
            tracing::info!("this server now looks after the {name}");
            app.projects().for_each(|project| app.store.signals().facts(project.name()).send_replace(()));
        }
    }
    Ok(())
}

/// Offers to lead a project, unless its history has yet to be read. A failure is logged where it is made.
pub async fn offer_to_lead(app: &App, project: &Project) {
    if project.history().is_some() {
        let _ = claim(app, &of_project(project.name())).await;
    }
}

pub async fn keep(app: App) {
    while app.pause(term(&app) / 4).await {
        for project in app.projects() {
            offer_to_lead(&app, project).await;
        }
        if app.settings.tends_logs() {
            let _ = claim(&app, LOGS).await;
        }
    }
}

/// Spares the others the wait for them to lapse.
pub async fn leave(app: &App) -> Result<()> {
    let mut db = app.store.write().await?;
    db.leave_duties(&app.duties.server).await?;
    Ok(db.commit().await?)
}
