//! When a build is kept, reused or made again.

use std::fs;

use portbot_model::Status;
use portbot_model::api::{Lease, REUSED_BUILD};

use crate::rig::{Ran, Rig, with_and_without_sandbox};

/// Says so when it starts from nothing, and then runs the commit's `build.sh`.
fn build() -> String {
    "[build]\nrun = '[ -e built ] || echo from nothing; touch built; sh build.sh'\n".to_owned()
}

fn count(ran: &Ran, line: &str) -> usize {
    String::from_utf8_lossy(&ran.log).lines().filter(|it| *it == line).count()
}

fn clean_builds(ran: &Ran) -> usize {
    count(ran, "from nothing")
}

#[test]
fn limits_and_suites_do_not_shape_a_build_unless_the_suite_is_the_build() {
    let rig = Rig::new(&[("build.sh", "")]);
    let suite = |run: &str, limit: &str| format!("[[tests]]\nname = 't'\nformat = 'exit'\nrun = '{run}'\n{limit}\n");
    let is_clean = |steps: String| rig.host(&steps).report.clean;
    assert!(is_clean(build() + &suite("true", "")));
    assert!(!is_clean(build() + "timeout = '9h'\n" + &suite(":", "timeout = '5m'") + "[sandbox]\nmemory = '3 GiB'"));
    assert!(is_clean(build() + "env.MODE = 'debug'\n" + &suite(":", "")));
    assert!(is_clean(suite("true", "")));
    assert!(!is_clean(suite("true", "timeout = '5m'")));
    assert!(is_clean(suite(":", "")));
}

#[test]
fn an_error_that_a_clean_build_has_shown_costs_no_other() {
    let rig = Rig::new(&[("build.sh", "$CC -c a.c"), ("a.c", "int a;")]);
    rig.host(&build());
    let costs = |source: &str| {
        rig.upstream.commit("Change", &[("a.c", source)]);
        let ran = rig.host(&build());
        (ran.report.status, clean_builds(&ran), ran.report.clean)
    };
    assert_eq!(costs("int a = f1;"), (Status::BuildError, 1, true));
    assert_eq!(costs("\n\nint a  = f1;"), (Status::BuildError, 0, false));
    assert_eq!(costs("int a = f2;"), (Status::BuildError, 1, true));
    assert_eq!(costs("int a;"), (Status::Pass, 0, false));
    assert_eq!(costs("int a = f2;"), (Status::BuildError, 1, true));
}

#[test]
fn the_reason_is_the_first_error_however_much_follows() {
    let script = "echo 'a.c:1: error: the cause'; seq -f 'a.c:%g: error: a consequence' 50000; exit 1";
    assert_eq!(Rig::new(&[("build.sh", script)]).host(&build()).report.reason, "build: a.c:1: error: the cause");
}

#[test]
fn a_build_that_timed_out_goes_on_without_its_half_written_files() {
    let script = "[ -e first ] || { echo made first; echo whole >first; }
        [ -e second ] && exit
        exec 3>>.ninja_log 4>open; echo logged >&3; echo half >&4
        echo half >closed; touch -d '1 minute' closed; touch second
        sleep 86400";
    with_and_without_sandbox(|sandbox| {
        let rig = Rig::new(&[("build.sh", script)]);
        let test = "[[tests]]\nname = 't'\nformat = 'exit'\nrun = 'cat first .ninja_log open closed 2>&-; true'";
        let lease = Lease { clean: true, ..rig.lease("host", &format!("{sandbox}{}silence = '2s'\n{test}", build())) };
        let stopped = rig.run(&lease);
        assert_eq!((stopped.report.status, clean_builds(&stopped)), (Status::Infra, 1));
        assert!(stopped.report.reason.ends_with("raise `silence`"), "{}", stopped.report.reason);
        let resumed = rig.run(&lease);
        assert_eq!((clean_builds(&resumed), count(&resumed, "made first"), resumed.report.clean), (0, 0, true));
        assert_eq!(resumed.output("t"), "whole\nlogged\n");
    });
}

#[test]
fn an_outage_keeps_the_build_even_in_a_job_that_must_be_clean() {
    let rig = Rig::new(&[("build.sh", "")]);
    let outage = rig.path("outage");
    let steps = format!("[prepare]\nsandbox = false\nrun = '[ ! -e {} ]'\n{}", outage.display(), build());
    rig.host(&steps);
    rig.upstream.commit("Change", &[]);
    fs::write(&outage, "").unwrap();
    for clean in [false, true] {
        assert_eq!(rig.run(&Lease { clean, ..rig.lease("host", &steps) }).report.status, Status::Infra);
    }
    fs::remove_file(outage).unwrap();
    let ran = rig.host(&steps);
    assert_eq!((ran.report.status, clean_builds(&ran)), (Status::Pass, 0));
}

#[test]
fn a_first_prepare_that_broke_off_is_not_gone_on_with() {
    let rig = Rig::new(&[("build.sh", "[ -e deps/whole ]")]);
    let outage = rig.path("outage");
    let fetch = format!("[ -d deps ] || {{ mkdir deps; [ ! -e {} ] && touch deps/whole; }}", outage.display());
    let steps = format!("[prepare]\nsandbox = false\nrun = '{fetch}'\n{}", build());
    fs::write(&outage, "").unwrap();
    assert_eq!(rig.host(&steps).report.status, Status::Infra);
    fs::remove_file(outage).unwrap();
    let ran = rig.host(&steps);
    assert_eq!((ran.report.status, clean_builds(&ran)), (Status::Pass, 1));
}

#[test]
fn an_error_that_lies_further_into_a_build_than_its_timeout_is_reported() {
    let rig =
        Rig::new(&[("build.sh", "[ -e slow ] || { touch slow; sleep 86400; }; echo 'a.c:1: error: late'; exit 1")]);
    let steps = build() + "silence = '1s'";
    let statuses = [(); 3].map(|()| rig.host(&steps).report.status);
    assert_eq!(statuses, [Status::Infra, Status::Infra, Status::BuildError]);
}

#[test]
fn a_prepare_that_only_works_in_an_empty_tree_gets_one() {
    let rig = Rig::new(&[("build.sh", "")]);
    for _ in 0..2 {
        let report = rig.host(&format!("[prepare]\nrun = 'mkdir deps'\n{}", build())).report;
        assert_eq!((report.status, report.clean), (Status::Pass, true));
    }
}

#[test]
fn a_clean_build_is_tested_again_as_it_was_built() {
    let rig = Rig::new(&[("build.sh", "echo program >out")]);
    let repeat = |test: &str, reuse| {
        let steps = format!("{}[[tests]]\nname = 't'\nformat = 'exit'\nrun = '{test}'", build());
        let ran = rig.run(&Lease { clean: true, reuse, ..rig.lease("host", &steps) });
        assert_eq!((ran.report.status, ran.report.clean), (Status::Pass, true));
        assert_eq!(ran.report.steps[0].name == REUSED_BUILD, clean_builds(&ran) == 0);
        clean_builds(&ran)
    };
    let litter = "mkdir left ../beside ~/home && touch left/file && grep -x program out";
    assert_eq!([repeat(litter, true), repeat(litter, true), repeat(litter, false)], [1, 0, 1]);
    for damage in ["echo other >out", "rm out"] {
        assert_eq!([repeat(damage, true), repeat(litter, true)], [0, 1], "{damage}");
    }
    rig.upstream.commit("Change", &[]);
    assert!(!rig.host(&build()).report.clean);
    assert_eq!(repeat(litter, true), 1);
}

#[test]
fn downloads_outlive_a_wipe_and_only_prepare_writes_them() {
    let rig = Rig::new(&[]);
    let steps = "[prepare]\nrun = 'echo fetched >>$DOWNLOADS/log'
        [[tests]]\nname = 't'\nformat = 'exit'\nrun = 'cat $DOWNLOADS/log; ! touch $DOWNLOADS/other 2>&-'";
    let lease = Lease { clean: true, ..rig.lease("host", steps) };
    rig.run(&lease);
    let ran = rig.run(&lease);
    assert_eq!((&*ran.outcomes(), &*ran.output("t")), ("t pass", "fetched\nfetched\n"));
}
