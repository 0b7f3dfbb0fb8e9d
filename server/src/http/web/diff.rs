//! A change to some files, as numbered lines.

use askama::Template;
use portbot_model::api::FileDiff;

/// The most of one change that a page shows.
const MAX_LINES: usize = 2000;

#[derive(Template)]
#[template(path = "parts/diff.html")]
pub struct Diff<'a> {
    files: Vec<File<'a>>,
}

impl askama::filters::HtmlSafe for Diff<'_> {}

struct File<'a> {
    path: &'a str,
    lines: Vec<Line<'a>>,
    is_cut: bool,
}

#[derive(Debug, PartialEq, Eq)]
struct Line<'a> {
    /// A class in the stylesheet.
    kind: &'static str,
    /// In the old file for a removed line, and otherwise in the new.
    number: Option<u64>,
    /// With its sign.
    text: &'a str,
}

impl<'a> Diff<'a> {
    pub fn new(files: &'a [FileDiff]) -> Self {
        let mut room = MAX_LINES;
        let file = |file: &'a FileDiff| {
            let mut all = lines(&file.hunks);
            let lines: Vec<_> = all.by_ref().take(room).collect();
            room -= lines.len();
            File { path: &file.path, lines, is_cut: file.truncated || all.next().is_some() }
        };
        Self { files: files.iter().map(file).collect() }
    }
}

fn lines(hunks: &str) -> impl Iterator<Item = Line<'_>> {
    let mut old = 0;
    let mut new = 0;
    let take = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
    hunks.lines().map(move |text| {
        let (kind, number) = match text.as_bytes().first() {
            Some(b'+') => ("added", take(&mut new)),
            Some(b'-') => ("removed", take(&mut old)),
            Some(b'\\') => ("hunk", None),
            Some(b'@') => {
                let start = |sign| text.split([' ', ',']).find_map(|word| word.strip_prefix(sign)?.parse().ok());
                (old, new) = (start('-').unwrap_or(0), start('+').unwrap_or(0));
                ("hunk", None)
            }
            _ => ("same", take(&mut old).and(take(&mut new))),
        };
        Line { kind, number, text }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_from_their_hunk() {
        let numbers: Vec<_> =
            lines("@@ -7,2 +9,3 @@ f(-1)\n a\n-b\n+c\n+d\n\\ No newline").map(|line| line.number).collect();
        assert_eq!(numbers, [None, Some(9), Some(8), Some(10), Some(11), None]);
    }
}
