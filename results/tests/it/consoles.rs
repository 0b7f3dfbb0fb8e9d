//! The console output of libtest, lit and GoogleTest.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use portbot_results::report::parse;

use crate::{assert_incomplete, detect, outcomes, spanned};

const LIBTEST: &str = "
running 5 tests
test asm::add ... \x1b[32mok\x1b(B\x1b[m
test asm::fpu ... ignored, no fpu
test asm::sum ... FAILED
unfinishedtest asm::trap - should panic ... ok
test src/a.rs - emit (line 4) - compile fail ... ok

failures:

---- asm::sum stdout ----
running 1 test
test quoted ... ok
1..1
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s

thread 'asm::sum' (22599) panicked at src/a.rs:3:8:
2 is not 3
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace


failures:
    asm::sum

test result: FAILED. 3 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.11s
";

const LIT: &str = "-- Testing: 6 of 9 tests, 2 workers --
PASS: Jit :: a.t (1 of 6)
FAIL: Jit :: sub/b c.t (2 of 6)
******************** TEST 'Jit :: sub/b c.t' FAILED ********************
Exit Code: 1

Command Output (stdout):
--
# RUN: at line 1
PASS: Jit :: quoted.t (1 of 2)
1..1
# RUN: at line 2
check b.t
# executed command: check b.t
# .---command stderr------------
# | b.t:3: error: wrong opcode
# `-----------------------------
--

********************
FAIL: Jit :: dies.t (3 of 6)
******************** TEST 'Jit :: dies.t' FAILED ********************
Exit Code: -11
********************
FLAKYPASS: Jit :: again.t (4 of 6, 2 of 3 attempts)
XFAIL: Jit :: known.t (5 of 6)
UNSUPPORTED: Jit :: fpu.t (6 of 6)
********************
Failed Tests (2):
  Jit :: dies.t
  Jit :: sub/b c.t

Testing Time: 0.11s
";

const GTEST: &str = "\x1b[0;32m[==========] \x1b[mRunning 3 tests from 2 test suites.
[----------] 2 tests from Asm
[ RUN      ] Asm.Add
unfinished[       OK ] Asm.Add (12 ms)
[ RUN      ] Asm.Fpu
a.cc:5: Skipped
no fpu
[  SKIPPED ] Asm.Fpu (0 ms)
[ DISABLED ] Asm.DISABLED_Off
[----------] 1 test from Ints/P
[ RUN      ] Ints/P.Even/1
1..1
a.cc:9: Failure
3 is odd
[  FAILED  ] Ints/P.Even/1, where GetParam() = 3 (0 ms)
[==========] 3 tests from 2 test suites ran. (12 ms total)
[  PASSED  ] 1 test.
";
const GTEST_LISTS: &str = "[  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] Asm.Fpu\n\
    [  FAILED  ] 1 test, listed below:\n[  FAILED  ] Ints/P.Even/1, where GetParam() = 3\n";

fn libtest_summary(passed: u32, failed: u32) -> String {
    format!("test result: ok. {passed} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out\n")
}

#[test]
fn each_is_detected_twice_over_and_is_incomplete_wherever_it_is_cut() {
    for (format, text) in [(ReportFormat::Libtest, LIBTEST), (ReportFormat::Lit, LIT), (ReportFormat::Gtest, GTEST)] {
        let once = detect(text);
        assert_eq!((once.format, &once.incomplete, once.failures_only), (format, &None, false));
        let twice = detect(format!("A banner\n{text}{text}").replace('\n', "\r\n"));
        assert_eq!((outcomes(&twice), twice.incomplete), ([outcomes(&once), outcomes(&once)].concat(), None));
        for (end, _) in text.trim_end().match_indices('\n').filter(|(end, _)| *end > 0) {
            let cut = &text[..=end];
            for text in [cut.to_owned(), format!("{text}{cut}")] {
                assert!(parse(format, None, text.as_bytes()).unwrap().incomplete.is_some(), "{text}");
            }
        }
        let lost = Vec::from_iter(text.lines().filter(|line| !line.to_lowercase().contains("fpu"))).join("\n");
        assert!(detect(&lost).incomplete.is_some(), "{lost}");
        let misread = parse(ReportFormat::DejaGnu, None, text.as_bytes()).unwrap();
        assert_incomplete(&misread, &format!("with the format `{format}`"));
    }
}

#[test]
fn libtest_keeps_the_panic_and_believes_nothing_that_a_test_printed() {
    let report = detect(LIBTEST);
    let expected =
        ["asm::add pass", "asm::fpu skip", "asm::sum fail", "asm::trap pass", "src/a.rs - emit (line 4) pass"];
    assert_eq!(outcomes(&report), expected);
    assert_eq!(
        (&*report.cases[1].detail, &*report.cases[2].detail),
        ("no fpu", "panicked at src/a.rs:3:8:\n2 is not 3")
    );
    assert!(spanned(LIBTEST, &report, 2).contains("test quoted"));

    let uncaptured =
        "running 3 tests\ntest a ... one\ntest quoted ... ok\nFAILED\ntest b ... twook\ntest c ... ok\nFAILED\n";
    let report = detect(format!("{uncaptured}failures:\nfailures:\n    a\n    c\n{}", libtest_summary(1, 2)));
    assert_eq!(outcomes(&report), ["a fail", "b pass", "c fail"]);
    assert_eq!(report.incomplete, None);
}

#[test]
fn a_test_that_never_ends_is_a_crash_even_if_more_programs_follow() {
    let libtest = "running 2 tests\ntest a ... ok\ntest b ... about to look\n";
    let gtest = "[==========] Running 2 tests from 1 test suite.\n[ RUN      ] a\n[       OK ] a\n[ RUN      ] b\nabout to look\n";
    for (died, next) in [(libtest, LIBTEST), (gtest, GTEST)] {
        let report = detect(died);
        assert_eq!(outcomes(&report), ["a pass", "b crash"]);
        assert_eq!((report.running.as_deref(), &*report.cases[1].detail), (Some("b"), "about to look"));
        let report = detect(format!("{died}{next}"));
        assert_eq!(report.cases.len(), 2 + detect(next).cases.len());
        assert!(outcomes(&report).contains(&"b crash".to_owned()) && report.incomplete.is_some());
        assert_eq!(report.running, None);
    }
    assert_incomplete(&detect("running 2 tests\ntest a ... ok\n"), "--test-threads=1");
}

#[test]
fn lit_keeps_the_failing_commands_output() {
    let report = detect(LIT);
    let expected = ["a.t pass", "sub/b c.t fail", "dies.t crash", "again.t flaky", "known.t xfail", "fpu.t skip"];
    assert_eq!(outcomes(&report), expected.map(|outcome| format!("Jit :: {outcome}")));
    assert_eq!(report.cases[1].detail, "RUN: at line 2\ncheck b.t\nb.t:3: error: wrong opcode");
    assert_incomplete(&detect(format!("{LIT}  Failed: 3 (33.33%)\n")), "counts 3 failures");
}

#[test]
fn gtest_keeps_assertions_and_failures_outside_tests() {
    let report = detect(format!("{GTEST}{GTEST_LISTS}"));
    assert_eq!(outcomes(&report), ["Asm.Add pass", "Asm.Fpu skip", "Asm.DISABLED_Off skip", "Ints/P.Even/1 fail"]);
    assert_eq!((report.cases[0].duration_ms, &*report.cases[3].detail), (Some(12), "a.cc:9: Failure\n3 is odd"));
    assert_eq!((report.incomplete, report.failed_groups), (None, vec![]));

    let passing = "[==========] Running 1 test from 1 test suite.\n[ RUN      ] Up.A\n[       OK ] Up.A\n\
        a.cc:1: Failure\nno board\n[==========] 1 test from 1 test suite ran.\n[  PASSED  ] 1 test.\n\
        [  FAILED  ] 0 tests, listed below:\n";
    for (more, name) in [("", ""), ("[  FAILED  ] Up: SetUpTestSuite or TearDownTestSuite\n", "Up")] {
        let failure = detect(format!("{passing}{more}")).results().last().unwrap();
        assert_eq!((&*failure.name, failure.outcome), (name, Outcome::Fail));
        assert!(failure.detail.ends_with("no board"), "{failure:?}");
    }
}

#[test]
fn gtest_programs_may_run_at_once() {
    let (begin, end) = ("[==========] Running 1 test\n", "[==========] 1 test ran.\n[  PASSED  ] 1 test.\n");
    let report = detect(format!(
        "{begin}[ RUN      ] A.a\n{begin}[ RUN      ] B.b\n[       OK ] A.a\n{end}[  FAILED  ] B.b\n{end}"
    ));
    assert_eq!((outcomes(&report), report.incomplete), (vec!["A.a pass".to_owned(), "B.b fail".to_owned()], None));
}

#[test]
fn terse_output_names_failures_and_counts_passes() {
    let lit = "-- Testing: 3 tests, 2 workers --\nTesting:  0.. 10.\nFAIL: Jit :: b (2 of 3)\nTesting Time: 1s\n  Failed: 1\n";
    for (text, name) in [
        (format!("running 3 tests\n.. 2/3\nb --- FAILED\nfailures:\n    b\n{}", libtest_summary(2, 1)), "b"),
        (format!("{lit}  Passed: 2\n"), "Jit :: b"),
        (
            "a.cc:1: Failure\n[  FAILED  ] A.b (0 ms)\n[==========] 3 tests ran.\n[  PASSED  ] 2 tests.\n".to_owned(),
            "A.b",
        ),
    ] {
        let report = detect(text);
        assert_eq!(outcomes(&report), [format!("{name} fail")]);
        assert_eq!((report.tests_counted(), report.incomplete), (Some(3), None));
    }
    assert_incomplete(&detect(format!("{lit}  Skipped: 2\n")), "had 3 tests");
    assert_incomplete(&detect(format!("running 0 tests\n{}", libtest_summary(0, 0))), "no tests");
}

#[test]
fn a_passing_program_hides_no_failure_of_what_runs_after_it() {
    let brief = "[==========] 1 test ran.\n[  PASSED  ] 1 test.\n";
    let gtest = format!("[==========] Running 1 test\n[ RUN      ] A.a\n[       OK ] A.a\n{brief}");
    let libtest = format!("running 1 test\ntest a ... ok\n{}", libtest_summary(1, 0));
    for passing in [gtest, libtest] {
        assert_eq!(detect(format!("{passing}1..1\nok 1\n")).incomplete, None);
        assert_incomplete(&detect(format!("{passing}1..1\nnot ok 1\n")), "a failure in the format `tap`");
        assert_incomplete(&detect(format!("{passing}--- FAIL: TestSum (0.00s)\n")), "`go test`");
    }
    let failure = detect(format!("a.cc:1: Failure\nno board\n{brief}")).results().last().unwrap();
    assert_eq!((&*failure.name, failure.outcome), ("", Outcome::Fail));
}
