//! Reports that are read line by line.

use portbot_model::config::ReportFormat;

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
    assert_eq!(report.results().iter().map(|case| &*case.variant).collect::<Vec<_>>(), ["unix", "sim"]);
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
