//! `[push_hook]` and `[[webhooks]]`: being told of pushes, and telling others of events.

use serde::Deserialize;

use super::{Config, Mistake};
use crate::api::EventKind;

/// The `[push_hook]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PushHookConfig {
    /// Holds the secret that GitHub signs with, or that GitLab sends.
    pub secret_file: String,
}

/// A `[[webhooks]]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    pub url: String,
    /// Holds the secret to sign with. Without one, deliveries are unsigned.
    pub secret_file: Option<String>,
    #[serde(default = "news")]
    pub events: Vec<EventKind>,
}

fn news() -> Vec<EventKind> {
    vec![EventKind::TaskOpened, EventKind::TaskClosed, EventKind::DraftReady]
}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    for (index, hook) in config.webhooks.iter().enumerate() {
        let place = index.to_string();
        let key = ["webhooks", place.as_str(), "url"];
        if !hook.url.starts_with("https://") && !hook.url.starts_with("http://") {
            return Err(Mistake::new(key, "`url` is not a web address", "start it with https:// or http://"));
        }
        if config.webhooks[..index].iter().any(|earlier| earlier.url == hook.url) {
            return Err(Mistake::new(key, "two webhooks have this address", "list all of its events in one"));
        }
    }
    Ok(())
}
