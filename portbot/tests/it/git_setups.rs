//! Repositories and git settings other than today's defaults.

use std::os::unix::fs::{PermissionsExt, symlink};

use portbot_testkit::{Repository, eventually_blocking};

use crate::user::*;

const PORTS: &str = "[ports.ia32]\nfiles = ['*_ia32.c']\n[ports.x87]\nfiles = ['*_x87.c']\nfollows = ['ia32']\n";
const STEPS: &str = "[targets.host]\ncc = 'cc'\ncheck = 'true'\n[build]\nrun = 'cat emit_ia32.c'\n";

/// A repository of three commits, made with these options of `git init`, in which x87 owes the last.
fn upstream(user: &User, options: &[&str]) -> Repository {
    let repository = Repository::init_with(&user.path("upstream"), options);
    for (backend, call) in [("ia32", "start"), ("x87", "start"), ("ia32", "mark")] {
        repository.commit(call, &[(&format!("emit_{backend}.c"), &format!("void emit(void) {{\n  {call}();\n}}\n"))]);
    }
    configure(user, "upstream");
    repository
}

fn configure(user: &User, repo: &str) {
    user.write("portbot.toml", format!("[project]\nname = 'jit'\nrepo = '{repo}'\nbranch = 'main'\n{PORTS}{STEPS}"));
}

fn url(user: &User, name: &str) -> String {
    format!("file://{}", user.path(name).display())
}

#[test]
fn a_reftable_checkout_is_scanned_drafted_on_and_built() {
    let user = User::new();
    let upstream = upstream(&user, &["--ref-format=reftable"]);
    upstream.git(["tag", "main", "HEAD^"]);
    assert_eq!(user.json(&["scan", "--state", "open"])[0]["position"], 3);
    user.run(&["init", "--repo", "upstream", "--output", "found.toml"]);
    assert!(std::fs::read_to_string(user.path("found.toml")).unwrap().contains("branch = \"main\""));
    user.run(&["draft", "r3", "--port", "x87", "--repo", "upstream", "--apply", "--branch", "port"]);
    assert!(upstream.git(["show", "port:emit_x87.c"]).contains("mark"));
    assert_eq!(user.json(&["run"])[0]["commit"], upstream.head().to_string());
}

#[test]
fn a_branch_is_scanned_though_a_tag_has_its_name() {
    let user = User::new();
    upstream(&user, &[]).git(["tag", "main", "HEAD^"]);
    assert_eq!(user.json(&["scan", "--state", "open"]).len(), 1);
    assert_eq!(user.json(&["scan", "--state", "open", "--rev", "tags/main"]).len(), 0);
}

#[test]
fn the_defaults_of_git_3_do_not_reach_portbots_own_repositories() {
    let user = User::new();
    upstream(&user, &[]).git(["clone", "--quiet", "--bare", ".", "../bare"]);
    user.write(".gitconfig", "[safe]\nbareRepository = explicit\n[init]\ndefaultRefFormat = reftable\n");
    for repo in ["bare".to_owned(), url(&user, "bare")] {
        configure(&user, &repo);
        let mut run = user.command(&["run"]);
        run.envs([("GIT_DEFAULT_REF_FORMAT", "reftable"), ("GIT_DEFAULT_HASH", "sha256")]);
        assert!(printed(&run.output().unwrap(), 0).contains("pass"));
    }
}

#[test]
fn a_sha256_repository_is_refused_as_such() {
    let user = User::new();
    let repository = Repository::init_with(&user.path("upstream"), &["--object-format=sha256"]);
    repository.git(["commit", "--quiet", "--allow-empty", "--message", "Begin"]);
    for (repo, command) in
        [("upstream".to_owned(), "scan"), ("upstream".to_owned(), "run"), (url(&user, "upstream"), "run")]
    {
        configure(&user, &repo);
        let message = user.stderr_of(&[command], 2);
        assert!(message.contains("SHA-256") && message.contains("fast-export"), "{message}");
    }
}

#[test]
fn a_partial_clone_builds_what_it_has_and_is_named_where_it_lacks_files() {
    let user = User::new();
    let upstream = upstream(&user, &[]);
    upstream.commit("Rename", &[("emit_ia32.c", "void emit_code(void) {}\n")]);
    upstream.git(["config", "uploadpack.allowFilter", "true"]);
    upstream.git(["clone", "--quiet", "--filter=blob:none", &url(&user, "upstream"), "../partial"]);
    configure(&user, "partial");
    assert!(user.stderr_of(&["scan"], 2).contains("partial clone (blob:none)"));
    user.run(&["run"]);
    let older = printed(&user.command(&["run", "--range", "r3"]).output().unwrap(), 1);
    assert!(older.contains("infra") && older.contains("partial clone"), "{older}");
    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    let warning =
        eventually_blocking("it warns", || Some(user.json(&["status"])[0]["warnings"][0].as_str()?.to_owned()));
    assert!(warning.contains("git fetch --refetch"), "{warning}");
}

#[test]
fn a_mirror_stays_while_git_is_missing_or_broken() {
    let user = User::new();
    upstream(&user, &[]);
    configure(&user, &url(&user, "upstream"));
    let real_git = printed(&user.program("sh").args(["-c", "command -v git"]).output().unwrap(), 0);
    std::fs::create_dir(user.path("tools")).unwrap();
    let git = user.path("tools/git");
    symlink(real_git.trim(), &git).unwrap();
    let mut serve = user.command(&["serve", "--listen", "127.0.0.1:0", "--data", "data"]);
    let _server = Running::serve(serve.env("PATH", user.path("tools")));
    user.await_history();
    user.write("data/mirrors/jit.git/seen", "");

    std::fs::remove_file(&git).unwrap();
    assert!(user.stderr_of(&["sync"], 1).contains("cannot run git"));
    user.write("tools/git", "#!/bin/sh\necho 'cannot load a library' >&2; exit 127\n");
    std::fs::set_permissions(&git, PermissionsExt::from_mode(0o755)).unwrap();
    assert!(user.stderr_of(&["sync"], 1).contains("cannot load a library"));
    assert!(user.path("data/mirrors/jit.git/seen").exists());
}
