//! How a suite's output and exit status become results.

use portbot_model::{Purpose, Status};

use crate::rig::Rig;

fn tap(script: &str) -> crate::rig::Ran {
    Rig::new(&[("test.sh", script)]).host("[[tests]]\nname = 'unit'\nformat = 'tap'\nrun = 'sh test.sh'")
}

#[test]
fn a_cut_off_or_empty_report_is_never_green() {
    assert_eq!(tap("echo 1..2; echo ok 1 a").report.status, Status::Incomplete);
    assert_eq!(tap("").report.status, Status::Incomplete);
}

#[test]
fn a_failing_exit_with_no_failing_test_fails_the_suite() {
    assert_eq!(tap("echo 1..1; echo ok 1 a; exit 3").outcomes(), "unit/a pass, unit fail");
}

#[test]
fn a_pass_never_hides_a_failure_of_the_same_name() {
    assert_eq!(tap("echo 1..2; echo not ok 1 a; echo ok 2 a; exit 1").outcomes(), "unit/a fail");
}

#[test]
fn a_crash_lands_on_the_test_that_was_running() {
    let ran = Rig::new(&[]).host(
        r#"[[tests]]
        name = "unit"
        run = "echo Run a; echo Run b; kill -SEGV $$"
        patterns.start = 'Run (?<test>\w+)'"#,
    );
    assert_eq!(ran.outcomes(), "unit/a pass, unit/b crash");
    assert_eq!((&*ran.output("unit/a"), &*ran.test("unit/b").detail), ("Run a\n", "SIGSEGV"));
}

#[test]
fn listed_names_stay_text_and_each_output_is_one_block() {
    let ran = Rig::new(&[("names", "a\r\n$(false); b\n\na\n")]).host(
        r#"[[tests]]
        name = "unit"
        list = "cat names"
        run = 'echo "$TEST"; sleep 0.1; echo "$TARGET"'"#,
    );
    assert_eq!(ran.outcomes(), "unit/a pass, unit/$(false); b pass");
    assert_eq!(ran.output("unit/$(false); b"), "$(false); b\nhost\n");
}

#[test]
fn stale_reports_and_links_out_of_the_tree_are_not_read() {
    let rig = Rig::new(&[("old.tap", "1..1\nok 1 stale\n")]);
    let outside = rig.path("upstream/old.tap").display().to_string();
    let ran = rig.host(&format!(
        "[[tests]]\nname = 'unit'\nreports = ['*.tap']
        run = 'ln -s {outside} link.tap; (echo 1..1; echo ok 1 fresh) > new.tap'"
    ));
    assert_eq!(ran.outcomes(), "unit/fresh pass");
    assert!(ran.output("unit/fresh").contains("ok 1 fresh"));
}

#[test]
fn lists_disable_tests_except_for_a_probe() {
    let rig = Rig::new(&[("unit.status", "[[ALWAYS, {'off': [SKIP], 'bad': [FAIL], 'mended': [FAIL]}]]")]);
    let mut lease = rig.lease(
        "host",
        "[[lists]]\nfiles = ['*.status']\nformat = 'v8-status'
        [[tests]]\nname = 'unit'\nlist = 'echo off; echo bad; echo mended'\nrun = '[ $TEST != bad ]'",
    );
    let ran = rig.run(&lease);
    assert_eq!(ran.outcomes(), "unit/off skip, unit/bad xfail, unit/mended xpass");
    assert!(ran.report.status == Status::Pass && ran.report.tests.iter().all(|test| test.listed));
    (lease.purpose, lease.only) = (Purpose::Probe, vec!["unit/off".to_owned(), "unit/bad".to_owned()]);
    assert_eq!(rig.run(&lease).outcomes(), "unit/off pass, unit/bad fail");
}

#[test]
fn standard_error_is_in_the_log_but_not_in_the_report() {
    let ran = tap("echo 1..2; printf 'tracing... ' >&2; echo ok 1 a; echo 'not ok 9' >&2; echo not ok 2 b");
    assert_eq!((&*ran.outcomes(), &*ran.report.reason), ("unit/a pass, unit/b fail", ""));
    assert!(ran.output("unit/a").ends_with("ok 1 a\n"));
    assert!(["not ok 9\n", "not ok 2 b\n"].iter().all(|line| ran.output("unit/b").contains(line)));
    assert!(tap("(echo 1..1; echo ok 1 a) >&2").report.reason.contains("add `2>&1`"));
}

#[test]
fn patterns_see_standard_error() {
    let steps = "[[tests]]\nname = 'unit'\nrun = 'echo Run a; echo Run b >&2'\npatterns.start = 'Run (?<test>.)'";
    assert_eq!(Rig::new(&[]).host(steps).outcomes(), "unit/a pass, unit/b pass");
}

#[test]
fn a_crash_is_seen_behind_a_long_report() {
    let ran = tap("echo 1..5001; seq 5000 | sed 's/^/ok /'; sh -c 'kill -SEGV $$'; exit $?");
    assert_eq!(ran.test("unit").detail, "SIGSEGV");
}
