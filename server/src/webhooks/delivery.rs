//! Sends events to the configured addresses: in order, at least once, and by one server at a time.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::api::{Event, MAX_PAGE_SIZE};
use portbot_model::config::WebhookConfig;
use portbot_model::{DAY_MS, Millis};
use portbot_store::Store;
use reqwest::header;
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::failure::Failure;
use crate::base::{Clock, Result, Secret, Step};
use crate::projects::Project;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A server that dies while it sends holds the others up for this long.
const LOCK_MS: Millis = 30_000;
/// An event that cannot be delivered holds the later ones back until it is this old.
const GIVE_UP_MS: Millis = DAY_MS;
const RECHECK: Duration = Duration::from_secs(1);

fn digest(project: &Project, config: &WebhookConfig) -> String {
    hex::encode(Sha256::digest(format!("{}\n{}", project.name(), config.url)))
}

/// A line for each webhook whose last delivery failed. An address is a secret, so each is named by its number.
pub async fn problems(store: &Store, project: &Project) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (number, config) in (1..).zip(&project.config.webhooks) {
        let problem = store.read().await?.webhook_problem(&digest(project, config)).await?;
        lines.extend(problem.map(|problem| format!("webhook {number} of the configuration {problem}")));
    }
    Ok(lines)
}

pub struct Webhook {
    store: Store,
    clock: Clock,
    project: Arc<Project>,
    config: WebhookConfig,
    digest: String,
    http: reqwest::Client,
}

impl Webhook {
    /// Call it before the project's loops start, so that no event is missed.
    pub async fn register(
        store: &Store,
        clock: &Clock,
        project: &Arc<Project>,
        config: &WebhookConfig,
    ) -> anyhow::Result<Self> {
        let digest = digest(project, config);
        let mut http = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if config.url.starts_with("http://") {
            http = http.tls_certs_only([]);
        }
        let mut db = store.write().await?;
        db.add_webhook(&digest).await?;
        db.commit().await?;
        Ok(Self {
            store: store.clone(),
            clock: clock.clone(),
            project: project.clone(),
            config: config.clone(),
            digest,
            http: http.build()?,
        })
    }

    /// False if there is nothing to do for now.
    async fn deliver_next(&self) -> Result<bool> {
        let store = &self.store;
        let page = MAX_PAGE_SIZE as usize;
        let Some((delivered, failures)) = store.read().await?.idle_webhook(&self.digest, self.clock.now()).await?
        else {
            return Ok(false);
        };
        let events = store.read().await?.events_of_branches_after(delivered, self.project.name(), page).await?;
        let wanted: Vec<&Event> = events.iter().filter(|event| self.config.events.contains(&event.kind)).collect();
        // Unwanted events are passed over a page at a time, to spare a write for each.
        let Some(next) = wanted.first().copied().or(events.get(page - 1)) else { return Ok(false) };
        let mut db = store.write().await?;
        if !db.claim_webhook(&self.digest, delivered, self.clock.now(), self.clock.now() + LOCK_MS).await? {
            return Ok(false);
        }
        db.commit().await?;
        let (done, failure) = if wanted.is_empty() { (next.id, None) } else { self.offer(&wanted, failures).await };
        let is_done = done >= next.id;
        let problem = failure.as_ref().map(|failure| {
            let outlook = if is_done { "it was skipped" } else { "it will be sent again" };
            format!("did not take event {}: {failure}; {outlook}", next.id)
        });
        problem.iter().for_each(|problem| tracing::warn!("a webhook of {} {problem}", self.project.name()));
        let mut db = store.write().await?;
        let problem = problem.unwrap_or_default();
        match failure.filter(|_| !is_done) {
            Some(failure) => {
                db.release_webhook(
                    &self.digest,
                    delivered,
                    (failures + 1, &problem),
                    self.clock.now() + failure.delay_ms(failures),
                )
                .await?;
            }
            None => db.release_webhook(&self.digest, done, (0, &problem), 0).await?,
        }
        db.commit().await?;
        Ok(true)
    }

    /// Sends the first of `events`. If that keeps failing and a later one is taken, those refused are passed over.
    ///
    /// Returns the last event that needs no more sending, or 0, and how the first failed.
    async fn offer(&self, events: &[&Event], failures: i64) -> (i64, Option<Failure>) {
        let first = events[0];
        let Err(failure) = self.send(first).await else { return (first.id, None) };
        if failure.is_final() || self.clock.now() - first.at > GIVE_UP_MS {
            return (first.id, Some(failure));
        }
        for (index, later) in events.iter().enumerate().skip(1).take(failure.later_events_to_try(failures)) {
            match self.send(later).await {
                Ok(()) => return (later.id, self.send_once_more(&events[..index]).await),
                Err(other) if other.later_events_to_try(failures) == 0 && !other.is_final() => break,
                Err(_) => {}
            }
        }
        (0, Some(failure))
    }

    /// The receiver may have recovered just after it refused these. Returns how the first of them failed.
    async fn send_once_more(&self, refused: &[&Event]) -> Option<Failure> {
        let first_failure = self.send(refused[0]).await.err();
        for event in &refused[1..] {
            if let Err(failure) = self.send(event).await {
                tracing::warn!("a webhook of {} did not take event {}: {failure}", self.project.name(), event.id);
            }
        }
        first_failure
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
        let event = self.project.present(event.clone());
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

impl Step for Webhook {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async {
            while self.deliver_next().await? {}
            Ok(Some(self.clock.after(RECHECK)))
        }
        .boxed()
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        Some(self.store.signals().any_event.subscribe())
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
