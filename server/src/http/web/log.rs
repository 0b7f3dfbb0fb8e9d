//! The part of a job's log that one page shows. Positions in a log are byte offsets.

use std::ops::Range;

use askama::Template;
use portbot_model::api::{LogRange, LogSpan};

use super::ansi::{Painter, Piece};
use crate::base::Result;
use crate::logs::{Logs, MAX_LOG_READ_BYTES};

/// A window reaches this far to either side of its position.
const REACH_BYTES: u64 = 128 << 10;
const REACH_LINES: usize = 1500;
/// What compilers, linkers and test runners print when they give up, in lower case.
const ERROR_MARKS: [&str; 5] = ["error:", "error[", "undefined reference", "fatal", "***"];

#[derive(Debug, Clone, Copy)]
pub enum Position {
    /// Marks these bytes, and shows what is around them.
    Around(LogSpan),
    From(u64),
    Until(u64),
}

struct Line {
    offset: u64,
    number: Option<u64>,
    is_marked: bool,
    pieces: Vec<Piece>,
}

#[derive(Default, Template)]
#[template(path = "parts/log_lines.html")]
pub struct Window {
    /// The job's page, ready for one more parameter.
    pub address: String,
    pub shown: Range<u64>,
    pub log_bytes: u64,
    /// Why the log cannot be shown.
    pub absence: Option<String>,
    lines: Vec<Line>,
    /// The line that the page opens at.
    pub opening: Option<u64>,
}

impl askama::filters::HtmlSafe for Window {}

impl Window {
    pub fn absent(why: &str) -> Self {
        Self { absence: Some(super::prose::sentence(why)), ..Self::default() }
    }
}

/// One attempt's log.
pub struct Log<'a> {
    pub logs: &'a Logs,
    pub job: i64,
    pub lease: Option<i64>,
}

impl Log<'_> {
    async fn read(&self, bytes: Range<u64>) -> Result<(Vec<u8>, u64)> {
        let range = LogRange { start: Some(bytes.start), end: Some(bytes.end), lease: self.lease };
        self.logs.read(self.job, &range).await
    }

    /// The first line of a failed step that looks like an error, or else its last.
    pub async fn first_error(&self, step: LogSpan) -> Result<LogSpan> {
        let (text, _) = self.read(step.start..step.end).await?;
        let is_error = |line: &[u8]| {
            let line = String::from_utf8_lossy(line).to_lowercase();
            ERROR_MARKS.iter().any(|mark| line.contains(mark))
        };
        let found = lines(&text, step.start).find(|(_, line)| is_error(line));
        let start = found.map_or(step.end.saturating_sub(1), |(offset, _)| offset);
        Ok(LogSpan { start, end: start + 1 })
    }

    /// `first_number` is the number of the first line, if the caller knows it. Otherwise the lines before are counted.
    pub async fn window(&self, position: Position, first_number: Option<u64>) -> Result<Window> {
        let (_, length) = self.read(0..0).await?;
        let (pivot, before, after) = match position {
            Position::Around(span) => (span.start.min(length), REACH_BYTES, REACH_BYTES),
            Position::From(offset) => (offset.min(length), 0, REACH_BYTES),
            Position::Until(offset) => (offset.min(length), REACH_BYTES, 0),
        };
        let start = pivot.saturating_sub(before);
        let (text, log_bytes) = self.read(start..pivot + after).await?;
        let all: Vec<_> = lines(&text, start).collect();
        let is_cut = (start > 0 && before > 0, after > 0 && pivot + after < log_bytes);
        let kept = &all[whole_lines_near(&all, pivot, is_cut)];
        let end_of = |(offset, line): &(u64, &[u8])| offset + line.len() as u64;
        let shown = kept.first().map_or(pivot, |(offset, _)| *offset)..kept.last().map_or(pivot, end_of);
        let first_number = match first_number {
            None if shown.start <= MAX_LOG_READ_BYTES => {
                Some(self.read(0..shown.start).await?.0.iter().filter(|byte| **byte == b'\n').count() as u64 + 1)
            }
            given => given,
        };
        let mut painter = Painter::default();
        let line = |(index, line): (u64, &(u64, &[u8]))| Line {
            offset: line.0,
            number: first_number.map(|first| first.saturating_add(index)),
            is_marked: matches!(position, Position::Around(span) if end_of(line) > span.start && line.0 < span.end),
            pieces: painter.line(line.1),
        };
        let lines: Vec<Line> = (0..).zip(kept).map(line).collect();
        let opening = match position {
            Position::Until(_) => lines.last(),
            _ => lines.iter().find(|line| line.is_marked),
        };
        let lease = self.lease.map(|lease| format!("lease={lease}&")).unwrap_or_default();
        let address = format!("/jobs/{}?{lease}", self.job);
        Ok(Window { address, shown, log_bytes, absence: None, opening: opening.map(|line| line.offset), lines })
    }
}

/// Each line with its offset in the log, where `text` begins at `start`.
fn lines(text: &[u8], start: u64) -> impl Iterator<Item = (u64, &[u8])> {
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    lines.scan(start, |next, line| Some((std::mem::replace(next, *next + line.len() as u64), line)))
}

/// Which lines to show. One that the window cuts is left to the next window, unless it is all there is on its side.
fn whole_lines_near(lines: &[(u64, &[u8])], pivot: u64, (cut_start, cut_end): (bool, bool)) -> Range<usize> {
    let middle = lines.partition_point(|(offset, line)| offset + line.len() as u64 <= pivot);
    let first = usize::from(cut_start && middle > 1);
    let last = lines.len() - usize::from(cut_end && lines.len() > middle + 1);
    first.max(middle.saturating_sub(REACH_LINES))..last.min(middle + REACH_LINES)
}
