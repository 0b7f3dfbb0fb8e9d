//! `backup` and `restore` as commands: their files, pipes and refusals.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use portbot_testkit::Repository;

use crate::machine::{Disk, postgres_database};
use crate::user::{Running, User, printed};

const CONFIG: &str = "[project]\nname = 'jit'\nrepo = 'upstream'\n[ports.ia32]\nfiles = ['ia32/**']\n\
    [ports.x87]\nfiles = ['x87/**']\nfollows = ['ia32']\n";

fn serve(user: &User, storage: &[&str]) -> Running {
    let server = user.serve(&[&["serve", "--listen", "127.0.0.1:0"], storage].concat());
    user.await_history();
    server
}

/// A running server in `data`, whose one task is waived.
fn serve_a_verdict(user: &User) -> Running {
    let upstream = Repository::init(&user.path("upstream"));
    upstream.commit("Begin", &[("ia32/frames.c", "int size;\n"), ("x87/frames.c", "int size;\n")]);
    upstream.append("Mark frames", "ia32/frames.c", "int marker = 1;");
    user.write("portbot.toml", CONFIG);
    let server = serve(user, &["--data", "data"]);
    user.run(&["task", "close", "r2", "--reason", "SSE only"]);
    server
}

#[test]
fn a_running_server_moves_to_postgres_and_back() {
    let user = User::new();
    let _server = serve_a_verdict(&user);
    let verdicts = user.run(&["task", "export"]);
    assert!(verdicts.contains("SSE only"));
    for _ in 0..2 {
        assert!(user.run(&["backup", "saved", "--data", "data"]).starts_with("Wrote "));
    }
    assert_eq!(fs::metadata(user.path("saved")).unwrap().permissions().mode() & 0o777, 0o600);

    let url = postgres_database();
    assert!(user.run(&["restore", "saved", "--database", &url]).starts_with("Restored "));
    let _moved = serve(&user, &["--data", "moved", "--database", &url]);
    assert_eq!(user.run(&["task", "export", "--data", "moved"]), verdicts);
    assert!(user.stderr_of(&["restore", "saved", "--database", &url], 2).contains("not empty"));

    user.write("url", format!("{url}\n"));
    let mut backup = user.command(&["backup", "-"]);
    let mut backup = backup.env("PORTBOT_DATABASE_FILE", "url").stdout(Stdio::piped()).spawn().unwrap();
    printed(
        &user.command(&["restore", "-", "--data", "back"]).stdin(backup.stdout.take().unwrap()).output().unwrap(),
        0,
    );
    assert!(backup.wait().unwrap().success());
    let _back = serve(&user, &["--data", "back"]);
    assert_eq!(user.run(&["task", "export", "--data", "back"]), verdicts);
}

#[test]
fn neither_command_harms_what_is_there() {
    let user = User::new();
    let server = serve_a_verdict(&user);
    user.run(&["backup", "saved", "--data", "data"]);
    let saved = fs::read(user.path("saved")).unwrap();
    assert!(user.stderr_of(&["backup", "data/portbot.db", "--data", "data"], 2).contains("exists and is not a backup"));
    assert!(user.stderr_of(&["backup", "saved", "--data", "elsewhere"], 2).contains("no Portbot database"));
    assert_eq!(fs::read(user.path("saved")).unwrap(), saved);
    assert!(user.stderr_of(&["restore", "portbot.toml", "--data", "new"], 2).contains("not a Portbot backup"));
    user.write("cut", &saved[..saved.len() - 1]);
    assert!(user.stderr_of(&["restore", "cut", "--data", "new"], 2).contains("cut off"));
    user.run(&["restore", "saved", "--data", "new"]);
    assert!(user.stderr_of(&["restore", "saved", "--data", "data"], 2).contains("another portbot is using"));
    drop(server);
    assert!(user.stderr_of(&["restore", "saved", "--data", "data"], 2).contains("not empty"));
    // The killed server's last writes are still in its write-ahead log.
    user.run(&["backup", "later", "--data", "data"]);
    user.run(&["restore", "later", "--data", "again"]);
    let _server = serve(&user, &["--data", "again"]);
    assert!(user.run(&["task", "export"]).contains("SSE only"));
}

#[test]
fn a_backup_that_cannot_be_written_fails_and_leaves_nothing() {
    let user = User::new();
    let _server = serve_a_verdict(&user);
    let disk = Disk::mount(&user.path("disk"), 1);
    disk.fill();
    let output = disk.enter(&user.command(&["backup", "disk/saved", "--data", "data"])).output().unwrap();
    printed(&output, 2);
    assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"));
    disk.free();
    assert_eq!(fs::read_dir(disk.view()).unwrap().count(), 0);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    printed(&user.command(&["backup", "-", "--data", "data"]).stdout(writer).output().unwrap(), 2);
}
