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

#[test]
fn a_scan_goes_on_from_its_cache_and_does_without_a_damaged_one() {
    let (user, upstream) = two_debts();
    user.write("portbot.toml", format!("[project]\nname = 'jit'\nrepo = 'upstream'\n{PORTS}"));
    assert_eq!(open_positions(&user), [3, 4]);
    upstream.append("Newest debt", "emit_ia32.c", "int alignment = 16;");
    let first = upstream.git(["rev-list", "--max-parents=0", "HEAD"]);
    let file = upstream.path.join(".git/objects").join(&first[..2]).join(first[2..].trim());
    std::fs::rename(&file, file.with_extension("away")).unwrap();
    assert_eq!(open_positions(&user), [3, 4, 5]);

    std::fs::rename(file.with_extension("away"), &file).unwrap();
    for cached in user.path(".cache/portbot/ledgers").read_dir().unwrap() {
        std::fs::write(cached.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(open_positions(&user), [3, 4, 5]);
    upstream.git(["reset", "--quiet", "--hard", "HEAD~2"]);
    assert_eq!(open_positions(&user), [3]);
}

const PORTS: &str = "[ports.ia32]\nfiles = ['*_ia32.c']\n[ports.x87]\nfiles = ['*_x87.c']\nfollows = ['ia32']\n";

/// x87 owes r3 and r4, of which the last has the tag `v2`.
fn two_debts() -> (User, Repository) {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    commit(&upstream, "ia32", "start");
    commit(&upstream, "x87", "start");
    upstream.append("Old debt", "emit_ia32.c", "int marker = 1;");
    upstream.append("New debt", "emit_ia32.c", "int slots = 4;");
    upstream.git(["tag", "v2"]);
    (user, upstream)
}

#[test]
fn scan_heeds_the_baseline_in_a_clone_and_behind_a_url() {
    let (user, upstream) = two_debts();
    let url = format!("file://{}", upstream.path.display());
    for repo in ["upstream", &url] {
        for baseline in ["r4", "v2", &upstream.head().to_string()] {
            user.write(
                "portbot.toml",
                format!("[project]\nname = 'jit'\nrepo = '{repo}'\nbaseline = '{baseline}'\n{PORTS}"),
            );
            assert_eq!(open_positions(&user), [4], "{baseline} in {repo}");
        }
    }
    let listed = user.run(&["scan", "--port", "x87"]);
    assert!(!listed.contains("r3") && listed.contains("The baseline hides 1 older debt;"), "{listed}");
    assert!(user.run(&["scan", "--port", "x87", "--no-baseline"]).contains("Old debt"));
    upstream.append("Newest debt", "emit_ia32.c", "int alignment = 16;");
    assert_eq!(open_positions(&user), [4, 5]);
}

#[test]
fn a_baseline_that_names_no_commit_hides_nothing_and_says_so() {
    let (user, _) = two_debts();
    user.write("portbot.toml", format!("[project]\nname = 'jit'\nrepo = 'upstream'\nbaseline = 'v9'\n{PORTS}"));
    assert_eq!(open_positions(&user), [3, 4]);
    assert!(user.stderr_of(&["scan"], 0).contains("`v9` names no commit"));
}

#[test]
fn init_takes_a_url() {
    let (user, upstream) = two_debts();
    let found = user.json(&["init", "--repo", &format!("file://{}", upstream.path.display())]);
    assert_eq!((&found[1]["port"], &found[1]["open"]), (&"x87".into(), &2.into()));
    assert_eq!(open_positions(&user), [3, 4]);
}

#[test]
fn scan_filters_by_confidence_and_gives_the_reason_of_a_moot_entry() {
    let (user, upstream) = two_debts();
    user.write("portbot.toml", format!("[project]\nname = 'jit'\nrepo = 'upstream'\n{PORTS}"));
    upstream.git(["revert", "--no-edit", "HEAD"]);
    let all = user.json(&["scan"]);
    for levels in [&["high"][..], &["medium", "high"], &["low", "medium", "high"]] {
        let wanted = all.iter().filter(|entry| levels.iter().any(|level| entry["confidence"] == *level));
        assert!(wanted.eq(&user.json(&["scan", "--confidence", levels[0]])));
    }
    assert!(user.json(&["scan", "--confidence", "high"]).len() < all.len());
    let moot = all.iter().find(|entry| entry["state"] == "moot").unwrap();
    assert!(user.run(&["scan", "--state", "moot"]).contains(moot["reason"].as_str().unwrap()));
}

#[test]
fn a_port_that_matches_no_file_is_absent_and_never_caught_up() {
    let (user, _) = two_debts();
    let typo = "[ports.x87]\nfiles = ['scr/x87/**']\n";
    user.write("portbot.toml", format!("[project]\nname = 'jit'\nrepo = 'upstream'\npreset = 'v8'\n{typo}"));
    let warnings = user.stderr_of(&["scan"], 0);
    assert!(warnings.contains("no file matches `scr/x87/**`") && !warnings.contains("loong64"), "{warnings}");
    assert!(user.run(&["scan", "--port", "loong64"]).contains("absent"));

    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    user.await_history();
    for port in user.json(&["status"])[0]["ports"].as_array().unwrap() {
        assert_eq!((&port["absent"], &port["caught_up_to"]), (&true.into(), &Value::Null));
    }
    assert!(user.run(&["status"]).lines().any(|line| line.starts_with("loong64") && line.contains("absent")));
}
