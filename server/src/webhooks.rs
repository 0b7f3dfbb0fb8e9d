//! Sends events to the configured addresses: in order, at least once, and by one server at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use portbot_model::api::{Event, MAX_PAGE_SIZE};
use portbot_model::config::WebhookConfig;
use portbot_model::{DAY_MS, Millis};
use sha2::{Digest, Sha256};

use crate::project::Project;
use crate::signing::Secret;
use crate::{App, Result, now};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A server that dies while it sends holds the others up for this long.
const TURN_MS: Millis = 20_000;
const LONGEST_DELAY_MS: Millis = 600_000;
/// An event that cannot be delivered holds the later ones back until it is this old.
const GIVE_UP_MS: Millis = DAY_MS;
const RECHECK: Duration = Duration::from_secs(1);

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
        let digest = hex::encode(Sha256::digest(format!("{}\n{}", project.name(), config.url)));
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
        let wanted = events.iter().find(|event| self.config.events.contains(&event.kind));
        // Unwanted events are passed over a page at a time, to spare a write for each.
        let Some(last) = wanted.or(events.last().filter(|_| events.len() == page)) else { return Ok(false) };
        let mut db = store.write().await?;
        if !db.take_webhook(&self.digest, delivered, now(), now() + TURN_MS).await? {
            return Ok(false);
        }
        db.commit().await?;
        let sent = if let Some(event) = wanted { self.send(event).await } else { Ok(()) };
        let gives_up = now() - last.at > GIVE_UP_MS;
        if let Err(error) = &sent {
            let next = if gives_up { "giving up on it" } else { "it will be sent again" };
            tracing::warn!("a webhook of {} did not take event {}: {error:#}; {next}", self.project.name(), last.id);
        }
        let mut db = store.write().await?;
        if sent.is_ok() || gives_up {
            db.leave_webhook(&self.digest, last.id, 0, 0).await?;
        } else {
            let delay = (1000 << failures.min(20)).min(LONGEST_DELAY_MS);
            db.leave_webhook(&self.digest, delivered, failures + 1, now() + delay).await?;
        }
        db.commit().await?;
        Ok(true)
    }

    async fn send(&self, event: &Event) -> anyhow::Result<()> {
        let body = serde_json::to_vec(&Event { text: for_chat(&event.text), ..event.clone() })?;
        let mut request = self.http.post(&self.config.url).header("content-type", "application/json");
        request = request.header("portbot-event", event.kind.as_str()).header("portbot-delivery", event.id);
        if let Some(file) = &self.config.secret_file {
            request = request.header("portbot-signature", Secret::read(file).await?.sign(&body));
        }
        // A chat room's address is its secret, so it stays out of the log.
        let status =
            request.body(body).send().await.map_err(reqwest::Error::without_url).context("no answer")?.status();
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}

/// Chat rooms read `<…>` as a link or a mention, and `@all` as a mention.
fn for_chat(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@\u{200b}")
}
