//! Checkouts, and when a build tree is kept.

use std::fs::File;
use std::time::{Duration, SystemTime};

use portbot_model::Status;
use portbot_testkit::Repository;

use crate::rig::{Rig, with_and_without_sandbox};

#[test]
fn a_tree_is_kept_until_the_plan_changes_or_a_clean_build_is_asked_for() {
    let rig = Rig::new(&[]);
    let steps =
        "[build]\nrun = 'git rev-parse HEAD >> seen'\n[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat seen'";
    let first = rig.lease("host", steps);
    let second = rig.upstream.commit("Change", &[("file", "")]);
    assert!(rig.run(&first).report.clean);
    let mut lease = rig.lease("host", steps);
    assert_eq!(rig.run(&lease).output("unit"), format!("{}\n{second}\n", first.commit));
    lease.plan.target.cflags = "-O1".to_owned();
    assert_eq!(rig.run(&lease).output("unit"), format!("{second}\n"));
    lease.clean = true;
    assert_eq!(rig.run(&lease).output("unit"), format!("{second}\n"));
}

#[test]
fn a_failed_incremental_build_is_tried_clean_before_the_commit_is_blamed() {
    let rig = Rig::new(&[("a.c", "int a;")]);
    let steps = "[build]\nrun = 'mkdir out && $CC -c a.c'";
    rig.host(steps);
    let report = rig.host(steps).report;
    assert_eq!((report.status, report.clean), (Status::Pass, true));
    rig.upstream.commit("Change", &[("a.c", "int a = missing;")]);
    let report = rig.host(steps).report;
    assert_eq!((report.status, report.clean), (Status::BuildError, true));
    assert!(report.reason.contains("missing"), "{}", report.reason);
}

#[test]
fn submodules_follow_the_commit_whatever_a_step_did_to_git_files() {
    let rig = Rig::new(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../library\n")]);
    let steps =
        "[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat lib/version; rm -r .git lib/.git; git init -q lib'";
    for version in ["one", "two"] {
        let pinned = Repository::init(&rig.path("library")).commit("Change", &[("version", version)]);
        rig.upstream.git(["update-index", "--add", "--cacheinfo", &format!("160000,{pinned},lib")]);
        rig.upstream.git(["commit", "--quiet", "--message", "Move the submodule"]);
        let ran = rig.host(steps);
        assert_eq!((&*ran.output("unit"), ran.report.clean), (version, version == "one"));
    }
}

#[test]
fn a_checkout_keeps_nothing_of_a_submodule_that_moved_or_went() {
    let rig = Rig::new(&[]);
    rig.add_submodule("lib");
    let versions =
        || rig.host("[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'find . -name version'").output("unit");
    assert_eq!(versions(), "./lib/version\n");
    let changes = [
        (&["mv", "lib", "dep"][..], "./dep/version\n"),
        (&["config", "--file", ".gitmodules", "submodule.lib.update", "none"], ""),
        (&["config", "--file", ".gitmodules", "submodule.lib.update", "checkout"], "./dep/version\n"),
        (&["rm", "--force", "dep"], ""),
    ];
    for (change, expected) in changes {
        rig.upstream.git(change);
        rig.upstream.commit("Change", &[]);
        assert_eq!(versions(), expected, "{change:?}");
    }
}

#[test]
fn new_attributes_reach_files_that_did_not_change() {
    let rig = Rig::new(&[("text", "a\n")]);
    let steps = "[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat text'";
    assert_eq!(rig.host(steps).output("unit"), "a\n");
    rig.upstream.commit("Change", &[(".gitattributes", "text eol=crlf\n")]);
    assert_eq!(rig.host(steps).output("unit"), "a\r\n");
}

#[test]
fn a_step_may_run_gits_own_submodule_commands() {
    let rig = Rig::new(&[]);
    let pinned = rig.add_submodule("lib").head();
    let steps = "[build]
        run = 'git submodule update --init && git submodule sync && git submodule update --init --force --recursive'
        [[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'git submodule status | cut -c -45; git status --short'";
    for clean in [true, false] {
        let ran = rig.host(steps);
        assert_eq!((ran.output("unit").trim_end(), ran.report.clean), (&*format!(" {pinned} lib"), clean));
    }
}

#[test]
fn a_tree_that_is_long_unused_is_deleted_and_the_last_takes_the_projects_caches_along() {
    let rig = Rig::new(&[]);
    let steps = "[build]\nrun = 'true'";
    let day = Duration::from_secs(86_400);
    let project = rig.path("data/worker/projects/jit");
    let age = |target: &str| {
        let tree = File::open(project.join("trees").join(target).join("0")).unwrap();
        tree.set_modified(SystemTime::now() - 2 * day).unwrap();
        rig.runner.clear_trees_older_than(day);
    };
    rig.host(steps);
    rig.run(&rig.lease("x87", steps));
    age("x87");
    assert!(!project.join("trees/x87/0").exists() && !rig.host(steps).report.clean);
    age("host");
    assert!(!project.exists());
    let report = rig.host(steps).report;
    assert_eq!((report.status, report.clean), (Status::Pass, true));
}

#[test]
fn what_prepare_puts_beside_a_named_checkout_reaches_the_build_and_stays() {
    with_and_without_sandbox(|sandbox| {
        let rig = Rig::new(&[]);
        let steps = format!(
            "{sandbox}[checkout]\nfolder = 'v8'\n[prepare]\nrun = 'basename $PWD >>../.gclient'
            [build]\nrun = 'cp ../.gclient ../v8/seen'\n[[tests]]\nname = 't'\nformat = 'exit'\nrun = 'cat seen'"
        );
        assert_eq!([rig.host(&steps).output("t"), rig.host(&steps).output("t")], ["v8\n", "v8\nv8\n"]);
    });
}

#[test]
fn a_link_in_place_of_the_checkout_is_not_followed() {
    let rig = Rig::new(&[("file", "")]);
    std::fs::create_dir(rig.path("outside")).unwrap();
    let replace = format!("run = 'cd ..; rm -r source; ln -s {} source'", rig.path("outside").display());
    for _ in 0..2 {
        assert_eq!(
            rig.host(&format!("[build]\nrun = 'true'\n[[tests]]\nname = 't'\nformat = 'exit'\n{replace}")).outcomes(),
            "t pass"
        );
    }
    assert!(rig.host(&format!("[build]\n{replace}")).report.reason.ends_with("replaced the checkout's folder"));
    assert_eq!(std::fs::read_dir(rig.path("outside")).unwrap().count(), 0);
}

#[test]
fn excluded_files_and_submodules_are_left_out_and_do_not_look_deleted() {
    let rig = Rig::new(&[("t/big/a", ""), ("t/kept", ""), ("src/deep/b.bin", ""), ("src/t/big", "")]);
    rig.add_submodule("lib");
    std::fs::remove_dir_all(rig.path("library")).unwrap();
    let steps = "[checkout]\nexclude = ['t/big', '**/*.bin', 'lib']
        [[tests]]\nname = 't'\nformat = 'exit'\nrun = 'find * -type f | sort; git status --short'";
    assert_eq!(rig.host(steps).output("t"), "src/t/big\nt/kept\n");
    rig.upstream.commit("Change", &[("t/big/new", ""), ("t/new", "")]);
    assert_eq!(rig.host(steps).output("t"), "src/t/big\nt/kept\nt/new\n");
}
