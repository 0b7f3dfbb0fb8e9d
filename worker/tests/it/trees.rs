//! Checkouts, and when a build tree is kept.

use std::fs::File;
use std::time::{Duration, SystemTime};

use portbot_model::Status;

use crate::bench::{Bench, commit, git};

#[test]
fn a_tree_is_kept_until_the_plan_changes_or_a_clean_build_is_asked_for() {
    let bench = Bench::new(&[]);
    let steps =
        "[build]\nrun = 'git rev-parse HEAD >> seen'\n[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat seen'";
    let first = bench.lease("host", steps);
    let second = commit(&bench.path("upstream"), &[("file", "")]);
    assert!(bench.run(&first).report.clean);
    let mut lease = bench.lease("host", steps);
    assert_eq!(bench.run(&lease).output("unit"), format!("{}\n{second}\n", first.commit));
    lease.plan.target.cflags = "-O1".to_owned();
    assert_eq!(bench.run(&lease).output("unit"), format!("{second}\n"));
    lease.clean = true;
    assert_eq!(bench.run(&lease).output("unit"), format!("{second}\n"));
}

#[test]
fn a_failed_incremental_build_is_tried_clean_before_the_commit_is_blamed() {
    let (bench, steps) = (Bench::new(&[("a.c", "int a;")]), "[build]\nrun = 'mkdir out && $CC -c a.c'");
    bench.host(steps);
    let report = bench.host(steps).report;
    assert_eq!((report.status, report.clean), (Status::Pass, true));
    commit(&bench.path("upstream"), &[("a.c", "int a = missing;")]);
    let report = bench.host(steps).report;
    assert_eq!((report.status, report.clean), (Status::BuildError, true));
    assert!(report.reason.contains("missing"), "{}", report.reason);
}

#[test]
fn submodules_follow_the_commit_whatever_a_step_did_to_git_files() {
    let bench = Bench::new(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../library\n")]);
    let steps = "[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat lib/version; rm .git lib/.git; git init -q lib'";
    for version in ["one", "two"] {
        let pinned = commit(&bench.path("library"), &[("version", version)]);
        git(&bench.path("upstream"), &["update-index", "--add", "--cacheinfo", &format!("160000,{pinned},lib")]);
        commit(&bench.path("upstream"), &[]);
        let ran = bench.host(steps);
        assert_eq!((&*ran.output("unit"), ran.report.clean), (version, version == "one"));
    }
}

#[test]
fn a_tree_that_is_long_unused_is_deleted_and_the_last_takes_the_projects_caches_along() {
    let (bench, steps, day) = (Bench::new(&[]), "[build]\nrun = 'true'", Duration::from_secs(86_400));
    let project = bench.path("data/worker/projects/jit");
    let age = |target: &str| {
        let tree = File::open(project.join("trees").join(target).join("0")).unwrap();
        tree.set_modified(SystemTime::now() - 2 * day).unwrap();
        bench.runner.clear_trees_older_than(day);
    };
    bench.host(steps);
    bench.run(&bench.lease("x87", steps));
    age("x87");
    assert!(!project.join("trees/x87/0").exists() && !bench.host(steps).report.clean);
    age("host");
    assert!(!project.exists());
    let report = bench.host(steps).report;
    assert_eq!((report.status, report.clean), (Status::Pass, true));
}
