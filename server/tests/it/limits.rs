//! What is too large or comes too often is refused, with the limit.

use std::num::NonZeroU32;

use portbot_model::api::*;
use portbot_testkit::eventually;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::*;

#[tokio::test]
async fn a_body_over_its_limit_is_refused_before_it_is_sent() {
    let harness = Harness::start(TARGETS).await;
    let address = harness.server.url().trim_start_matches("http://");
    let token = harness.server.token();
    let mut connection = tokio::net::TcpStream::connect(address).await.unwrap();
    let request = format!(
        "POST /api/v1/leases/1/finish HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
        Content-Type: application/json\r\nContent-Length: 999999999999\r\n\r\n"
    );
    connection.write_all(request.as_bytes()).await.unwrap();
    assert!(BufReader::new(connection).lines().next_line().await.unwrap().unwrap().contains(" 413 "));
}

#[tokio::test]
async fn a_log_is_refused_past_either_limit_and_the_lease_goes_on() {
    let harness = Harness::start(TARGETS).await;
    let client = &harness.client;
    let lease = harness.lease(&["x87"]).await.id;
    let (status, message) = refusal(client.append_log(lease, 0, vec![0; 8 * MAX_LOG_CHUNK_BYTES].into()).await);
    assert!(status == 413 && message.contains("at most 4 MiB"), "{message}");
    let (status, message) = refusal(client.append_log(lease, MAX_LOG_BYTES, "x".into()).await);
    assert!(status == 413 && message.contains("at most 256 MiB"), "{message}");
    client.finish(lease, &report([])).await.unwrap();
}

#[tokio::test]
async fn a_run_with_too_many_results_is_refused() {
    let harness = Harness::start(TARGETS).await;
    let results = r#",{"suite":"","name":"","outcome":"pass"}"#.repeat(MAX_TESTS_PER_RUN + 1);
    let body =
        serde_json::to_string(&report([])).unwrap().replace(r#""tests":["#, &format!(r#""tests":[{}"#, &results[1..]));
    let request =
        http().post(format!("{}/api/v1/leases/{}/finish", harness.server.url(), harness.lease(&["x87"]).await.id));
    let request = request.bearer_auth(harness.server.token()).header("content-type", "application/json");
    let answer = request.body(body).send().await.unwrap();
    assert_eq!(answer.status(), 413);
    assert!(answer.text().await.unwrap().contains("at most 1000000 results"));
}

#[tokio::test]
async fn a_caller_over_the_rate_is_refused_while_others_and_workers_go_on() {
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.settings.access.rate_limit = NonZeroU32::new(1);
    setup.settings.access.public = true;
    setup.settings.access.forwarders = vec![[127, 0, 0, 1].into()];
    let harness = setup.start(TARGETS).await;
    let worker = harness.client_with("box", &[Role::Worker]).await;
    let http = http();
    let ask = async |path: &str, from: &str| {
        http.get(format!("{}{path}", harness.server.url())).header("x-forwarded-for", from).send().await.unwrap()
    };
    for path in ["/api/v1/projects", "/p/jit"] {
        let refused =
            eventually("it is refused", async || Some(ask(path, "192.0.2.1").await).filter(|it| it.status() == 429))
                .await;
        assert_eq!(refused.headers()["retry-after"], "1");
        assert!(refused.text().await.unwrap().contains("limit of 1 requests a second"));
    }
    assert_eq!(ask("/readyz", "192.0.2.1").await.status(), 200);
    assert_eq!(ask("/api/v1/projects", "192.0.2.1, 192.0.2.2").await.status(), 200);
    harness.client.projects().await.unwrap();
    for _ in 0..30 {
        worker.wanted_targets().await.unwrap();
    }
}
