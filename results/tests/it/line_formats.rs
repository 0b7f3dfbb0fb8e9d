//! Reports that are read line by line.

use portbot_model::config::ReportFormat;
use portbot_results::report::parse;

use crate::{assert_incomplete, detect, outcomes};

#[test]
fn dejagnu_needs_its_summary() {
    let cases = "Test run by builder on Monday\nPASS: a\nUNRESOLVED: b\nKFAIL: c\nUNSUPPORTED: d\nWARNING: e\n";
    let report = detect(format!("{cases}\n\t\t=== gcc Summary ===\n\n# of expected passes\t1\n"));
    assert_eq!(outcomes(&report), ["a pass", "b fail", "c xfail", "d skip"]);
    assert_eq!((report.format, report.incomplete), (ReportFormat::DejaGnu, None));
    assert_incomplete(&detect(cases), "no summary");
}

#[test]
fn dejagnu_boards_are_variants() {
    let report =
        detect("Schedule of variations:\n  unix\n  sim\nRunning target unix\nPASS: a\nRunning target sim\nFAIL: a\n");
    assert_eq!(report.results().map(|case| case.variant).collect::<Vec<_>>(), ["unix", "sim"]);
}

#[test]
fn a_jtreg_summary_has_a_status_on_each_line() {
    let text = "A.java#id0  Passed. Execution successful\nB.sh  Error. Program `sh' timed out\nC.java\u{a0}Not run.\n\
                D.java  Passed. Skipped: no fpu\nE.java  Failed. Execution failed\n";
    let report = detect(text);
    assert_eq!(outcomes(&report), ["A.java#id0 pass", "B.sh timeout", "C.java skip", "D.java skip", "E.java fail"]);
    assert_eq!(report.incomplete, None);
    assert_incomplete(&detect(format!("{text}F.java  Fai")), "line 6");
    assert_incomplete(&detect(format!("{text}F.java  Fai\nKilled\n")), "line 6");
}

#[test]
fn v8_verbose_lines_of_both_ages_are_read() {
    let old = "Starting s/a...\nDone running s/a: pass\nDone running s/b: FAIL\n";
    let report =
        detect(format!("{old}=== s/b ===\n--- stdout ---\nslow\n--- TIMEOUT ---\n===\n=== 1 tests failed\n===\n"));
    assert_eq!(outcomes(&report), ["s/a pass", "s/b timeout"]);
    assert_eq!((&*report.cases[1].detail, report.incomplete), ("slow", None));
    assert_incomplete(&detect(old), "closing line");

    let report = detect("s/a default: FAIL PASS\ns/a stress: CRASH\n=== 2 tests failed\n");
    assert_eq!(
        (outcomes(&report), &*report.cases[1].variant),
        (vec!["s/a flaky".to_owned(), "s/a crash".to_owned()], "stress")
    );
}

#[test]
fn v8_verbose_output_goes_to_the_variant_that_it_names() {
    let blocks = "=== s/a default ===\nslow\n--- TIMEOUT ---\n=== s/a stress ===\nwrong\n";
    let report = detect(format!("s/a default: FAIL\ns/a stress: FAIL\n{blocks}=== 2 tests failed\n"));
    assert_eq!(outcomes(&report), ["s/a timeout", "s/a fail"]);
    assert_eq!((&*report.cases[0].detail, &*report.cases[1].detail), ("slow", "wrong"));
}

#[test]
fn a_dejagnu_summary_does_not_make_up_for_a_stop_or_for_missing_lines() {
    let sum = |middle: &str, counts: &str| detect(format!("PASS: a\n{middle}\n=== jit Summary ===\n{counts}\n"));
    let one = "# of expected passes 1";
    assert_eq!(sum("ERROR: the board was slow", one).incomplete, None);
    assert_incomplete(&sum("ERROR: (DejaGnu) proc \"x\" does not exist.", one), "line 2");
    assert_incomplete(&sum("got a TERM signal, terminated", one), "line 2");
    assert_incomplete(&sum("", "# of expected passes 7"), "7 expected passes, but the report names 1");
    assert_incomplete(&sum("", "# of unresolved testcases 1"), "names 0");
    assert_incomplete(&sum("", ""), "no counts");
}

#[test]
fn v8_verbose_counts_must_agree_with_its_lines() {
    let lines = "s/a default: PASS\ns/b default: FAIL\n";
    let closed = |last: &str| detect(format!("{lines}=== 1 tests failed\n{last}\n"));
    assert_eq!(closed(">>> 1 base tests produced 2 (200%) non-filtered tests\n>>> 2 tests ran").incomplete, None);
    assert_incomplete(&closed(">>> 9 base tests produced 9 (100%) non-filtered tests"), "had 9 tests");
    assert_incomplete(&closed(">>> 3 tests ran"), "had 3 tests");
    assert_incomplete(&closed("WARNING:root:SIGTERM received, early abort..."), "interrupted");
    assert_incomplete(&detect(format!("{lines}=== 2 tests failed\n")), "names 1");
}

#[test]
fn v8_verbose_blocks_without_a_variant_come_in_the_order_of_the_results() {
    let results = "s/a default: FAIL PASS\ns/a stress: FAIL\ns/a future: FAIL\n";
    let blocks = "=== s/a (flaky) ===\n--- TIMEOUT ---\n=== s/a ===\n--- TIMEOUT ---\n=== s/a ===\nwrong\n";
    let report = detect(format!("{results}{blocks}=== 3 tests failed\n"));
    assert_eq!(outcomes(&report), ["s/a flaky", "s/a timeout", "s/a fail"]);
}

#[test]
fn another_runners_output_is_refused_with_its_cure() {
    for (text, cure) in [
        ("PASS: a\nERROR: b\n# TOTAL: 2\n", "Automake"),
        ("    Start 1: a\n1/2 Test #1: a ....***Failed 0.1 sec\n1..1\nok 1 quoted\n", "--output-junit"),
        ("1/1 jit:unit OK 0.01s\n", "testlog.junit.xml"),
        ("ok  \texample.org/jit\t0.01s\n", "gotestsum"),
        ("==== test session starts ====\n", "--junitxml"),
        ("    Start 1: a\n[==========] Running 1 test from 1 test suite.\n", "--output-junit"),
        ("Test results: passed: 3\n", "summary.txt"),
        ("<?xml version='1.0'?>\n<test-run id='2'>\n", "JUnit"),
    ] {
        for format in [ReportFormat::Auto, ReportFormat::DejaGnu] {
            let report = parse(format, None, text.as_bytes()).unwrap();
            assert_incomplete(&report, cure);
            assert_eq!((report.format, report.cases), (ReportFormat::Auto, vec![]));
        }
    }
}

#[test]
fn a_report_is_still_read_beside_another_runners_output() {
    for text in [
        "    Start 1: a\n<testsuite><testcase name='a'/></testsuite>\n",
        "=== RUN   TestAdd\n1..1\nok 1 a\n",
        "1..1\n# TOTAL: 1\nok 1 a\n",
    ] {
        let report = detect(text);
        assert_eq!((outcomes(&report), report.incomplete), (vec!["a pass".to_owned()], None), "{text}");
    }
}
