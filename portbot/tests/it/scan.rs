//! `portbot init` and `portbot scan`, on real repositories.

use portbot_testkit::Repository;
use serde_json::Value;

use crate::user::User;

fn commit(repository: &Repository, backend: &str, call: &str) {
    repository.commit(call, &[(&format!("emit_{backend}.c"), &format!("void emit(void) {{\n  {call}();\n}}\n"))]);
}

fn open_positions(user: &User) -> Vec<Value> {
    user.json(&["scan", "--port", "x87", "--state", "open"]).iter().map(|entry| entry["position"].clone()).collect()
}

#[test]
fn init_writes_a_configuration_that_scan_reads_and_never_overwrites_it() {
    let user = User::new();
    let repository = Repository::init(&user.path("."));
    commit(&repository, "ia32", "start");
    commit(&repository, "x87", "start");
    commit(&repository, "ia32", "mark");

    user.run(&["init"]);
    let written = std::fs::read_to_string(user.path("portbot.toml")).unwrap();
    assert!(written.contains(" (r3) mark\n[ports.x87]"), "{written}");
    assert_eq!(open_positions(&user), [3]);
    assert!(user.stderr_of(&["init"], 2).contains("exists already"));
}

#[test]
fn a_port_in_another_repository_owes_what_upstream_did_since() {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    commit(&upstream, "ia32", "start");
    let fork = Repository::init(&user.path("fork"));
    let merge_upstream = || fork.git(["pull", "--no-rebase", "--no-edit", "../upstream", "main"]);
    merge_upstream();
    commit(&fork, "x87", "start");
    commit(&upstream, "ia32", "mark");
    let config = "[project]\nname = 'jit'\nrepo = 'upstream'\n[ports.ia32]\nfiles = ['*_ia32.c']\n\
                  [ports.x87]\nfiles = ['*_x87.c']\nfollows = ['ia32']\nrepo = 'fork'\n";
    user.write("portbot.toml", config);

    assert_eq!(open_positions(&user), [2]);
    merge_upstream();
    assert_eq!(open_positions(&user), [2]);
}
