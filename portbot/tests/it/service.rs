//! `serve`, `worker` and `run`, with the everyday verbs, as separate processes.

use portbot_testkit::{Repository, eventually_blocking};
use rustix::process::Signal;
use serde_json::Value;

use crate::user::{Running, User, json_lines, printed};

const PROJECT: &str = "[project]\nname = \"jit\"\nrepo = \"upstream\"\nstart = \"r1\"\n";
const PORTS: &str = "[ports.ia32]\nfiles = [\"ia32/**\"]\n[ports.x87]\nfiles = [\"x87/**\"]\nfollows = [\"ia32\"]\n";
const HOST: &str = "[targets.host]\nemulator = \"none\"\n";

/// r2 is owed to x87.
fn upstream(user: &User, title: &str) -> Repository {
    let upstream = Repository::init(&user.path("upstream"));
    upstream.commit("Begin", &[("ia32/frames.c", "int size;\n"), ("x87/frames.c", "int size;\n")]);
    upstream.append(title, "ia32/frames.c", "int marker = 1;");
    upstream
}

fn serve_ports(user: &User, title: &str) -> (Repository, Running) {
    let upstream = upstream(user, title);
    user.write("portbot.toml", format!("{PROJECT}{PORTS}"));
    let server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    user.await_history();
    (upstream, server)
}

#[test]
fn killing_the_worker_and_then_the_server_loses_nothing_and_counts_nothing_twice() {
    let user = User::new();
    upstream(&user, "Mark frames");
    let gate = user.path("gate");
    let ended = user.path("ended");
    let suite = format!(
        "echo 1..2; echo ok 1 before; until [ -e {gate:?} ]; do sleep 0.1; done; echo ok 2 after; touch {ended:?}"
    );
    user.write(
        "portbot.toml",
        format!("{PROJECT}{PORTS}{HOST}[[tests]]\nname = \"unit\"\nsandbox = false\nrun = '{suite}'\n"),
    );
    let serve = |address: &str, ttl: &str| user.serve(&["serve", "--listen", address, "--lease-ttl", ttl]);
    let server = serve("127.0.0.1:0", "8s");
    let midway = |attempts: usize| {
        eventually_blocking("a test is under way", || {
            let job = user.json(&["job", "list", "--commit", "r2"]).pop()?["id"].to_string();
            let is_attempt = user.json(&["job", "show", &job])[0]["attempts"].as_array()?.len() == attempts;
            (is_attempt && user.run(&["job", "log", &job]).contains("\nok 1 before")).then_some(job)
        })
    };
    user.await_history();

    let worker = user.start(&["worker", "--slots", "1"]);
    let job = midway(1);
    assert_eq!(worker.end(Signal::KILL), None);
    eventually_blocking("its step is gone", || {
        user.processes().iter().all(|line| !line.contains("until [")).then_some(())
    });
    eventually_blocking("its job is queued again", || {
        (user.json(&["job", "show", &job])[0]["state"] == "queued").then_some(())
    });
    let worker = user.start(&["worker", "--slots", "2"]);
    midway(2);
    user.run(&["task", "claim", "r2"]);
    let address = server.url.replace("http://", "");
    assert_eq!(server.end(Signal::KILL), None);
    user.write("gate", "");
    eventually_blocking("the tests end while the server is away", || ended.exists().then_some(()));
    let _server = serve(&address, "10m");

    let jobs = eventually_blocking("both jobs are done", || {
        let jobs = json_lines(&String::from_utf8(user.command(&["job", "list", "--json"]).output().ok()?.stdout).ok()?);
        (!jobs.is_empty() && jobs.iter().all(|job| job["state"] == "done")).then_some(jobs)
    });
    let counts: Vec<String> = jobs.iter().map(|job| job["run"]["counts"].to_string()).collect();
    assert_eq!(counts, [r#"{"pass":2}"#; 2]);
    let attempts = user.json(&["job", "show", &job]).remove(0)["attempts"].take();
    assert_eq!(
        Vec::from_iter(attempts.as_array().unwrap().iter().map(|attempt| &attempt["ending"])),
        ["expired", "finished"]
    );
    let log = user.run(&["job", "log", &job]);
    assert_eq!((log.matches("\nok 1 before").count(), log.matches("\nok 2 after").count()), (1, 1), "{log}");
    user.await_history();
    assert_eq!(user.json(&["task", "list"])[0]["state"], "claimed");
    assert_eq!(worker.end(Signal::TERM), Some(0));
}

#[test]
fn run_prints_each_commit_and_target_and_exits_by_them() {
    let user = User::new();
    let upstream = upstream(&user, "Mark frames");
    let bad = upstream.commit("Break a test", &[("broken", "")]);
    let suite = "[[tests]]\nname = \"unit\"\nrun = 'echo 1..1; [ -e broken ] && echo not ok 1 add || echo ok 1 add'\n";
    user.write("portbot.toml", format!("{PROJECT}{HOST}[targets.odd]\ncc = \"no-such-gcc\"\n{suite}"));

    let lines = json_lines(&printed(&user.command(&["run", "--range", "r1..main", "--json"]).output().unwrap(), 1));
    let summary = |line: &Value| {
        format!("r{} {} {}", line["position"], line["target"].as_str().unwrap(), line["status"].as_str().unwrap())
    };
    assert_eq!(
        Vec::from_iter(lines.iter().map(summary)),
        ["r2 host pass", "r2 odd infra", "r3 host fail", "r3 odd infra"]
    );
    assert_eq!((&lines[2]["commit"], &lines[2]["tests"][0]["test"]), (&bad.to_string().into(), &"unit/add".into()));
    assert!(user.run(&["run", "--range", "r2", "--target", "host"]).ends_with("pass\n"));
    assert!(user.stderr_of(&["run", "--range", "r3..r1"], 2).contains("write the older one first"));
    assert!(user.stderr_of(&["run", "--target", "hots"], 2).contains("did you mean `host`?"));
}

#[test]
fn run_shows_what_a_suite_printed_when_that_is_no_report() {
    let user = User::new();
    upstream(&user, "Mark frames");
    user.write("portbot.toml", format!("{PROJECT}{HOST}[[tests]]\nname = 'unit'\nrun = 'seq 30; echo All is well'\n"));
    let shown = printed(&user.command(&["run"]).output().unwrap(), 1);
    assert!(shown.contains("give the suite `patterns`") && shown.ends_with("| 30\n    | All is well\n"), "{shown}");
    assert!(!shown.contains("| 21\n"), "{shown}");
}

#[test]
fn a_mistake_in_the_configuration_is_pointed_at() {
    let user = User::new();
    user.write("portbot.toml", format!("{PROJECT}brnach = \"main\"\n"));
    let message = user.stderr_of(&["serve"], 2);
    assert!(message.contains("portbot.toml:5:1") && message.contains("did you mean `branch`?"), "{message}");
}

#[test]
fn one_machine_needs_no_login_to_work_a_task() {
    let user = User::new();
    let (upstream, server) = serve_ports(&user, "Mark \x1b[2Jframes");
    let filed = [upstream.head().short(), "r2".into()]
        .map(|commit| user.json(&["task", "file", &commit, "--port", "x87"]).remove(0));
    assert_eq!((&filed[0]["id"], user.json(&["task", "list"]).len()), (&filed[1]["id"], 1));
    for args in
        [&["status"][..], &["console"], &["task", "list"], &["next", "--port", "x87", "--claim"], &["search", "frames"]]
    {
        let shown = user.run(args);
        assert!(shown.contains("frames") && !shown.contains('\x1b'), "{shown:?}");
    }
    assert!(user.stderr_of(&["next", "--port", "x87"], 1).contains("no task to take on"));
    assert!(user.stderr_of(&["next", "--port", "x86"], 2).contains("did you mean `x87`?"));
    let series = ["draft", "--all", "--tasks", "--json"];
    assert_eq!(user.run(&series).lines().count(), 1);
    assert_eq!(user.json(&["task", "close", "r2", "--reason", "SSE only"])[0]["state"], "waived");

    assert_eq!(user.run(&series), "");

    let export = user.run(&["task", "export"]);
    user.write("saved.jsonl", format!("\u{feff}{}", export.replace('\n', "\r\n\r\n")));
    assert_eq!(user.json(&["task", "import", "saved.jsonl"])[0]["known"], 3);
    user.write("cut.jsonl", &export[..export.len() - 5]);
    assert!(user.stderr_of(&["task", "import", "cut.jsonl"], 2).contains("line 3"));
    assert_eq!(server.end(Signal::TERM), Some(0));
    assert!(user.stderr_of(&["status"], 3).contains("is `portbot serve` running"));
}

#[test]
fn another_user_logs_in_with_a_token_and_signs_verdicts_with_its_name() {
    let admin = User::new();
    let porter = User::new();
    let (_upstream, server) = serve_ports(&admin, "Mark frames");
    assert!(porter.stderr_of(&["task", "claim", "1", "--server", &server.url], 2).contains("portbot login"));
    porter.write("token", admin.run(&["token", "create", "x87-maintainer", "--role", "triage"]));
    let token = std::fs::File::open(porter.path("token")).unwrap();
    printed(&porter.command(&["login", &server.url]).stdin(token).output().unwrap(), 0);
    assert_eq!(porter.json(&["task", "claim", "1"])[0]["assignee"], "x87-maintainer");
    admin.run(&["token", "revoke", "x87-maintainer"]);
    assert!(porter.stderr_of(&["task", "release", "1"], 2).contains("revoked"));
}

#[test]
fn the_bot_in_the_docs_waives_what_it_says() {
    let user = User::new();
    let (upstream, server) = serve_ports(&user, "Mark frames");
    let docs = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/api.md")).unwrap();
    let bot = docs.split_once("## A bot").unwrap().1.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    assert!(bot.lines().count() < 30);
    user.write("bot.sh", bot);
    upstream.append("[sse] Tune the shuffles", "ia32/frames.c", "int shuffle = 4;");
    user.run(&["sync"]);
    let token = user.run(&["token", "create", "sse-bot", "--role", "triage"]);
    let mut run = user.program("sh");
    run.arg("bot.sh")
        .env("PORTBOT_SERVER", &server.url)
        .env("PORTBOT_TOKEN", token.trim())
        .env("PORTBOT_PROJECT", "jit");
    for _ in 0..2 {
        printed(&run.output().unwrap(), 0);
    }
    let tasks = user.json(&["task", "list", "--state", "all"]);
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| &task["state"])), ["open", "waived"]);
    assert_eq!(user.json(&["task", "export"]).len(), 1);
}

#[test]
fn plain_http_works_on_a_machine_with_no_root_certificates() {
    let user = User::new();
    let (_upstream, _server) = serve_ports(&user, "Mark frames");
    std::fs::create_dir(user.path("none")).unwrap();
    let mut health = user.command(&["health"]);
    health.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", user.path("none"));
    assert_eq!(printed(&health.output().unwrap(), 0), "ready\n");
}
