//! Sends events to the configured addresses: in order, at least once, and by one server at a time.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use portbot_model::api::{Event, MAX_PAGE_SIZE};
use portbot_model::config::WebhookConfig;
use portbot_model::{DAY_MS, Millis};
use reqwest::{StatusCode, header};
use sha2::{Digest, Sha256};

use crate::project::Project;
use crate::signing::Secret;
use crate::{App, Result, now};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A server that dies while it sends holds the others up for this long.
const TURN_MS: Millis = 30_000;
const LONGEST_DELAY_MS: Millis = 600_000;
/// An event that cannot be delivered holds the later ones back until it is this old.
const GIVE_UP_MS: Millis = DAY_MS;
const RECHECK: Duration = Duration::from_secs(1);
/// After this many refusals of an event, or this many other failed answers, a later event is offered in its place.
const REFUSALS_BEFORE_NEXT: i64 = 2;
const ERRORS_BEFORE_NEXT: i64 = 6;

enum Failure {
    Answer { status: StatusCode, retry_after_ms: Millis },
    Other(anyhow::Error),
}

impl Failure {
    /// Whether the answer finds fault with the event itself, so that sending it again is of no use.
    fn is_final(&self) -> bool {
        matches!(self, Self::Answer { status, .. } if matches!(status.as_u16(), 400 | 413 | 415 | 422))
    }

    /// A 403 or a 500 may be for one event or for all. Only a later event can tell, and this says which to try.
    fn later_event(&self, failures: i64) -> Option<usize> {
        let Self::Answer { status, retry_after_ms: 0 } = self else { return None };
        let enough = match status.as_u16() {
            408 | 429 => return None,
            400..500 => REFUSALS_BEFORE_NEXT,
            500 => ERRORS_BEFORE_NEXT,
            _ => return None,
        };
        usize::try_from(failures - enough).ok()
    }

    fn delay_ms(&self, failures: i64) -> Millis {
        let asked = if let Self::Answer { retry_after_ms, .. } = self { *retry_after_ms } else { 0 };
        (1000 << failures.min(20)).min(LONGEST_DELAY_MS).max(asked)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Answer { status, .. } => write!(f, "it answered {status}"),
            Self::Other(error) => write!(f, "{error:#}"),
        }
    }
}

fn digest(project: &Project, config: &WebhookConfig) -> String {
    hex::encode(Sha256::digest(format!("{}\n{}", project.name(), config.url)))
}

/// A line for each webhook whose last delivery failed. An address is a secret, so each is named by its place.
pub async fn problems(app: &App, project: &Project) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (number, config) in (1..).zip(&project.config.webhooks) {
        let problem = app.store.read().await?.webhook_problem(&digest(project, config)).await?;
        lines.extend(problem.map(|problem| format!("webhook {number} of the configuration {problem}")));
    }
    Ok(lines)
}

pub struct Webhook {
    app: App,
    project: Arc<Project>,
    config: WebhookConfig,
    digest: String,
    http: reqwest::Client,
}

impl Webhook {
    /// Before anything can happen, so that no event is missed.
    pub async fn register(app: &App, project: &Arc<Project>, config: &WebhookConfig) -> anyhow::Result<Self> {
        let digest = digest(project, config);
        let mut http = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if config.url.starts_with("http://") {
            http = http.tls_certs_only([]);
        }
        let mut db = app.store.write().await?;
        db.add_webhook(&digest).await?;
        db.commit().await?;
        Ok(Self { app: app.clone(), project: project.clone(), config: config.clone(), digest, http: http.build()? })
    }

    /// Runs until the server stops.
    pub async fn deliver(self) {
        let mut events = self.app.store.signals().any_event.subscribe();
        while !self.app.stopping.is_cancelled() {
            if !self.deliver_next().await.unwrap_or(false) {
                self.app.stopping.run_until_cancelled(tokio::time::timeout(RECHECK, events.changed())).await;
            }
        }
    }

    /// False if there is nothing to do for now.
    async fn deliver_next(&self) -> Result<bool> {
        let (store, page) = (&self.app.store, MAX_PAGE_SIZE as usize);
        let Some((delivered, failures)) = store.read().await?.idle_webhook(&self.digest, now()).await? else {
            return Ok(false);
        };
        let events = store.read().await?.events_after(delivered, Some(self.project.name()), page).await?;
        let wanted: Vec<&Event> = events.iter().filter(|event| self.config.events.contains(&event.kind)).collect();
        // Unwanted events are passed over a page at a time, to spare a write for each.
        let Some(next) = wanted.first().copied().or(events.get(page - 1)) else { return Ok(false) };
        let mut db = store.write().await?;
        if !db.take_webhook(&self.digest, delivered, now(), now() + TURN_MS).await? {
            return Ok(false);
        }
        db.commit().await?;
        let (done, failure) = if wanted.is_empty() { (next.id, None) } else { self.offer(&wanted, failures).await };
        let is_done = done >= next.id;
        let problem = failure.as_ref().map(|failure| {
            let outlook = if is_done { "it was passed over" } else { "it will be sent again" };
            format!("did not take event {}: {failure}; {outlook}", next.id)
        });
        problem.iter().for_each(|problem| tracing::warn!("a webhook of {} {problem}", self.project.name()));
        let (mut db, problem) = (store.write().await?, problem.unwrap_or_default());
        match failure.filter(|_| !is_done) {
            Some(failure) => {
                db.leave_webhook(&self.digest, delivered, (failures + 1, &problem), now() + failure.delay_ms(failures))
                    .await?;
            }
            None => db.leave_webhook(&self.digest, done, (0, &problem), 0).await?,
        }
        db.commit().await?;
        Ok(true)
    }

    /// Sends the first of `events`. Gives the last event that needs no more sending, or 0, and how the first failed.
    async fn offer(&self, events: &[&Event], failures: i64) -> (i64, Option<Failure>) {
        let first = events[0];
        let Err(failure) = self.send(first).await else { return (first.id, None) };
        if failure.is_final() || now() - first.at > GIVE_UP_MS {
            return (first.id, Some(failure));
        }
        // With each failure it goes one event further, so those between have been refused too.
        let later = failure.later_event(failures).and_then(|place| events[1..].get(place).or(events[1..].last()));
        match later {
            Some(later) if self.send(later).await.is_ok() => (later.id, Some(failure)),
            _ => (0, Some(failure)),
        }
    }

    async fn send(&self, event: &Event) -> std::result::Result<(), Failure> {
        let answer = self.post(event).await.map_err(Failure::Other)?;
        if answer.status().is_success() {
            return Ok(());
        }
        let wait = answer.headers().get(header::RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
        let retry_after_ms = wait.map_or(0, |wait| wait.as_millis().min(GIVE_UP_MS as u128) as Millis);
        Err(Failure::Answer { status: answer.status(), retry_after_ms })
    }

    async fn post(&self, event: &Event) -> anyhow::Result<reqwest::Response> {
        let body = serde_json::to_vec(&Event { text: for_chat(&event.text), ..event.clone() })?;
        let mut request = self.http.post(&self.config.url).header("content-type", "application/json");
        request = request.header("portbot-event", event.kind.as_str()).header("portbot-delivery", event.id);
        if let Some(file) = &self.config.secret_file {
            request = request.header("portbot-signature", Secret::read(file).await?.sign(&body));
        }
        // A chat room's address is its secret, so it stays out of the log.
        request.body(body).send().await.map_err(reqwest::Error::without_url).context("no answer")
    }
}

/// The header holds seconds or a date.
fn retry_after(text: &str) -> Option<Duration> {
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.trim().parse().map(Duration::from_secs).ok().or_else(date)
}

/// Chat rooms read `<…>` as a link or a mention, and `@all` as a mention.
fn for_chat(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@\u{200b}")
}
