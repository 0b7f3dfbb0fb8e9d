//! What must hold of any input, beside the absence of a panic.

use portbot_model::api::{MAX_DETAIL_CHARS, MAX_NAME_CHARS};
use portbot_model::config::{LinePatterns, ListConfig, ListFormat, ReportFormat, Target};
use portbot_results::lists::{Change, Expectations, List, Platform, edit};
use portbot_results::report::Parser;

/// Feeds a report in chunks of a size that the input chooses.
pub fn report(format: ReportFormat, bytes: &[u8]) {
    let patterns = LinePatterns {
        start: Some("Run (?<test>[a-z0-9]+)".into()),
        pass: bytes.len().is_multiple_of(2).then(|| "fine".into()),
        fail: Some("(?<test>[a-z0-9]+) failed|error".into()),
        skip: Some("skipped".into()),
        end: bytes.len().is_multiple_of(3).then(|| "^Done".into()),
    };
    let mut parser = Parser::new(format, Some(&patterns)).unwrap();
    bytes.chunks(bytes.last().map_or(1, |&last| usize::from(last) + 1)).for_each(|chunk| parser.feed(chunk));
    let report = parser.finish();
    assert!(!report.refused || report.incomplete.is_some());
    for case in report.results() {
        assert!(case.span.start <= case.span.end && case.span.end <= bytes.len() as u64, "{case:?}");
        assert!(case.name.chars().count() <= MAX_NAME_CHARS && !case.name.contains(char::is_control), "{case:?}");
        assert!(case.detail.chars().count() <= MAX_DETAIL_CHARS && !case.detail.contains('\0'), "{case:?}");
    }
}

/// Reads a list, and edits it.
pub fn list(format: ListFormat, bytes: &[u8]) {
    let config = ListConfig { files: Vec::new(), format, suite: None, variant: None, flag: None };
    let Ok(list) = List::parse("list", &config, bytes) else { return };
    let target = Target::built_in(if bytes.len().is_multiple_of(2) { "x87" } else { "ppc64" }).unwrap();
    let platform = Platform::new(&target, "");
    list.warnings(&platform);
    let expectations = Expectations::new(&[list], &platform);
    let test = expectations.rules().last().map_or("new", |rule| &rule.test);
    assert_eq!(expectations.of(test).is_some(), !expectations.rules().is_empty());
    for change in [Change::Enable, Change::Disable { reason: "why", bug: Some("1") }] {
        if let Ok(edited) = edit("list", &config, bytes, test, &platform, change) {
            assert_ne!(edited, bytes);
        }
    }
}
