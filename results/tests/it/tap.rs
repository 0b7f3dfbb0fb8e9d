//! TAP reports.

use portbot_model::config::ReportFormat;
use portbot_results::report::{MAX_DEPTH, Parser};

use crate::{assert_incomplete, detect, outcomes, spanned};

#[test]
fn directives_ignore_case_and_escaped_hashes_start_none() {
    let report = detect(
        "1..7\nok 1 - a\nnot ok 2 b # todo later\nok 3 c # TODO\nnot ok 4 d # Skip: no fpu\n\
         ok 5 e \\# SKIP\nnot ok\nok 7 issue #12 # time=1.5s\n",
    );
    assert_eq!(
        outcomes(&report),
        ["a pass", "b xfail", "c xpass", "d skip", "e # SKIP pass", "6 fail", "issue #12 pass"]
    );
    assert_eq!((&*report.cases[3].detail, report.cases[6].duration_ms), ("no fpu", Some(1500)));
    assert_eq!((report.format, report.incomplete), (ReportFormat::Tap, None));
}

#[test]
fn a_test_owns_the_output_before_it_and_the_diagnostics_after() {
    let text = "TAP version 13\nframe 1\nok 1 a\nnot ok 2 b\n  ---\n  log: |\n    ok 9\n  ...\n# got 3\n1..2\n";
    let report = detect(text);
    assert_eq!(outcomes(&report), ["a pass", "b fail"]);
    assert_eq!(spanned(text, &report, 0), "frame 1\nok 1 a\n");
    assert_eq!(report.cases[1].detail, "log: |\nok 9\ngot 3");
    assert_eq!(report.incomplete, None);
}

#[test]
fn subtests_are_named_under_their_parent_in_every_style() {
    for parent in [
        "# Subtest: p\n    ok 1 a\n    not ok 2 b\n    1..2\nnot ok 1 - p\n",
        "    # Subtest: p\n    1..2\n    ok 1 a\n    not ok 2 b\nnot ok 1 - p\n",
        "not ok 1 - p {\n    ok 1 a\n    not ok 2 b\n    1..2\n}\n",
    ] {
        let report = detect(format!("{parent}ok 2 q\n1..2\n"));
        assert_eq!(outcomes(&report), ["p/a pass", "p/b fail", "q pass"], "{parent}");
        assert_eq!((report.incomplete, report.failed_groups, report.running), (None, vec![], None));
    }
}

#[test]
fn passing_subtests_do_not_hide_a_failed_parent() {
    let results = detect("1..1\n    1..2\n    ok 1 a\nnot ok 1 p\n").results().collect::<Vec<_>>();
    assert_eq!((&*results[1].name, &*results[1].detail), ("p", "the plan is 1..2, but 1 ran"));
    assert!(results[1].outcome.is_failure());
}

#[test]
fn a_crash_inside_a_subtest_names_it() {
    let report = detect("TAP version 14\n# Subtest: p\n    ok 1 a\n    # Subtest: b\n");
    assert_eq!((outcomes(&report), report.running.as_deref()), (vec!["p/a pass".to_owned()], Some("p/b")));
    assert_incomplete(&report, "no plan");
}

#[test]
fn a_broken_plan_is_never_green_and_invents_no_test() {
    for (text, cases, words) in [
        ("1..3\nok 1\nok 2\n", 2, "1..3, but 2 ran"),
        ("ok 1\n", 1, "no plan"),
        ("1..2\nok 1\nok 1\n", 2, "appears twice"),
        ("1..2\nok 1\nok 5\n", 2, "outside the plan"),
        ("1..2\nok 1\nBail out! no disk\nok 2\n", 1, "no disk"),
        ("1..1\n    1..2\n    ok 1\nok 1 p\n", 1, "subtest `p`"),
        ("1..2\nok 1\n1..1\nok 1\n", 2, "1..2, but 1 ran"),
        ("TAP version 14\n", 0, "no tests"),
        ("\n", 0, "empty"),
    ] {
        let report = detect(text);
        assert_incomplete(&report, words);
        assert_eq!(report.cases.len(), cases, "{text}");
    }
}

#[test]
fn skipping_everything_and_several_documents_are_complete() {
    for text in ["1..0 # SKIP no fpu\n", "1..1\nok 1 a\nok 1 b\n1..1\nok 1 c\n1..1\nTAP version 13\n1..1\nok 1 d\n"] {
        assert_eq!(detect(text).incomplete, None, "{text}");
    }
}

#[test]
fn a_point_survives_an_endless_line_before_it() {
    for separator in ["", "\n"] {
        let mut parser = Parser::new(ReportFormat::Auto, None).unwrap();
        parser.feed(b"1..1\n");
        parser.feed(&vec![b'x'; 3 << 20]);
        parser.feed(format!("{separator}not ok 1 - late\n").as_bytes());
        assert_eq!(outcomes(&parser.finish()), ["late fail"]);
    }
}

#[test]
fn subtests_past_the_depth_limit_are_refused() {
    let report = detect(format!("1..1\n{}ok 1\n", "    ".repeat(MAX_DEPTH + 1)));
    assert!(report.refused);
    assert_incomplete(&report, "line 2");
}

#[test]
fn a_comment_is_no_part_of_a_name() {
    let report = detect(
        "1..6\nnot ok 1 a # exit=1\nok 2 b # 3 ms\nnot ok 3 c # slow # TODO\nnot ok 4 d # TIMEOUT 45 seconds\n\
         ok 5 # no name\nok 6 C# and \\# stay\n",
    );
    assert_eq!(outcomes(&report), ["a fail", "b pass", "c xfail", "d timeout", "5 pass", "C# and # stay pass"]);
    assert_eq!((&*report.cases[0].detail, &*report.cases[1].detail), ("exit=1", ""));
}

#[test]
fn only_a_whole_word_excuses_a_failure() {
    for (point, outcome) in [
        ("not ok 1 a # skipping the header failed", "a fail"),
        ("not ok 1 - a # skip_whitespace", "a fail"),
        ("not ok 1 a # skip-list", "a fail"),
        ("not ok 1 a # todo_list", "a fail"),
        ("not ok 1 a # SKIP", "a skip"),
        ("not ok 1 a # TODO(12) later", "a xfail"),
        ("ok 1 a # Skipped: no fpu", "a skip"),
    ] {
        assert_eq!(outcomes(&detect(format!("1..1\n{point}\n"))), [outcome], "{point}");
    }
}
