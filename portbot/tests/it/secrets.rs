//! A build step finds neither the worker's token nor the server's data folder, even in a folder that it may read.

use portbot_testkit::{Repository, eventually_blocking};

use crate::user::{Running, User};

/// The log lines of a build that looks for secrets. `start_worker` is given a worker's token.
fn found(sandbox: bool, serve: &[&str], start_worker: impl Fn(&User, &str) -> Option<Running>) -> Vec<String> {
    let user = User::new();
    Repository::init(&user.path("upstream")).commit("Begin", &[("frames.c", "int size;\n")]);
    let home = user.path("");
    let config = format!(
        r#"project = {{ name = "jit", repo = "upstream" }}
        sandbox = {{ enabled = {sandbox}, read = [{home:?}] }}
        targets.host = {{ emulator = "none", check = "true" }}
        build.run = '''
        look() {{ if grep -aqrs "$2" "$3"; then echo "found $1"; fi; }}
        token='pbt_[0-9A-Za-z]\{{16\}}'
        look 'the configuration' jit {home:?}/portbot.toml
        look 'the database' 'SQLite format' {home:?}/data/portbot.db
        look 'the admin token' "$token" {home:?}/data/token
        look 'a token in its checkout' "$token" "$(git rev-parse --absolute-git-dir)"
        look 'a token in its environment' "$token" /proc/self/environ
        look 'a token in the worker' "$token" /proc/"$(cut -d ' ' -f 4 /proc/$PPID/stat)"/environ
        look 'the token file' "$token" {home:?}/worker-token
        '''"#
    );
    user.write("portbot.toml", config);
    let _server = user.serve(&[&["serve", "--listen", "127.0.0.1:0", "--data", "data"], serve].concat());
    let _worker = start_worker(&user, user.run(&["token", "create", "builder", "--role", "worker"]).trim());
    user.await_history();
    let job = eventually_blocking("the job is done", || user.json(&["job", "list", "--state", "done"]).pop());
    assert_eq!(job["run"]["status"], "pass");
    let log = user.run(&["job", "log", &job["id"].to_string()]);
    log.lines().filter_map(|line| line.strip_prefix("found ")).map(str::to_owned).collect()
}

#[test]
fn a_token_in_the_workers_environment_is_out_of_a_steps_reach() {
    let start = |user: &User, token: &str| Some(Running::start(user.command(&["worker"]).env("PORTBOT_TOKEN", token)));
    assert_eq!(found(true, &[], start), ["the configuration"]);
    // Shows that the step would find them.
    assert_eq!(
        found(false, &[], start),
        ["the configuration", "the database", "the admin token", "a token in the worker"]
    );
}

#[test]
fn a_token_file_is_out_of_a_steps_reach() {
    let start = |user: &User, token: &str| {
        user.write("worker-token", token);
        Some(user.start(&["worker", "--token-file", "worker-token"]))
    };
    assert_eq!(found(true, &[], start), ["the configuration"]);
    assert_eq!(found(false, &[], start), ["the configuration", "the database", "the admin token", "the token file"]);
}

#[test]
fn the_data_folder_is_out_of_reach_of_the_servers_own_workers() {
    assert_eq!(found(true, &["--workers", "1"], |_, _| None), ["the configuration"]);
}
