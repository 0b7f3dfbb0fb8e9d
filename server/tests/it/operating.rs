//! Health, metrics, request ids, reloading and the operator's own tokens.

use std::sync::{Arc, Mutex};

use portbot_client::Client;
use portbot_model::Outcome;
use portbot_model::api::*;
use portbot_model::config::Config;
use portbot_server::Server;
use portbot_testkit::eventually;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::harness::*;

on_both_engines!(a_reload_takes_effect_and_costs_no_lease, the_operators_tokens_work_until_they_are_replaced);

async fn get(harness: &Harness, path: &str) -> reqwest::Response {
    http().get(format!("{}{path}", harness.server.url())).send().await.unwrap()
}

#[tokio::test]
async fn metrics_and_the_queue_depth_follow_the_work() {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.append("Mark frames", "src/ia32/codegen-ia32.c", "int marker = 1;");
    let harness = setup.start(&format!("{TARGETS}{PORTS}[drafts]\nenabled = false\n")).await;
    let passed = report([result("unit/a", Outcome::Pass), result("unit/b", Outcome::Pass)]);
    harness.client.finish(harness.lease(&["x87"]).await.id, &passed).await.unwrap();
    harness.lease(&["ia32"]).await;
    let metrics = get(&harness, "/metrics").await.text().await.unwrap();
    for line in [
        r#"portbot_jobs_queued{project="jit",target="x87"} 1"#,
        r#"portbot_jobs_running{project="jit",target="ia32"} 1"#,
        r#"portbot_runs_total{project="jit",target="x87",status="pass"} 1"#,
        r#"portbot_port_owed{project="jit",port="x87"} 1"#,
        r#"portbot_http_requests_total{method="POST",route="/api/v1/leases/{lease}/finish",status="204"} 1"#,
        "portbot_results_total 2",
        "portbot_database_up 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    let depth = async |target: &str| {
        harness.client.queue(&QueueFilter { project: None, branch: None, target: Some(target.into()) }).await
    };
    assert_eq!(depth("x87,ia32").await.unwrap(), QueueDepth { queued: 2, running: 1, unfinished: 3 });
    assert_eq!(depth("x87").await.unwrap(), QueueDepth { queued: 1, running: 0, unfinished: 1 });
    assert_eq!(refusal(depth("x88").await), (404, "there is no target `x88`; did you mean `x87`?".to_owned()));
}

#[tokio::test]
async fn an_answer_carries_the_proxys_request_id_unless_that_is_odd() {
    let harness = Harness::start(PORTS).await;
    let id = async |given: &str| {
        let answer = http().get(format!("{}/nowhere", harness.server.url())).header("x-request-id", given).send().await;
        answer.unwrap().headers()["x-request-id"].to_str().unwrap().to_owned()
    };
    assert_eq!(id("proxy-17").await, "proxy-17");
    assert_eq!(id("\" level=ERROR").await.len(), 16);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_server_whose_database_is_away_is_alive_but_not_ready() {
    let harness = Setup::new(Engine::Postgres).await.start(PORTS).await;
    harness.client.readiness().await.unwrap();
    let name = harness.setup.settings.database.as_ref().unwrap().rsplit('/').next().unwrap();
    let mut admin = PgConnection::connect(&std::env::var("PORTBOT_TEST_POSTGRES").unwrap()).await.unwrap();
    let mut run = async |text: String| _ = sqlx::raw_sql(AssertSqlSafe(text)).execute(&mut admin).await.unwrap();
    run(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    run(format!("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'")).await;
    assert_eq!(refusal(harness.client.readiness().await), (503, "the database does not answer".to_owned()));
    assert_eq!(get(&harness, "/healthz").await.status(), 200);
    assert!(get(&harness, "/metrics").await.text().await.unwrap().contains("portbot_database_up 0"));
    run(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    eventually("it is ready again", async || harness.client.readiness().await.ok()).await;
}

#[tokio::test]
async fn a_server_that_can_read_its_database_but_not_write_it_is_not_ready() {
    let harness = Setup::new(Engine::Postgres).await.start(PORTS).await;
    let name = harness.setup.settings.database.as_ref().unwrap().rsplit('/').next().unwrap();
    let mut admin = PgConnection::connect(&std::env::var("PORTBOT_TEST_POSTGRES").unwrap()).await.unwrap();
    let mut run = async |text: String| _ = sqlx::raw_sql(AssertSqlSafe(text)).execute(&mut admin).await.unwrap();
    run(format!("ALTER DATABASE {name} SET default_transaction_read_only = on")).await;
    run(format!("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'")).await;
    let says_so =
        async || (refusal(harness.client.readiness().await).1 == "the database cannot be written").then_some(());
    eventually("it says why it is not ready", says_so).await;
    eventually("it reads", async || harness.client.project(PROJECT).await.ok()).await;
}

#[tokio::test]
async fn a_reload_that_names_what_the_repository_lacks_is_refused() {
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.commit("Add a port", &[("old/x87/frames.c", "int size;\n")]);
    setup.upstream.git(["rm", "-r", "--quiet", "old"]);
    setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    let file = Arc::new(Mutex::new(setup.config(PORTS)));
    let read = file.clone();
    setup.settings.read_configs = Some(Arc::new(move || Ok(vec![read.lock().unwrap().clone()])));
    let harness = setup.start(PORTS).await;
    let setup = &harness.setup;
    let reload = async |config: Config| {
        *file.lock().unwrap() = config;
        harness.client.reload().await
    };
    let edited = |edit: fn(&mut Config)| {
        let mut config = setup.config(PORTS);
        edit(&mut config);
        config
    };
    for (config, cause) in [
        (edited(|config| config.project.branch = "mian".into()), "no branch or revision `mian`"),
        (edited(|config| config.project.repo += "x"), "upstreamx"),
        (edited(|config| config.project.repo.insert_str(0, "file:///nowhere")), "/nowhere"),
        (edited(|config| config.project.baseline = Some("r99".into())), "`baseline`"),
        (setup.config(&format!("{PORTS}branch = \"x78\"")), "no branch or revision `x78`"),
        (setup.config(&PORTS.replace("x87/", "x78/")), "`src/x78/**`, in `files` of [ports.x87]"),
        (setup.config(&format!("{PORTS}[[lists]]\nfiles = [\"*.staus\"]\nformat = \"v8-status\"")), "`*.staus`"),
    ] {
        let (_, message) = refusal(reload(config).await);
        assert!(message.contains("old configuration stays") && message.contains(cause), "{message}");
        assert_eq!(harness.tasks().await[0].state, TaskState::Open);
    }
    let with_a_former_folder = setup.config(&PORTS.replace("\"src/x87/**\"", "\"src/x87/**\", \"old/x87\""));
    assert_eq!(reload(with_a_former_folder).await.unwrap().to_string(), "changed jit");

    setup.upstream.git(["switch", "--quiet", "--create", "x87"]);
    setup.upstream.commit("List the port's failures", &[("x87.status", "[]\n")]);
    setup.upstream.git(["switch", "--quiet", "-"]);
    let list_on_a_fork =
        format!("{PORTS}branch = \"x87\"\n[[lists]]\nfiles = [\"x87.status\"]\nformat = \"v8-status\"");
    assert_eq!(reload(setup.config(&list_on_a_fork)).await.unwrap().to_string(), "changed jit");
}

async fn a_reload_takes_effect_and_costs_no_lease(engine: Engine) {
    let mut setup = Setup::new(engine).await;
    let base = setup.config(TARGETS);
    let wider = setup.config(&format!("{TARGETS}[targets.ppc64]\n"));
    let mut other = base.clone();
    other.project.name = "other".to_owned();
    let files: Arc<Mutex<Vec<Config>>> = Arc::default();
    let read = files.clone();
    setup.settings.read_configs = Some(Arc::new(move || Ok(read.lock().unwrap().clone())));
    let harness = setup.start(TARGETS).await;
    let reload = async |configs: &[&Config]| {
        *files.lock().unwrap() = configs.iter().copied().cloned().collect();
        harness.client.reload().await.map(|reloaded| reloaded.to_string())
    };
    let held = harness.lease(&["x87"]).await;

    assert_eq!(reload(&[&base]).await.unwrap(), "nothing changed");
    let (status, message) = refusal(reload(&[&wider, &other, &other]).await);
    assert!(status == 400 && message.contains("old configuration stays") && message.contains("`other`"), "{message}");
    assert_eq!(harness.client.wanted_targets().await.unwrap().len(), 2);
    assert!(get(&harness, "/metrics").await.text().await.unwrap().contains("portbot_reload_failed 1"));

    assert_eq!(reload(&[&wider, &other]).await.unwrap(), "added other; changed jit");
    assert!(harness.client.project(PROJECT).await.unwrap().tip.is_some(), "the ledger was thrown away");
    assert_eq!(harness.lease(&["ppc64"]).await.commit, held.commit);
    harness.client.finish(held.id, &report([])).await.unwrap();
    assert_eq!(reload(&[&wider]).await.unwrap(), "removed other");
    assert_eq!(refusal(harness.client.project("other").await).0, 404);
}

async fn the_operators_tokens_work_until_they_are_replaced(engine: Engine) {
    let mut setup = Setup::new(engine).await;
    let [admin, old, new] = ["a", "b", "c"].map(|letter| letter.repeat(32));
    setup.settings.access.admin_token = Some(admin);
    setup.settings.access.worker_token = Some(old.clone());
    let mut setup = setup.start(PORTS).await.stop().await;
    setup.settings.access.worker_token = Some(new.clone());
    let harness = setup.start(PORTS).await;
    let who = async |secret: &str| Client::new(harness.server.url(), Some(secret.to_owned())).unwrap().whoami().await;
    assert_eq!(who(&new).await.unwrap().name, "fleet-worker");
    assert_eq!(refusal(who(&old).await).0, 401);
    assert_eq!(harness.client.tokens().await.unwrap().len(), 3);
    assert!(!harness.server.data_folder().join("token").exists());

    let mut setup = harness.stop().await;
    for (secret, complaint) in [(old, "revoked or replaced"), ("short".to_owned(), "32 or more")] {
        setup.settings.access.worker_token = Some(secret);
        let error = Server::start(setup.settings.clone(), Vec::new()).await.err().unwrap().to_string();
        assert!(error.contains("--worker-token-file") && error.contains(complaint), "{error}");
    }
}
