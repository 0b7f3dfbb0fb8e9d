//! Webhooks whose receivers fail.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use portbot_model::api::*;
use portbot_testkit::eventually;

use crate::harness::*;

/// Starts a server that opens three tasks. Also returns the tasks whose events the receiver has accepted.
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

async fn warnings(harness: &Harness) -> Vec<String> {
    harness.step().await;
    harness.client.project(PROJECT).await.unwrap().warnings
}

/// Lets the server retry until the receiver has accepted the events of exactly these tasks, in this order.
async fn retry_until(harness: &Harness, taken: &Mutex<Vec<i64>>, tasks: &[i64]) {
    eventually("the events arrive", async || {
        harness.advance(MINUTE).await;
        (*taken.lock().unwrap() == tasks).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_refused_event_does_not_hold_up_the_later_ones() {
    for refusal in [StatusCode::BAD_REQUEST, StatusCode::FORBIDDEN] {
        let answer = move |task| if task == 1 { refusal } else { StatusCode::OK }.into_response();
        let (harness, taken) = with_receiver(answer).await;
        retry_until(&harness, &taken, &[2, 3]).await;
    }
}

#[tokio::test]
async fn no_event_is_passed_over_unsent_however_long_the_first_was_refused() {
    let answer = |task| if task == 3 { StatusCode::FORBIDDEN } else { StatusCode::OK }.into_response();
    let (harness, taken) = with_receiver(answer).await;
    for _ in 0..6 {
        harness.advance(10 * MINUTE).await;
    }
    for name in ["a", "b", "c"] {
        harness.setup.upstream.append(&format!("Add {name}"), CODEGEN, &format!("int {name} = 1;"));
    }
    harness.sync().await;
    harness.advance(10 * MINUTE).await;
    assert_eq!(*taken.lock().unwrap(), [1, 2, 4, 5, 6]);
}

#[tokio::test]
async fn a_receiver_that_refuses_everything_shows_as_a_warning_and_misses_nothing() {
    let refusals_left = Arc::new(Mutex::new(0..4));
    let answer =
        move |_| refusals_left.lock().unwrap().next().map_or(StatusCode::OK, |_| StatusCode::NOT_FOUND).into_response();
    let (harness, taken) = with_receiver(answer).await;
    let warning = warnings(&harness).await.remove(0);
    assert!(warning.contains("webhook 1") && warning.contains("404") && !warning.contains("secret"), "{warning}");
    retry_until(&harness, &taken, &[1, 2, 3]).await;
    assert_eq!(warnings(&harness).await, [""; 0]);
}

#[tokio::test]
async fn the_next_try_waits_for_as_long_as_the_receiver_asks() {
    for wait in ["3600".to_owned(), httpdate::fmt_http_date(std::time::SystemTime::now() + 60 * MINUTE)] {
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        let answer = move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait.clone())]).into_response()
        };
        let (harness, _) = with_receiver(answer).await;
        harness.step().await;
        harness.advance(50 * MINUTE).await;
        assert_eq!(requests.load(Ordering::Relaxed), 1);
        harness.advance(11 * MINUTE).await;
        assert!(requests.load(Ordering::Relaxed) > 1);
    }
}
