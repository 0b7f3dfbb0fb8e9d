//! The commands that need no server, on a release branch.

use portbot_model::Sha;
use portbot_testkit::Repository;

use crate::user::{User, printed};

const CONFIG: &str = "[project]\nname = 'jit'\nrepo = 'jit'\nbranch = 'main'\n[[branches]]\nname = 'release-*'\n\
                      [ports.ia32]\nfiles = ['**/*_ia32.c']\n[ports.x87]\nfiles = ['**/*_x87.c']\nfollows = ['ia32']\n";

fn emit(call: &str) -> String {
    format!("void emit(void) {{\n  {call}();\n}}\n")
}

/// `release-1` is checked out. Returns the origin, its port, which has moved its file meanwhile, and its backport.
fn release_without_a_port(user: &User) -> (Repository, [Sha; 3]) {
    let jit = Repository::init(&user.path("jit"));
    jit.commit("Start", &[("emit_ia32.c", &emit("start")), ("emit_x87.c", &emit("start")), ("NEWS", "")]);
    jit.git(["branch", "release-1"]);
    let origin = jit.commit("Mark frames", &[("emit_ia32.c", &emit("mark"))]);
    std::fs::remove_file(jit.path.join("emit_x87.c")).unwrap();
    jit.commit("Tidy", &[("x87/emit_x87.c", &emit("start"))]);
    let port =
        jit.commit(&format!("X87: Mark\n\nPort {origin}"), &[("x87/emit_x87.c", &emit("tag")), ("NEWS", "Tags\n")]);
    jit.git(["switch", "--quiet", "release-1"]);
    jit.git(["cherry-pick", &origin.to_string()]);
    user.write("portbot.toml", CONFIG);
    let backport = jit.head();
    (jit, [origin, port, backport])
}

#[test]
fn scan_lists_the_port_that_a_backport_lacks_and_draft_picks_it() {
    let user = User::new();
    let (jit, [origin, port, backport]) = release_without_a_port(&user);
    let owed = |branch| user.json(&["scan", "--branch", branch, "--state", "open"]);
    let [debt] = &owed("release-1")[..] else { panic!("one debt") };
    assert_eq!((debt["origin"].as_str().unwrap(), owed("main").len()), (&*backport.to_string(), 0));
    assert!(debt["reason"].as_str().unwrap().contains(&port.short()), "{debt}");
    let unknown = user.stderr_of(&["scan", "--branch", "next"], 2);
    assert!(unknown.contains("jit has no branch `next`; use one of: main, release-*"), "{unknown}");

    let patch = user.run(&["draft", "--all", "--onto", "release-1"]);
    assert_eq!(user.run(&["draft", &origin.to_string(), "--repo", "jit"]), patch);
    user.write("draft.patch", patch);
    jit.git(["am", "../draft.patch"]);
    let read = |path| std::fs::read_to_string(jit.path.join(path)).unwrap();
    assert_eq!((read("emit_x87.c"), &*read("NEWS")), (emit("tag"), "Tags\n"));
    assert_eq!(owed("release-1").len(), 0);
}

#[test]
fn a_cherry_pick_that_conflicts_is_left_to_a_person() {
    let user = User::new();
    let (jit, _) = release_without_a_port(&user);
    jit.commit("X87: Begin otherwise", &[("emit_x87.c", &emit("begin"))]);
    let output = user.command(&["draft", "--all", "--onto", "release-1"]).output().unwrap();
    let patch = printed(&output, 1);
    assert!(patch.contains("+<<<<<<< portbot: ") && patch.contains("+  tag();"), "{patch}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("emit_x87.c:2: the port has its own version"));
}
