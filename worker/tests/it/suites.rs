//! How a suite's output and exit status become results.

use portbot_model::api::Expectation;
use portbot_model::{Outcome, Purpose, Status};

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
        # Each waits for the other, so their lines would interleave.
        run = 'echo "$TEST"; touch "began $TEST"; until [ "$(ls began* | wc -l)" = 2 ]; do :; done; echo "$TARGET"'"#,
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
    lease.purpose = Purpose::Probe;
    lease.only = vec!["unit/off".to_owned(), "unit/bad".to_owned()];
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

const LISTS: &str = "[[lists]]\nfiles = ['*.status']\nformat = 'v8-status'\n[[tests]]\nname = 'unit'\n";

#[test]
fn a_skip_rule_changes_nothing_for_a_test_that_ran() {
    let rig = Rig::new(&[("unit.status", "[[ALWAYS, {'*': [SKIP]}]]")]);
    let ran = rig.host(&format!("{LISTS}run = 'echo 1..2; echo not ok 1 a; echo ok 2 b'"));
    assert_eq!((&*ran.outcomes(), ran.report.status), ("unit/a fail, unit/b pass", Status::Fail));
}

#[test]
fn a_rule_excuses_only_the_kind_of_failure_that_it_names() {
    let rules = "[[ALWAYS, {'*': [FAIL], 'segv-2': [CRASH], 'hang-2': [PASS, TIMEOUT]}]]";
    let test = "case $TEST in exit) exit 1;; abort) kill -ABRT $$;; segv*) kill -SEGV $$;; *) exec sleep 600;; esac";
    let ran = Rig::new(&[("unit.status", rules), ("test.sh", test)]).host(&format!(
        "{LISTS}list = 'printf \"%s\\n\" exit abort segv-1 segv-2 hang-1 hang-2'\nrun = 'sh test.sh'\ntimeout = '3s'"
    ));
    let outcomes = ran.outcomes().replace("unit/", "");
    assert_eq!(outcomes, "exit xfail, abort xfail, segv-1 crash, segv-2 xfail, hang-1 timeout, hang-2 xfail");
}

#[test]
fn an_expected_failure_excuses_no_crash_that_a_wrapper_hides() {
    let rules = "[[ALWAYS, {'status': [FAIL], 'notice': [FAIL], 'known': [CRASH], 'own': [FAIL]}]]";
    let test = "case $TEST in
        notice) echo 'qemu: uncaught target signal 4 (Illegal instruction)'; exit 2;;
        own) exit 255;;
        *) exit 139;;
    esac";
    let ran = Rig::new(&[("unit.status", rules), ("test.sh", test)])
        .host(&format!("{LISTS}list = 'printf \"%s\\n\" status notice known own unlisted'\nrun = 'sh test.sh'"));
    assert_eq!(
        ran.outcomes().replace("unit/", ""),
        "status crash, notice crash, known xfail, own xfail, unlisted fail"
    );
    assert_eq!(ran.test("unit/status").detail, "SIGSEGV");
}

#[test]
fn lists_are_read_with_the_flags_of_the_build_that_the_suite_runs() {
    let rules = "[['not has_webassembly', {'wasm': [SKIP]}], ['asan', {'big': [SKIP]}]]";
    let rig =
        Rig::new(&[("unit.status", rules), ("lite", r#"{"has_webassembly": false}"#), ("asan", r#"{"asan": true}"#)]);
    let outcomes = |run: &str, build: &str| {
        rig.host(&format!("{LISTS}list = 'echo wasm; echo big'\nrun = '{run}'\n[build]\nrun = '{build}'")).outcomes()
    };
    assert_eq!(outcomes("true", "true"), "unit/wasm pass, unit/big pass");
    let both = "for it in lite asan; do mkdir -p out/$it; cp $it out/$it/v8_build_config.json; done";
    assert_eq!(outcomes("test -d out/lite", both), "unit/wasm skip, unit/big pass");
    assert_eq!(outcomes("test -d out/asan", both), "unit/wasm pass, unit/big skip");
}

#[test]
fn v8s_verbose_lines_say_what_was_expected_under_their_own_variant() {
    let rules = "[[ALWAYS, {'bad': [FAIL], 'mended': [FAIL], 'hung': [FAIL], 'unsure': [PASS, FAIL]}],
        ['variant == future', {'new': [FAIL]}]]";
    let lines = "s/bad default: PASS\ns/mended default: FAIL\ns/hung default: FAIL\ns/unsure default: PASS\n\
        s/new default: FAIL\ns/new future: PASS\n=== s/hung ===\n--- TIMEOUT ---\n=== 3 tests failed\n";
    let ran = Rig::new(&[("s.status", rules), ("lines", lines)]).host(&format!("{LISTS}run = 'cat lines; exit 1'"));
    let outcomes = ran.outcomes().replace("unit/s/", "");
    assert_eq!(outcomes, "bad xfail, mended xpass, hung timeout, unsure xfail, new fail, new xfail");
}

#[test]
fn no_rule_excuses_what_v8s_json_calls_unexpected() {
    let json = r#"{"results": [{"name": "s/a", "result": "FAIL", "expected": ["PASS"]}], "test_total": 7}"#;
    let rig = Rig::new(&[("s.status", "[[ALWAYS, {'a': [FAIL]}]]"), ("json", json)]);
    let ran = rig.host(&format!("{LISTS}run = 'cat json'"));
    assert_eq!((&*ran.outcomes(), ran.report.steps.last().unwrap().tests_counted), ("unit/s/a fail", Some(7)));
}

#[test]
fn a_runner_is_told_which_tests_are_wanted_and_their_names_stay_text() {
    let runner = r#"[ "$ONLY_TESTS" = "$(cat "$ONLY_TESTS_FILE")" ] || exit 9
        grep -vxFf "$SKIP_TESTS_FILE" names | if [ -n "$ONLY_TESTS" ]; then grep -xFf "$ONLY_TESTS_FILE"; else cat; fi >chosen
        [ -s chosen ] || { echo 'no such test' >&2; exit 2; }
        sed 's/^/ok - /' chosen; echo "1..$(wc -l <chosen)""#;
    let rig = Rig::new(&[("names", "a\n$(false) *; 'b'\nc\n"), ("run.sh", runner)]);
    let outcomes = |only: &[&str]| {
        let mut lease = rig.lease("host", "[[tests]]\nname = 'unit'\nformat = 'tap'\nrun = 'sh run.sh'");
        lease.only = only.iter().map(|id| id.to_string()).collect();
        lease.expectations = vec![expectation("unit/c", &[Outcome::Skip])];
        rig.run(&lease).outcomes().replace("unit/", "")
    };
    assert_eq!(outcomes(&["unit/$(false) *; 'b'", "unit/c"]), "$(false) *; 'b' pass, c pass");
    for all in [&[][..], &["unit", "unit/a"], &["unit/unborn"]] {
        assert_eq!(outcomes(all), "a pass, $(false) *; 'b' pass", "{all:?}");
    }
}

#[test]
fn a_slow_test_gets_four_times_the_limit() {
    let rig = Rig::new(&[("unit.status", "[['arch == x87', {'a': [SLOW]}], [ALWAYS, {'b*': [FAIL, SLOW]}]]")]);
    let ran = rig.host(&format!("{LISTS}list = 'echo a; echo big'\nrun = 'exec sleep 600'\ntimeout = '1s'"));
    assert_eq!(["unit/a", "unit/big"].map(|id| &*ran.test(id).detail), ["timed out after 1s", "timed out after 4s"]);
}

#[test]
fn a_test_with_no_variants_runs_under_one() {
    let rig = Rig::new(&[("unit.status", "[[ALWAYS, {'a': [PASS, NO_VARIANTS]}]]")]);
    let outcomes = |variants: &str| {
        let steps = "[variants]\ndefault.flags = '-d'\nplain = {}\ngc.flags = '-g'\nopt.flags = '-o'";
        let ran = rig.host(&format!("{LISTS}list = 'echo a; echo b'\nrun = 'true'\nvariants = [{variants}]\n{steps}"));
        ran.outcomes().replace("unit/", "")
    };
    assert_eq!(outcomes("'plain', 'default'"), "a skip, b pass, a pass, b pass");
    assert_eq!(outcomes("'gc', 'plain'"), "a skip, b pass, a pass, b pass");
    assert_eq!(outcomes("'gc', 'opt'"), "a pass, b pass, a skip, b pass");
}

fn expectation(test: &str, outcomes: &[Outcome]) -> Expectation {
    let (reason, actor) = ("Known.".to_owned(), "ana".to_owned());
    Expectation { test: test.to_owned(), variants: Vec::new(), outcomes: outcomes.to_vec(), reason, actor, at: 0 }
}

#[test]
fn a_recorded_expectation_excuses_only_what_it_names_and_not_in_a_job_that_asks_for_the_test() {
    let test = "case $TEST in mended) ;; abort) kill -ABRT $$;; hidden | known) exit 139;; *) exit 1;; esac";
    let rig = Rig::new(&[("test.sh", test)]);
    let mut lease = rig.lease(
        "host",
        r#"[[tests]]
        name = "unit"
        list = 'printf "%s\n" wrong mended abort hidden known off'
        run = "sh test.sh"
        [[tests]]
        name = "smoke"
        format = "exit"
        run = "exit 139""#,
    );
    lease.expectations = vec![
        expectation("unit/*", &[Outcome::Fail]),
        expectation("unit/known", &[Outcome::Crash]),
        expectation("unit/off", &[Outcome::Skip]),
        expectation("smoke", &[Outcome::Fail]),
    ];
    let ran = rig.run(&lease);
    assert_eq!(
        ran.outcomes().replace("unit/", ""),
        "wrong xfail, mended xpass, abort crash, hidden crash, known xfail, off skip, smoke crash"
    );
    assert_eq!(ran.test("unit/off").detail, "ana disabled unit/off: Known.");
    lease.only = vec!["unit/wrong".to_owned(), "unit/off".to_owned()];
    assert_eq!(rig.run(&lease).outcomes(), "unit/wrong fail, unit/off fail");
}

#[test]
fn a_console_test_that_never_ends_gets_the_commands_own_ending() {
    let rig = Rig::new(&[("begin", "[==========] Running 1 test from 1 test suite.\n[ RUN      ] Asm.Add\n")]);
    for (then, timeout, outcome, detail) in
        [("kill -ILL $$", "1h", "crash", "SIGILL"), ("sleep 900", "3s", "timeout", "timed out after 3s")]
    {
        let ran = rig.host(&format!("[[tests]]\nname = 'unit'\nrun = 'cat begin; {then}'\ntimeout = '{timeout}'"));
        assert_eq!(ran.outcomes(), format!("unit/Asm.Add {outcome}"));
        assert_eq!(ran.test("unit/Asm.Add").detail, detail);
    }
}

#[test]
fn a_runner_that_matches_no_wanted_name_runs_everything() {
    let runner = r#"if [ -n "$ONLY_TESTS" ]; then echo 1..0; else echo 1..1; echo not ok - a; fi"#;
    let rig = Rig::new(&[("run.sh", runner)]);
    let mut lease = rig.lease("host", "[[tests]]\nname = 'unit'\nformat = 'tap'\nrun = 'sh run.sh'");
    lease.only = vec!["unit/a".into()];
    assert_eq!(rig.run(&lease).outcomes(), "unit/a fail");
}

#[test]
fn a_crash_that_the_runner_reported_is_not_also_the_suites() {
    let runner = "echo 1..1; echo not ok - a; echo 'qemu: uncaught target signal 11 (Segmentation fault)' >&2; echo done >&2; exit 1";
    let rig = Rig::new(&[("run.sh", runner)]);
    let mut lease = rig.lease("host", "[[tests]]\nname = 'unit'\nformat = 'tap'\nrun = 'sh run.sh'");
    lease.expectations = vec![expectation("unit/a", &[Outcome::Fail, Outcome::Crash])];
    assert_eq!(rig.run(&lease).outcomes(), "unit/a xfail");
}
