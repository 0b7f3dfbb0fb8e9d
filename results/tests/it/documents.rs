//! Reports that are one document: JUnit, jtreg's XML and V8's JSON.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use portbot_results::report::{MAX_CASES, MAX_DEPTH, Parser};

use crate::{assert_incomplete, detect, outcomes, spanned};

const JUNIT: &str = r#"<?xml version="1.0"?>
<!-- <testsuite> -->
<testsuites tests="99">
  <testsuite name="gc">
    <testcase classname="gc" name="a &amp; é" time="0.5"/>
    <testcase classname="Heap" name="b" time="*"><failure message="x > 1"><![CDATA[<at> &amp; [1]]]></failure></testcase>
    <testcase name="c" status="notrun"/>
    <testcase name="d"><skipped type="todo"/><error/></testcase>
    <testcase name="e"><flakyFailure message="once"/><system-out>
1..1
not ok 1
</system-out></testcase>
  </testsuite>
</testsuites>
"#;

const V8_JSON: &str = r#"[{"arch": "x87", "mode": "release", "results": [
  {"name": "s/a", "variant": "default", "run": 1, "result": "FAIL", "expected": ["PASS"], "stderr": "bad \udce9 \"}"},
  {"name": "s/a", "variant": "default", "run": 2, "result": "PASS", "expected": ["PASS"]},
  {"name": "s/a", "variant": "stress", "run": 1, "result": "CRASH", "expected": ["PASS"], "duration": 1.5},
  {"name": "s/b", "variant": null, "run": 1, "result": "PASS", "expected": ["FAIL"]}
], "slowest_tests": [{"name": "s/c"}], "test_total": 10}]
"#;

#[test]
fn junit_cases_are_counted_and_claims_are_not() {
    let report = detect(JUNIT);
    assert_eq!(outcomes(&report), ["gc.a & é pass", "gc/Heap.b fail", "gc/c skip", "gc/d xfail", "gc/e flaky"]);
    assert_eq!((report.cases[0].duration_ms, report.cases[1].duration_ms), (Some(500), None));
    assert!(report.cases[1].detail.starts_with("x > 1\n<at> &amp; [1]"));
    assert_eq!(spanned(JUNIT, &report, 2), r#"<testcase name="c" status="notrun"/>"#);
    assert_eq!((report.format, report.incomplete), (ReportFormat::Junit, None));
}

#[test]
fn suites_stay_apart_and_a_pass_never_hides_a_failure() {
    let pass = r#"<testcase name="t"/>"#;
    let fail = r#"<testcase name="t"><failure/></testcase>"#;
    for twice in [format!("{pass}{fail}"), format!("{fail}{pass}")] {
        let text = format!(
            r#"<testsuites><testsuite name="a">{twice}</testsuite><testsuite name="b">{pass}</testsuite></testsuites>"#
        );
        let results: Vec<_> = detect(text).results().map(|case| (case.name, case.outcome)).collect();
        assert_eq!(results, [("a/t".to_owned(), Outcome::Fail), ("b/t".to_owned(), Outcome::Pass)]);
    }
}

#[test]
fn jtreg_xml_is_named_by_its_id_and_can_skip() {
    let report = detect(
        r#"<testsuite name="x"><properties><property name="execStatus" value="Passed. Skipped: no fpu"/></properties>
           <testcase classname="gc/A.java#id0" name="A"/></testsuite>"#,
    );
    assert_eq!((outcomes(&report), &*report.cases[0].detail), (vec!["gc/A.java#id0 skip".to_owned()], "no fpu"));
}

#[test]
fn v8_json_judges_by_the_last_run_and_names_no_pass() {
    let report = detect(V8_JSON);
    assert_eq!(outcomes(&report), ["s/a flaky", "s/a crash", "s/b xpass"]);
    assert_eq!((&*report.cases[1].variant, report.cases[1].duration_ms), ("stress", Some(1500)));
    assert!(
        report.cases[0].detail.starts_with("bad ") && spanned(V8_JSON, &report, 2).starts_with(r#"{"name": "s/b""#)
    );
    assert_eq!((report.failures_only, report.unnamed_passes, report.incomplete), (true, 6, None));
}

#[test]
fn v8_json_keeps_a_steady_failure_beside_a_flake_under_other_flags() {
    let run = |(run, result)| format!(r#"{{"name": "s/a", "run": {run}, "result": "{result}", "expected": ["PASS"]}}"#);
    let runs = [(1, "FAIL"), (2, "FAIL"), (1, "FAIL"), (2, "PASS")].map(run).join(", ");
    let report = detect(format!(r#"[{{"arch": "x87", "results": [{runs}], "slowest_tests": []}}]"#));
    assert_eq!(outcomes(&report), ["s/a fail", "s/a flaky"]);
}

#[test]
fn a_document_that_is_cut_anywhere_is_never_green() {
    for (format, text) in [(ReportFormat::Junit, JUNIT), (ReportFormat::V8Json, V8_JSON)] {
        for length in 0..text.trim_end().len() {
            let report = detect(&text.as_bytes()[..length]);
            assert!(report.incomplete.is_some(), "{format} cut at {length}");
        }
    }
    assert_incomplete(&detect("<testsuite/>"), "no tests");
    assert_incomplete(&detect("<testsuite>\n<testcase name='a'/></oops>"), "line 2");
}

#[test]
fn other_output_encodings_and_chunk_sizes_change_nothing() {
    for text in [JUNIT, V8_JSON] {
        let log = format!("[ 50%] Building\n{{ oops\n<html>\nok\n1..9 done\n{text}[done]\n").replace('\n', "\r\n");
        let utf16: Vec<u8> = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (bytes, chunk) in [(log.as_bytes(), 1), (log.as_bytes(), 7), (&utf16, 1), (&utf16, 4096)] {
            let mut parser = Parser::new(ReportFormat::Auto, None).unwrap();
            bytes.chunks(chunk).for_each(|chunk| parser.feed(chunk));
            let report = parser.finish();
            assert_eq!((outcomes(&report), report.incomplete), (outcomes(&detect(text)), None));
        }
    }
}

#[test]
fn huge_output_within_a_document_is_passed_over() {
    let huge = "é\\\\&lt;".repeat(100_000);
    assert_eq!(outcomes(&detect(JUNIT.replace("x > 1", &huge).replace("<at>", &huge))), outcomes(&detect(JUNIT)));
    assert_eq!(outcomes(&detect(V8_JSON.replace("bad", &huge))), outcomes(&detect(V8_JSON)));
}

#[test]
fn documents_past_a_limit_are_refused() {
    for (text, words) in [
        ("<testsuite>".repeat(MAX_DEPTH + 1), "deeper than 64"),
        (format!(r#"{{"test_total": 1, "a": {}"#, "[".repeat(MAX_DEPTH)), "deeper than 64"),
        (format!(r#"{{"results": [], "test_total": {}}}"#, MAX_CASES + 1), "more than 1000000 tests"),
    ] {
        let report = detect(text);
        assert!(report.refused);
        assert_incomplete(&report, words);
    }
}

#[test]
fn a_suite_that_counts_what_it_does_not_name_is_incomplete() {
    let beside = |suite: &str| detect(format!("<testsuites><testcase name='a'/>{suite}</testsuites>"));
    for (suite, words) in [
        ("<testsuite name='s' failures='2' errors='1'/>", "`s` counts 3 failures"),
        ("<testsuite name='s' errors='1'><testcase name='b'/></testsuite>", "`s` counts 1 failure"),
        ("<testsuite name='s' tests='40' failures='0'/>", "`s` counts 40 tests"),
        ("<testsuite tests='100' failures='0'><testcase name='b'/></testsuite>", "100 tests, but names 1"),
        ("<testsuite failures='3'><testcase name='b'><failure/></testcase></testsuite>", "3 failures, but names 1"),
        ("<testsuite tests='2' skipped='1'><testcase name='b'><skipped/></testcase></testsuite>", "2 tests"),
        ("<testsuite name='pytest' errors='2'><testcase name='b'><error/></testcase></testsuite>", "2 failures"),
    ] {
        assert_incomplete(&beside(suite), words);
    }
    assert_incomplete(&detect("<testsuites failures='1'><testcase name='a'/></testsuites>"), "`<testsuites>` counts");
    for suite in [
        "<testsuite tests='2' skipped='2'/>",
        "<testsuite tests='1' errors='1'><error/></testsuite>",
        "<testsuite tests='3' failures='2'><testcase name='b'><flakyFailure/><flakyError/></testcase></testsuite>",
        "<testsuite tests='2' failures='2'><testcase name='b'><failure/><rerunFailure/></testcase></testsuite>",
        "<testsuite tests='2' failures='1' errors='1'><testcase name='b'><failure/><error/></testcase></testsuite>",
        "<testsuite tests='3' disabled='2'><testcase name='b'/></testsuite>",
        "<testsuite name='pytest' tests='9'><testcase name='b'/></testsuite>",
        "<testsuite hostname='tbd' tests='9'><testcase name='b'/></testsuite>",
        "<testsuite doctest_version='2.4.11' tests='9'><testcase name='b'/></testsuite>",
        "<testsuite tests='9' skipped='1'><testsuite tests='2'><testcase name='b'/></testsuite></testsuite>",
    ] {
        assert_eq!(beside(suite).incomplete, None, "{suite}");
    }
}

#[test]
fn a_skip_excuses_a_failure_only_where_the_suite_counts_none() {
    for (counts, child, outcome) in [
        ("failures='0' errors='0'", "<failure/>", Outcome::XFail),
        ("failures='1' errors='0'", "<failure/>", Outcome::Fail),
        ("failures='0' errors='1'", "<failure/>", Outcome::Fail),
        ("", "<failure/>", Outcome::Fail),
        ("failures='1'", "<skipped type='todo'/><failure/>", Outcome::Fail),
        ("", "<skipped type='todo'/><failure/>", Outcome::XFail),
        ("failures='0'", "<error/>", Outcome::Fail),
        ("failures='0'", "<failure message='SEGFAULT'/>", Outcome::Crash),
        ("failures='0'", "<failure type='test timeout'/>", Outcome::Timeout),
    ] {
        let report = detect(format!("<testsuite {counts}><testcase name='a'><skipped/>{child}</testcase></testsuite>"));
        assert_eq!((report.cases[0].outcome, report.incomplete), (outcome, None), "{counts} {child}");
    }
}

#[test]
fn colours_are_dropped_from_names_and_details() {
    let json = r#"{"results": [{"name": "\u001b[1ma", "result": "FAIL", "expected": [], "stdout": "\u001b[31mbad\u001b[0m"}]}"#;
    let xml = ["&#27;", "&#x1B;", "#x1B", "\x1b"].map(|esc| {
        format!("<testsuite><testcase name='{esc}[1ma'><failure>{esc}[31mbad{esc}[0m</failure></testcase></testsuite>")
    });
    for text in xml.iter().map(String::as_str).chain([json]) {
        let case = detect(text).cases.remove(0);
        assert_eq!((&*case.name, &*case.detail), ("a", "bad"), "{text}");
    }
}

#[test]
fn v8_json_that_ends_at_the_runners_limit_of_failures_is_incomplete() {
    let failing = |count: usize| {
        let runs = (0..count).map(|test| format!(r#"{{"name": "s/{test}", "result": "FAIL", "expected": ["PASS"]}}"#));
        detect(format!(r#"{{"results": [{}], "test_total": 500}}"#, Vec::from_iter(runs).join(",")))
    };
    assert_incomplete(&failing(100), "--exit-after-n-failures=0");
    assert_eq!((failing(101).tests_counted(), failing(101).incomplete), (Some(500), None));
}
