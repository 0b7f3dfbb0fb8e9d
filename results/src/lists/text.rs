//! Lines, comments and edits of a list's text, for both formats.

use std::ops::Range;

use portbot_model::text::{one_line, truncate};

const MAX_REASON_CHARS: usize = 500;

/// Each line with its offset and its line break, which is LF, CRLF or CR.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let rest = &text[next..];
        let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes());
        next += end.map_or(rest.len(), |at| at + if rest[at..].starts_with("\r\n") { 2 } else { 1 });
        (!rest.is_empty()).then(|| (start, &text[start..next]))
    })
}

/// Adds a comment line to a reason. A row of `#` adds nothing.
pub(super) fn add_comment(reason: &mut String, comment: &str) {
    let words = comment.trim().trim_matches('#').trim();
    if !words.is_empty() && reason.len() < 4 * MAX_REASON_CHARS {
        let joined = if reason.is_empty() { one_line(words) } else { format!("{reason} {}", one_line(words)) };
        *reason = truncate(&joined, MAX_REASON_CHARS).into_owned();
    }
}

/// Replaces a range of a list's text.
pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }
}

/// The line break that the text uses.
pub(super) fn line_break(text: &str) -> &'static str {
    let first = lines(text).next().map_or("", |(_, line)| line);
    ["\r\n", "\r"].into_iter().find(|end| first.ends_with(end)).unwrap_or("\n")
}
