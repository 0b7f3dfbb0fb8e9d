//! Webhooks whose receivers are in trouble.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use portbot_model::api::*;
use portbot_testkit::eventually;

use crate::harness::*;

/// A server that opens three tasks, and the tasks whose events its receiver has taken.
async fn with_receiver(
    answer: impl Fn(i64) -> Response + Clone + Send + Sync + 'static,
) -> (Harness, Arc<Mutex<Vec<i64>>>) {
    let taken: Arc<Mutex<Vec<i64>>> = Arc::default();
    let shared = taken.clone();
    let receive = async move |axum::Json(event): axum::Json<Event>| {
        let response = answer(event.task.unwrap());
        shared.lock().unwrap().extend(event.task.filter(|_| response.status().is_success()));
        response
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = format!("{PORTS}[[webhooks]]\nurl = \"http://{}/secret\"\n", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    let setup = Setup::new(Engine::Sqlite).await;
    for name in ["marker", "calls", "depth"] {
        setup.upstream.append(&format!("Add {name}"), CODEGEN, &format!("int {name} = 1;"));
    }
    (setup.start(&config).await, taken)
}

async fn warning(harness: &Harness) -> String {
    eventually("it warns", async || harness.client.project(PROJECT).await.unwrap().warnings.pop()).await
}

#[tokio::test]
async fn a_refused_event_does_not_hold_up_the_later_ones() {
    for refusal in [StatusCode::BAD_REQUEST, StatusCode::FORBIDDEN] {
        let answer = move |task| if task == 1 { refusal } else { StatusCode::OK }.into_response();
        let (_harness, taken) = with_receiver(answer).await;
        eventually("the others arrive", async || (*taken.lock().unwrap() == [2, 3]).then_some(())).await;
    }
}

#[tokio::test]
async fn no_event_is_passed_over_unsent_however_long_the_first_was_refused() {
    let answer = |task| if task == 3 { StatusCode::FORBIDDEN } else { StatusCode::OK }.into_response();
    let (harness, taken) = with_receiver(answer).await;
    let retry = async || {
        harness.setup.settings.clock.advance(std::time::Duration::from_secs(600));
        harness.server.step_until_idle().await.unwrap();
    };
    for _ in 0..6 {
        retry().await;
    }
    for name in ["a", "b", "c"] {
        harness.setup.upstream.append(&format!("Add {name}"), CODEGEN, &format!("int {name} = 1;"));
    }
    harness.server.sync(PROJECT).await.unwrap();
    retry().await;
    assert_eq!(*taken.lock().unwrap(), [1, 2, 4, 5, 6]);
}

#[tokio::test]
async fn a_receiver_that_refuses_everything_shows_as_a_warning_and_misses_nothing() {
    let refusals_left = Arc::new(Mutex::new(0..4));
    let answer =
        move |_| refusals_left.lock().unwrap().next().map_or(StatusCode::OK, |_| StatusCode::NOT_FOUND).into_response();
    let (harness, taken) = with_receiver(answer).await;
    let warning = warning(&harness).await;
    assert!(warning.contains("webhook 1") && warning.contains("404") && !warning.contains("secret"), "{warning}");
    eventually("all arrive in order", async || (*taken.lock().unwrap() == [1, 2, 3]).then_some(())).await;
    assert_eq!(harness.client.project(PROJECT).await.unwrap().warnings, [""; 0]);
}

#[tokio::test]
async fn the_next_try_waits_for_as_long_as_the_receiver_asks() {
    let hour = std::time::Duration::from_secs(3600);
    for wait in ["3600".to_owned(), httpdate::fmt_http_date(std::time::SystemTime::now() + hour)] {
        let answer = move |_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait.clone())]).into_response();
        let (harness, _) = with_receiver(answer).await;
        warning(&harness).await;
        let pause = sqlx::query_scalar("SELECT busy_until - (SELECT MIN(at) FROM events) FROM webhooks");
        let pause: i64 = pause.fetch_one(&mut harness.connect_to_sqlite().await).await.unwrap();
        assert!(pause > 3_000_000, "{pause}");
    }
}
