//! The results crate, tested through its public interface.

mod consoles;
mod documents;
mod edits;
mod line_formats;
mod lists;
mod patterns;
mod tap;

use portbot_model::config::ReportFormat;
use portbot_results::report::{Report, parse};

fn detect(text: impl AsRef<[u8]>) -> Report {
    parse(ReportFormat::Auto, None, text.as_ref()).unwrap()
}

/// Each case as `name outcome`.
fn outcomes(report: &Report) -> Vec<String> {
    report.cases.iter().map(|case| format!("{} {}", case.name, case.outcome)).collect()
}

fn spanned<'a>(text: &'a str, report: &Report, case: usize) -> &'a str {
    let span = &report.cases[case].span;
    &text[span.start as usize..span.end as usize]
}

#[track_caller]
fn assert_incomplete(report: &Report, words: &str) {
    assert!(report.incomplete.as_ref().is_some_and(|cause| cause.contains(words)), "{:?}", report.incomplete);
}
