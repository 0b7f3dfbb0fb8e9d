//! Repositories that are odd or incomplete, and the ways to name a commit or a file.

use std::path::Path;
use std::process::Command;

use portbot_git::Repo;
use portbot_ledger::{Ledger, LookupError, PortLayout};
use portbot_model::config::{Config, PortConfig};

use crate::project::{IA32, Project, X87, config, oid, owed, source};

fn run(folder: &Path, program: &str, args: &[&str]) {
    let mut command = Command::new(program);
    command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    command.args(args).current_dir(folder).env("HGUSER", "maintainer <maintainer@example.org>").env("HGRCPATH", "");
    let output =
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap_or_else(|error| panic!("{program}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn people_name_commits_by_position_hash_or_bug() {
    let mut project = Project::new();
    let quoting = "8000001: One\n\nCr-Commit-Position: refs/heads/main@{#5}\nCr-Commit-Position: refs/heads/main@{#70}";
    let one = project.commit(quoting, &[]);
    project.commit("8000002: Two", &[]);
    project.commit("8000002: Two again", &[]);
    let ledger = project.scan();
    for text in ["r70", " R70 ", "70", "JDK-8000001", &one.short().to_uppercase()] {
        assert_eq!(ledger.lookup(text).unwrap().sha, one, "{text}");
    }
    assert!(matches!(ledger.lookup("8000002"), Err(LookupError::Ambiguous { .. })));
    for text in ["r5", "r1", "", "é"] {
        assert!(matches!(ledger.lookup(text), Err(LookupError::Unknown(_))), "{text}");
    }
}

#[test]
fn counterparts_follow_suffixes_and_letter_case() {
    let hotspot = PortLayout::new(&Config::preset("hotspot").unwrap());
    let found = hotspot.counterparts("src/hotspot/cpu/x86/foo_x86_64.cpp", "ppc64");
    assert_eq!(found[..2], ["src/hotspot/cpu/ppc/foo_ppc.cpp", "src/hotspot/cpu/ppc/foo_ppc_64.cpp"]);
    let port =
        |name: &str| (name.to_owned(), PortConfig { files: vec![format!("lir/{name}")], ..PortConfig::default() });
    let layout = PortLayout::new(&Config { ports: [port("amd64"), port("hsail")].into(), ..Config::default() });
    assert_eq!(layout.counterparts("lir/amd64/AMD64Move.java", "hsail"), ["lir/hsail/HSAILMove.java"]);
}

#[test]
fn odd_bytes_in_a_message_or_a_name_stop_nothing() {
    let mut project = Project::new();
    let tree = project.git.find_commit(oid(project.tip())).unwrap().tree().unwrap();
    let mut root = project.git.treebuilder(Some(&tree)).unwrap();
    root.insert(b"caf\xe9\x1b".to_vec(), project.git.blob(b"\0\xff").unwrap(), 0o100644).unwrap();
    let head = format!("tree {}\nparent {}\n", root.write().unwrap(), project.tip());
    let rest = b"author J\xe9 <j@example.org> 1 +0000\ncommitter J <j@example.org> 1 +0000\nencoding ISO-8859-1\n\nCaf\xe9 \x1b[2J\0x";
    let id = project.git.odb().unwrap().write(git2::ObjectType::Commit, &[head.as_bytes(), rest].concat()).unwrap();
    drop((root, tree));
    let odd = *project.head.insert(id.to_string().parse().unwrap());
    let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame(\"é\");\r");
    assert_eq!(project.owed("x87"), [origin]);
    assert!(project.scan().commit(odd).unwrap().title.starts_with("Café"));
}

#[test]
fn a_missing_blob_is_judged_by_its_path_with_a_warning() {
    let mut project = Project::new();
    let origin = project.add("Explain", &[IA32], "enter", "// Only a comment.");
    let blob = project.git.blob(project.text(IA32).as_bytes()).unwrap().to_string();
    let file = project.path().join("objects").join(&blob[..2]).join(&blob[2..]);
    std::fs::rename(&file, file.with_extension("away")).unwrap();
    assert_eq!(project.owed("x87"), [origin]);
    let mut ledger = project.scan();
    assert!(ledger.warnings()[0].contains("lacks content for 1 commit"));

    std::fs::rename(file.with_extension("away"), &file).unwrap();
    ledger.update(&project.repo(), &project.tip().into()).unwrap();
    assert_eq!(ledger.warnings(), [""; 0]);
}

#[test]
fn a_shallow_clone_warns_and_is_read_again_once_deepened() {
    let mut project = Project::new();
    let debts = ["one();", "two();", "three();"].map(|line| project.add("Change", &[IA32], "enter", line));
    project.git.reference("refs/heads/main", oid(debts[2]), true, "").unwrap();
    let clone = tempfile::tempdir().unwrap();
    let url = format!("file://{}", project.path().display());
    run(clone.path(), "git", &["clone", "--bare", "--depth=2", "--branch=main", &url, "."]);
    let mut ledger = Ledger::new(&config(""));
    ledger.update(&Repo::open(clone.path()).unwrap(), &debts[2].into()).unwrap();
    assert_eq!(owed(&ledger, "x87"), debts[2..]);
    assert!(ledger.warnings()[0].contains("shallow"));
    run(clone.path(), "git", &["fetch", "--unshallow", "origin", "main"]);
    ledger.update(&Repo::open(clone.path()).unwrap(), &debts[2].into()).unwrap();
    assert_eq!((owed(&ledger, "x87"), ledger.warnings()), (debts.to_vec(), vec![]));
}

#[test]
fn mercurial_revision_numbers_are_positions() {
    let (upstream, mirror) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let commit = |message: &str, paths: &[&str], line: &str| {
        for path in paths.iter().map(|path| upstream.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, source().replace("emit_call();", line)).unwrap();
        }
        run(upstream.path(), "hg", &["commit", "--addremove", "--message", message]);
    };
    let mut ledger = Ledger::new(&config(""));
    let mut sync = || {
        let url = format!("hg::{}", upstream.path().display());
        run(mirror.path(), "git", &["fetch", &url, "+refs/heads/master:refs/upstream"]);
        let repo = Repo::open(mirror.path()).unwrap();
        ledger.update(&repo, &repo.resolve("refs/upstream").unwrap().into()).unwrap();
        ledger.entries("x87").map(|entry| (entry.position, entry.state.as_str())).collect::<Vec<_>>()
    };
    run(upstream.path(), "hg", &["init"]);
    run(mirror.path(), "git", &["init", "--bare"]);
    commit("Start", &[IA32, X87], "start();");
    // Two revisions on another branch, so that numbers and depths differ.
    run(upstream.path(), "hg", &["branch", "side"]);
    commit("Aside", &["notes"], "one();");
    commit("Aside", &["notes"], "two();");
    run(upstream.path(), "hg", &["update", "default"]);
    commit("Mark frames", &[IA32], "mark_frame();");
    assert_eq!(sync(), [(Some(3), "open")]);
    commit("X87: Catch up\n\nport r3", &[X87], "own_way();");
    assert_eq!(sync(), [(Some(3), "ported")]);
}
