//! Targets whose tests run on a board. An sshd on loopback stands for it.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use portbot_testkit::{Repository, eventually_blocking};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::user::{Running, User, json_lines, printed};

/// Prints its first argument without flushing it, and exits with that number or crashes.
const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    puts(words[1]);
    if (count > 2) *(volatile int *)0 = 1;
    return atoi(words[1]);
}
"#;

struct Lab {
    sshd: Running,
    _agent: Running,
    user: User,
    upstream: Repository,
}

impl Lab {
    /// `config` goes on from the target's table. `HERE` in it is the user's folder, which the board shares.
    fn new(config: &str) -> Self {
        let user = User::new();
        let here = user.path("").display().to_string();
        let upstream = Repository::init(&user.path("upstream"));
        upstream.commit("Begin", &[("t.c", PROGRAM), ("old.tap", "not ok 1 stale\n1..1\n")]);
        for key in ["host-key", "key"] {
            printed(
                &user.program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key]).output().unwrap(),
                0,
            );
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!("AuthorizedKeysFile {here}key.pub\nStrictModes no\nPidFile none\nSetEnv HOME={here}");
        user.write("sshd_config", format!("ListenAddress 127.0.0.1:{port}\nHostKey {here}host-key\n{settings}\n"));
        // Only root's sshd needs this, and only root can make it.
        _ = fs::create_dir_all("/run/sshd");
        let sshd =
            Running::start(user.program("/usr/sbin/sshd").args(["-D", "-e", "-f"]).arg(user.path("sshd_config")));
        let agent = Running::start(user.program("ssh-agent").args(["-D", "-a"]).arg(user.path("agent")));
        eventually_blocking("sshd listens", || TcpStream::connect(("127.0.0.1", port)).ok());

        // ssh finds its own configuration by the user's real home folder.
        let host_key = fs::read_to_string(user.path("host-key.pub")).unwrap();
        user.write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
        let settings = format!("IdentityFile {here}key\nUserKnownHostsFile {here}known_hosts\nForwardAgent yes");
        user.write("ssh_config", format!("Host board\nHostName 127.0.0.1\n{settings}\n"));
        fs::create_dir(user.path("bin")).unwrap();
        user.write("bin/ssh", format!("#!/bin/sh\nPATH=${{PATH#*:}} exec ssh -F {here}ssh_config \"$@\"\n"));
        fs::set_permissions(user.path("bin/ssh"), fs::Permissions::from_mode(0o755)).unwrap();

        let project = "project = { name = 'jit', repo = 'upstream' }\nbuild.run = '$CC -o t t.c && touch t.o'";
        let target = format!("[targets.board]\ncc = 'cc'\nremote = \"ssh://board:{port}{here}it's%20a%20board\"");
        user.write("portbot.toml", format!("{project}\n{target}\n{}", config.replace("HERE/", &here)));
        Self { sshd, _agent: agent, user, upstream }
    }

    fn portbot(&self, args: &[&str]) -> Command {
        let mut command = self.user.command(args);
        let path = format!("{}:{}", self.user.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("SSH_AUTH_SOCK", self.user.path("agent"));
        command
    }

    fn json(&self, command: &str, code: i32) -> Value {
        json_lines(&printed(&self.portbot(&[command, "--json"]).output().unwrap(), code)).remove(0)
    }

    /// Returns a server with a worker, and its first job once that is done.
    fn serve(&self) -> (Running, Value) {
        let server = Running::serve(&mut self.portbot(&["serve", "--listen", "127.0.0.1:0", "--workers", "1"]));
        self.user.await_history();
        (server, eventually_blocking("a job is done", || self.user.json(&["job", "list", "--state", "done"]).pop()))
    }

    fn folders(&self) -> Vec<String> {
        let entries = fs::read_dir(self.user.path("it's a board")).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn await_file(&self, name: &str) {
        eventually_blocking("a test has begun", || self.user.path(name).exists().then_some(()));
    }

    fn sleepers(&self) -> Vec<String> {
        self.user.processes().into_iter().filter(|line| line.starts_with("sleep ")).collect()
    }

    /// Kills the processes of sshd that serve connections, and none of the board's others.
    fn cut_connections(&self) {
        let mut pending = vec![self.sshd.id()];
        let mut found = Vec::new();
        while let Some(parent) = pending.pop() {
            let read = |pid: i32, name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
            let children = read(parent, &format!("task/{parent}/children"));
            let children = children.split_whitespace().map(|pid| pid.parse::<i32>().unwrap());
            let children = Vec::from_iter(children.filter(|pid| read(*pid, "comm").starts_with("sshd")));
            pending.extend(&children);
            found.extend(children);
        }
        found.into_iter().for_each(|pid| _ = kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL));
    }
}

/// Such as "unit/a fail: exit status 1".
fn failures(run: &Value) -> Vec<String> {
    let describe = |test: &Value| format!("{} {}: {}", test["test"], test["outcome"], test["detail"]).replace('"', "");
    let mut failures = Vec::from_iter(run["tests"].as_array().unwrap().iter().map(describe));
    failures.sort();
    failures
}

#[test]
fn statuses_signals_and_timeouts_mean_what_they_do_here() {
    let lab = Lab::new(
        r#"[[tests]]
        name = "list"
        list = 'echo noise >&2; printf "%s\n" "./t 0" "./t 77" "./t 100" "./t 139" "./t 255" "./t 0 crash"'
        run = '$TEST'
        [[tests]]
        name = "report"
        run = 'echo "not ok 9 on standard error" >&2; echo 1..3; echo "not ok 1 first"; ./t "not ok 2 unflushed" crash'
        [[tests]]
        name = "hang"
        format = "exit"
        timeout = "3s"
        run = 'trap "" TERM HUP; setsid env -i sleep 900 & sleep 901 9<&- & echo $$ >HERE/hung; wait'
        [[tests]]
        name = "after"
        format = "exit"
        run = 'setsid sleep 902 & ! grep -qs "(sh) [^Z]" /proc/$(cat HERE/hung)/stat'"#,
    );
    assert_eq!(
        failures(&lab.json("run", 1)),
        [
            "hang timeout: timed out after 3s",
            "list/./t 0 crash crash: SIGSEGV",
            "list/./t 100 fail: 100",
            "list/./t 139 fail: 139",
            "list/./t 255 fail: 255",
            "list/./t 77 skip: 77",
            "report crash: SIGSEGV",
            "report/first fail: ",
            "report/unflushed fail: ",
        ]
    );
    assert_eq!((lab.sleepers(), lab.folders()), (vec![], vec![]));
}

#[test]
fn files_go_there_and_come_back_and_no_key_does() {
    let lab = Lab::new(
        r#"remote_exclude = ["*.o"]
        env.WORDS = "it's $two\nlines"
        [artifacts]
        files = ["logs/*", "t"]
        max_size = "1 MiB"
        [variants.one]
        [variants.two]
        [[tests]]
        name = "unit"
        variants = ["one", "two"]
        reports = ["*.tap"]
        run = '''
        set -e
        case $PWD$ONLY_TESTS_FILE in *"it's a board/portbot-job."*/portbot-job.*) cat "$ONLY_TESTS_FILE" ;; *) exit 1; esac
        test -t 1 -a -d "$TMPDIR" -a ! -e t.o -a ! -e .git -a "$WORDS" = "$(printf '%s\nlines' "it's \$two")"
        if cat /proc/self/environ /proc/$PPID/environ | grep -q SSH_AUTH_SOCK; then exit 1; fi
        mkdir -p logs; printf 'a\r\n\0' >"logs/it's"; ln -sf HERE/key logs/link; head -c 2000000 /dev/zero >logs/huge
        echo changed >t
        printf '1..1\nnot ok 1 %s\n' $VARIANT >$VARIANT.tap
        '''"#,
    );
    let (_server, job) = lab.serve();
    assert!(job["run"]["fingerprint"].as_str().unwrap().contains("; board Linux "), "{job}");
    assert_eq!(job["run"]["counts"]["fail"], 2, "{job}");
    let id = job["id"].to_string();
    let shown = lab.user.run(&["job", "show", &id]);
    assert!(shown.contains("unit/one  one") && shown.contains("unit/two  two"), "{shown}");
    lab.user.run(&["job", "fetch", &id, "--to", "got"]);
    assert_eq!(fs::read(lab.user.path("got/logs/it's")).unwrap(), b"a\r\n\0");
    assert_eq!(fs::read(lab.user.path("got/t")).unwrap(), b"changed\n");
    assert_eq!(fs::read_dir(lab.user.path("got/logs")).unwrap().count(), 1);

    lab.user.write("keys", "echo \"<$VARIANT>\" \"$PWD\"; exit\n");
    let mut repro = lab.portbot(&["repro", "--job", &id, "--shell", "--yes"]);
    let session = printed(&repro.stdin(fs::File::open(lab.user.path("keys")).unwrap()).output().unwrap(), 0);
    assert!(session.lines().any(|line| line.contains("<one>") && line.contains("portbot-job.")), "{session}");
}

#[test]
fn a_board_that_goes_away_is_infra_even_if_it_comes_back() {
    let lab = Lab::new("[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'mkdir HERE/begun || exit 0; sleep 900'");
    let run_while = |fault: &(dyn Fn() + Sync), code| {
        _ = fs::remove_dir(lab.user.path("begun"));
        std::thread::scope(|scope| {
            let run = scope.spawn(|| lab.json("run", code));
            lab.await_file("begun");
            fault();
            run.join().unwrap()
        })
    };
    assert_eq!(run_while(&|| lab.cut_connections(), 0)["status"], "pass");

    let switch_off = || {
        lab.sshd.signal(Signal::STOP);
        lab.cut_connections();
        lab.sshd.signal(Signal::KILL);
    };
    let run = run_while(&switch_off, 1);
    assert_eq!((&run["status"], failures(&run)), (&"infra".into(), vec![]));
    let problem = lab.json("doctor", 1)["problem"].to_string();
    assert!(problem.contains("cannot use the board ssh://board:") && problem.contains("refused"), "{problem}");
    eventually_blocking("the board has tidied up", || {
        (lab.sleepers().is_empty() && lab.folders().is_empty()).then_some(())
    });
}

#[test]
fn only_folders_that_portbot_made_are_removed() {
    let lab = Lab::new("");
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    for (name, mark) in [("left", format!("{host} an-earlier-boot 1\n")), ("others", "another 1 1\n".into())] {
        fs::create_dir_all(lab.user.path(&format!("it's a board/portbot-job.{name}/work"))).unwrap();
        lab.user.write(&format!("it's a board/portbot-job.{name}/.made-by-portbot"), mark);
    }
    fs::create_dir(lab.user.path("it's a board/portbot-job.mine")).unwrap();
    assert_eq!(lab.json("doctor", 0)["ok"], true);
    let mut folders = lab.folders();
    folders.sort();
    assert_eq!(folders, ["portbot-job.mine", "portbot-job.others"]);
}

#[test]
fn tries_run_on_a_board_only_if_its_target_says_so() {
    let lab = Lab::new("[targets.host]\ncc = 'cc'\n[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = './t 0'");
    let (_server, _) = lab.serve();
    lab.upstream.write("t.c", "int main(void) { return 1; }\n");
    lab.user.write("patch", lab.upstream.git(["diff"]) + "\n");
    assert!(lab.user.stderr_of(&["try", "patch", "--target", "board"], 2).contains("remote_tries = true"));
    let tried = || printed(&lab.user.command(&["try", "patch"]).output().unwrap(), 1);
    let verdict = tried();
    assert!(verdict.contains("host") && !verdict.contains("board"), "{verdict}");

    let config = fs::read_to_string(lab.user.path("portbot.toml")).unwrap();
    lab.user.write("portbot.toml", config.replace("[targets.host]\ncc = 'cc'", "remote_tries = true"));
    lab.user.run(&["reload"]);
    assert!(tried().contains("board"));
}
