//! A client that gives verdicts all through a run, and repeats each under its key until it is acknowledged.

use std::time::Duration;

use portbot_model::api::{Action, GiveVerdict};
use portbot_testkit::eventually;
use reqwest::StatusCode;

use super::fleet::Fleet;
use super::progress::{Progress, http};
use super::rng::Rng;
use super::upstream::{FIRST_TASKS, PROJECT};

/// Shorter than a cut, so that a repeat can race with the request that was held up.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Given {
    /// The text of each, in order.
    pub acknowledged: Vec<String>,
    pub requests: usize,
}

/// Runs until the faults end.
pub async fn give(fleet: &Fleet, progress: &Progress, mut rng: Rng) -> Given {
    let http = http();
    let token = &fleet.triage_token;
    let mut given = Given::default();
    let url = format!("http://{}/api/v1/projects/{PROJECT}/verdicts", fleet.client_link.address);
    while !progress.have_faults_ended() {
        let text = format!("note {}", given.acknowledged.len());
        let task = 1 + rng.below(FIRST_TASKS as usize) as i64;
        let verdict = GiveVerdict { tasks: vec![task], action: Action::Note, text: text.clone(), commit: None };
        eventually("a verdict is acknowledged", async || {
            given.requests += 1;
            let request = http.post(&url).bearer_auth(token).header("Idempotency-Key", &text).timeout(REQUEST_TIMEOUT);
            let response = request.json(&verdict).send().await.ok()?;
            let status = response.status();
            let body = response.text().await.ok()?;
            assert!(!status.is_client_error() || status == StatusCode::TOO_MANY_REQUESTS, "`{text}` got {body}");
            status.is_success().then_some(())
        })
        .await;
        given.acknowledged.push(text);
        tokio::time::sleep(rng.millis(0..200)).await;
    }
    given
}
