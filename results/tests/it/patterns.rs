//! Reports that a project's own patterns read.

use portbot_model::config::{LinePatterns, ReportFormat};
use portbot_results::report::{Parser, Report, parse};

use crate::{assert_incomplete, outcomes, spanned};

fn silent_passes() -> LinePatterns {
    LinePatterns {
        start: Some(r"Run (?<test>\w+)".into()),
        fail: Some(r"(?<test>test\d+) case \d+ failed|Compiler error".into()),
        skip: Some("skipped".into()),
        end: Some("^Done: all PASSED|^Done: .* FAILED".into()),
        pass: None,
    }
}

fn read(patterns: &LinePatterns, text: impl AsRef<[u8]>) -> Report {
    parse(ReportFormat::Lines, Some(patterns), text.as_ref()).unwrap()
}

#[test]
fn a_test_passes_when_the_next_begins() {
    let text = "Run test1\r\nhi\r\nRun test2\r\n..test2 case 1 failed\r\ntest2 case 2 failed\r\nRun test3\r\nskipped\r\n\
                Run test4\r\nCompiler errorRun test5\r\nDone: 2 \x1b[31mFAILED\x1b[0m\r\n";
    let report = read(&silent_passes(), text);
    assert_eq!(outcomes(&report), ["test1 pass", "test2 fail", "test3 skip", "test4 fail", "test5 pass"]);
    assert_eq!(spanned(text, &report, 0), "Run test1\r\nhi\r\n");
    assert_eq!(report.cases[1].detail, "..test2 case 1 failed\ntest2 case 2 failed");
    assert_eq!((report.incomplete, report.running), (None, None));
}

#[test]
fn a_crash_leaves_the_last_test_running() {
    let report = read(&silent_passes(), "Run test1\nRun test2\nqemu: uncaught target signal 4\n");
    assert_eq!(outcomes(&report), ["test1 pass"]);
    assert_eq!((report.running.as_deref(), report.running_from), (Some("test2"), 10));
    assert_incomplete(&report, "`end`");
}

#[test]
fn nul_and_latin_1_neither_hide_a_failure_nor_move_its_span() {
    let report = read(&silent_passes(), b"caf\xe9\0\nRun test1\n\xff\0test1 case 1 failed\nDone: 1 FAILED");
    assert_eq!(outcomes(&report), ["test1 fail"]);
    assert_eq!(report.cases[0].span, 6..38);
}

#[test]
fn a_failure_at_the_end_of_a_200_mb_line_is_recorded() {
    let mut parser = Parser::new(ReportFormat::Lines, Some(&silent_passes())).unwrap();
    parser.feed(b"Run test1\n");
    let megabyte = vec![b'x'; 1 << 20];
    (0..200).for_each(|_| parser.feed(&megabyte));
    parser.feed(b"test1 case 3 failed\nDone: 1 FAILED\n");
    let report = parser.finish();
    assert_eq!(outcomes(&report), ["test1 fail"]);
    assert_eq!(report.cases[0].span, 0..(200 << 20) + 30);
}

#[test]
fn with_a_pass_pattern_silence_is_no_pass() {
    let patterns = LinePatterns { pass: Some("^fine".into()), end: None, ..silent_passes() };
    let report = read(&patterns, "Run a\nRun b\nfine\n");
    assert_eq!(outcomes(&report), ["b pass"]);
    assert_incomplete(&report, "`a` began");
}

#[test]
fn fail_lines_alone_make_a_report_of_failures_only() {
    let report = read(&LinePatterns { start: None, ..silent_passes() }, "Done: all PASSED\n");
    assert_eq!((report.failures_only, report.incomplete), (true, None));
}
