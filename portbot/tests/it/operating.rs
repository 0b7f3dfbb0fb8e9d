//! A server and a worker as an operator runs them: secrets in files, JSON logs, health checks and SIGHUP.

use std::fs::{self, File};

use portbot_testkit::{Repository, eventually_blocking};
use rustix::process::Signal;

use crate::user::*;

const CONFIG: &str = "[project]\nname = 'jit'\nrepo = 'upstream'\n[targets.host]\ncc = 'cc'\ncheck = 'true'\n\
    [[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'test \"$(cat deep/er/count)\" = \"$(git log -1 --format=%s)\"'\n";

fn push(upstream: &Repository, count: usize) {
    upstream.commit(&count.to_string(), &[("deep/er/count", &count.to_string())]);
}

#[test]
fn a_fleet_with_secrets_in_files_reloads_on_sighup_and_logs_json() {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    push(&upstream, 1);
    user.write("portbot.toml", CONFIG);
    user.write("admin", "\u{feff}an-admin-secret-of-sufficient-length\r\n");
    user.write("worker", "a-workers-secret-of-sufficient-length\n");
    let mut serve = user.command(&["serve", "--listen", "127.0.0.1:0", "--log-format", "json"]);
    serve.args(["--admin-token-file", "admin", "--worker-token-file", "worker"]);
    let server = Running::serve_logging_to(&mut serve, File::create(user.path("log")).unwrap().into());
    let as_admin = |args: &[&'static str]| [args, &["--server", &server.url, "--token-file", "admin"]].concat();
    let worker_health = || user.command(&["health", "--worker", "--folder", "trees"]).output().unwrap().status.code();
    assert_eq!(worker_health(), Some(1));
    let _worker = user.start(&["worker", "--server", &server.url, "--token-file", "worker", "--folder", "trees"]);
    let passed = |count: usize| {
        let has_passed = |job: &&serde_json::Value| job["run"]["status"] == "pass";
        eventually_blocking("the jobs pass", || {
            (user.json(&as_admin(&["job", "list"])).iter().filter(has_passed).count() == count).then_some(())
        });
    };
    passed(1);
    assert_eq!((user.run(&as_admin(&["health"])).trim(), worker_health()), ("ready", Some(0)));

    user.write("portbot.toml", format!("{CONFIG}timeot = '1m'\n"));
    let message = user.stderr_of(&as_admin(&["reload"]), 2);
    assert!(message.contains("portbot.toml:11") && message.contains("old configuration stays"), "{message}");
    (2..=4).for_each(|count| push(&upstream, count));
    user.run(&as_admin(&["sync"]));
    passed(4);
    let metrics = user.program("curl").args(["-s", "--noproxy", "*", &format!("{}/metrics", server.url)]).output();
    let metrics = printed(&metrics.unwrap(), 0);
    assert!(metrics.contains(r#"git/info/refs",status="200"} 4"#), "one fetch for each commit: {metrics}");

    user.write("portbot.toml", format!("{CONFIG}[targets.second]\ncc = 'cc'\ncheck = 'true'\n"));
    server.signal(Signal::HUP);
    passed(5);
    let url = server.url.clone();
    assert_eq!(server.end(Signal::TERM), Some(0));
    printed(&user.command(&["health", "--server", &url]).output().unwrap(), 1);
    let log = json_lines(&fs::read_to_string(user.path("log")).unwrap());
    let refused = log.iter().find(|line| line["path"] == "/api/v1/reload").unwrap();
    assert!(refused["status"] == 400 && refused["span"]["request_id"].is_string(), "{refused}");
    assert!(log.iter().any(|line| line["message"] == "reloaded the configuration: changed jit"));
}
