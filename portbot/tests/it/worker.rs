//! How `worker` ends, and what `doctor` says.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use portbot_testkit::{Repository, eventually_blocking};
use rustix::process::Signal;

use crate::user::{Running, User, json_lines, printed};

const PROJECT: &str = "[project]\nname = 'jit'\nrepo = 'upstream'\nstart = 'r1'\n";
/// For a step outside the sandbox: the parent of its supervisor.
const WORKER: &str = "$(cut -d ' ' -f 4 /proc/$PPID/stat)";

/// A server with two jobs queued, each of which runs `build`.
fn serve(user: &User, sandbox: bool, build: &str) -> Running {
    let upstream = Repository::init(&user.path("upstream"));
    upstream.commit("Begin", &[("frames.c", "int size;\n")]);
    upstream.append("Mark frames", "frames.c", "int marker;");
    let target = "[targets.host]\nemulator = 'none'\ncheck = 'true'\n";
    user.write("portbot.toml", format!("{PROJECT}{target}[build]\nsandbox = {sandbox}\nrun = \"{build}\"\n"));
    let server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    user.await_history();
    eventually_blocking("the jobs are queued", || (states(user) == ["queued"; 2]).then_some(()));
    server
}

fn states(user: &User) -> Vec<String> {
    let jobs = user.json(&["job", "list"]);
    let mut states: Vec<String> = jobs.iter().map(|job| job["state"].as_str().unwrap().to_owned()).collect();
    states.sort();
    states
}

fn sleepers(user: &User) -> usize {
    user.processes().iter().filter(|line| line.starts_with("sleep 86400")).count()
}

#[test]
fn sigterm_finishes_the_current_job_and_takes_no_other() {
    let user = User::new();
    let log = user.path("log");
    let build =
        format!("kill -TERM {WORKER}; until grep -q 'finishing the current jobs' {}; do :; done", log.display());
    let _server = serve(&user, false, &build);
    printed(&user.command(&["worker"]).stderr(File::create(log).unwrap()).output().unwrap(), 0);
    assert_eq!(states(&user), ["done", "queued"]);
}

#[test]
fn under_nohup_a_hangup_ends_neither_the_worker_nor_its_job() {
    let user = User::new();
    let _server = serve(&user, false, &format!("kill -HUP {WORKER}"));
    let _worker = Running::start(user.program("nohup").args([env!("CARGO_BIN_EXE_portbot"), "worker"]));
    eventually_blocking("both jobs are done", || (states(&user) == ["done"; 2]).then_some(()));
}

/// Passes one connection on to the server, but answers a report of a pass with a 500.
fn fail_reports(mut worker: TcpStream, server: &str) -> io::Result<()> {
    let mut server = TcpStream::connect(server)?;
    let mut request = vec![0; 1 << 16];
    let mut answers = server.try_clone()?;
    let mut back = worker.try_clone()?;
    std::thread::spawn(move || io::copy(&mut answers, &mut back));
    while let count @ 1.. = worker.read(&mut request)? {
        if String::from_utf8_lossy(&request[..count]).contains(r#""status":"pass""#) {
            worker
                .write_all(b"HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?;
            break;
        }
        server.write_all(&request[..count])?;
    }
    server.shutdown(Shutdown::Both)
}

#[test]
fn a_report_that_always_gets_a_500_frees_its_slot_and_leaves_the_reason() {
    let user = User::new();
    let server = serve(&user, true, "true");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.url.replace("http://", "");
    let url = format!("http://{}", proxy.local_addr().unwrap());
    std::thread::spawn(move || {
        for (worker, address) in proxy.incoming().flatten().zip(std::iter::repeat(address)) {
            std::thread::spawn(move || fail_reports(worker, address.trim_end_matches('/')));
        }
    });
    user.run(&["worker", "--once", "--server", &url, "--token-file", ".local/share/portbot/token"]);
    let shown = ["1", "2"].map(|job| user.run(&["job", "show", job])).concat();
    assert!(shown.contains("the server refused the report") && shown.contains("500"), "{shown}");
}

#[test]
fn ctrl_c_kills_the_step_and_gives_its_job_back() {
    let user = User::new();
    let _server = serve(&user, true, "setsid sleep 86400 & wait");
    let worker = user.start(&["worker"]);
    eventually_blocking("the step runs", || (sleepers(&user) == 1).then_some(()));
    assert_eq!(worker.end(Signal::INT), Some(0));
    assert_eq!(sleepers(&user), 0);
    assert_eq!(states(&user), ["queued"; 2]);
}

#[test]
fn a_killed_worker_leaves_no_step_running_not_even_a_detached_one() {
    for sandbox in [true, false] {
        let user = User::new();
        let _server = serve(&user, sandbox, "(setsid sleep 86400 &); sleep 86400");
        let worker = user.start(&["worker"]);
        eventually_blocking("the step runs", || (sleepers(&user) == 2).then_some(()));
        assert_eq!(worker.end(Signal::KILL), None);
        eventually_blocking("the step is gone", || (sleepers(&user) == 0).then_some(()));
    }
}

#[test]
fn a_nice_worker_lowers_its_steps_and_their_sessions() {
    for sandbox in [true, false] {
        let user = User::new();
        // A kernel without autogroups goes by the process alone.
        let lowered = "[ $(nice) = 19 ] && while grep -s 'nice 0' /proc/self/autogroup >/dev/null; do :; done";
        let _server = serve(&user, sandbox, lowered);
        let worker = ["-n", "39", env!("CARGO_BIN_EXE_portbot"), "worker", "--once"];
        let _worker = Running::start(user.program("nice").args(worker));
        let has_passed = || user.json(&["job", "list"]).iter().any(|job| job["run"]["status"] == "pass");
        eventually_blocking("a job has passed", || has_passed().then_some(()));
    }
}

#[test]
fn a_checkout_with_history_has_upstreams_tags_of_today_and_a_retry_reuses_its_build() {
    for scheme in ["", "file://"] {
        let user = User::new();
        let upstream = Repository::init(&user.path("upstream"));
        upstream.commit("Begin", &[]);
        upstream.git(["tag", "--annotate", "--message", "One", "v1"]);
        upstream.commit("Change", &[]);
        upstream.git(["tag", "--annotate", "--message", "Two", "v2"]);
        let tip = upstream.commit("Change", &[]).to_string();
        let config = format!(
            "project = {{ name = 'jit', repo = '{scheme}{}' }}\ncheckout.history = true
            targets.host = {{ cc = 'cc', check = 'true' }}\nbuild.run = 'git describe --dirty >version'
            tests = [{{ name = 't', format = 'exit', run = 'cat version; git rev-list --count HEAD' }}]",
            upstream.path.display()
        );
        user.write("portbot.toml", config);
        let _server = user.serve(&["serve", "--listen", "127.0.0.1:0", "--workers", "1"]);
        user.await_history();
        eventually_blocking("the tip is built", || (states(&user) == ["done"]).then_some(()));
        upstream.git(["tag", "--delete", "v2"]);
        user.run(&["sync"]);
        for (options, version) in [(&[][..], "v2-1"), (&["--rebuild"], "v1-2")] {
            let job = user.json(&[&["retry", "--wait"], options].concat())[0]["id"].to_string();
            let log = user.run(&["job", "log", &job]);
            assert!(log.contains(&format!("{version}-g{}\n3\n", &tip[..7])), "{log}");
        }
    }
}

#[test]
fn once_runs_a_single_job() {
    let user = User::new();
    let _server = serve(&user, true, "true");
    user.run(&["worker", "--once"]);
    assert_eq!(states(&user), ["done", "queued"]);
}

#[test]
fn doctor_names_the_missing_package() {
    let user = User::new();
    let targets = "[targets.x87]\n[targets.vax]\ncc = 'vax-linux-gnu-gcc'\n";
    user.write("portbot.toml", format!("{PROJECT}{targets}[build]\nrun = 'true'\n"));
    let rows = json_lines(&printed(&user.command(&["doctor", "--json"]).output().unwrap(), 1));
    assert_eq!(rows[0]["problem"], "vax-linux-gnu-gcc is not installed; install the package gcc-vax-linux-gnu");
    assert!(rows[1]["ok"] == true && rows[1]["fingerprint"].as_str().unwrap().contains("qemu-i386"));
    assert!(user.stderr_of(&["doctor", "--target", "x86"], 2).contains("x87"));
}
