//! A job's log: a file that steps append to and the uploader reads, kept within its limits.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;
use portbot_model::api::{LogSpan, MAX_LOG_BYTES};
use portbot_model::text::printable;

use crate::progress::Progress;

/// How many bytes to keep from the start and from the end of one command's output.
#[derive(Debug, Clone, Copy)]
pub struct OutputLimit {
    head: u64,
    tail: u64,
}

impl OutputLimit {
    pub const STEP: Self = Self { head: 64 << 20, tail: 1 << 20 };
    /// Small, because the output of parallel tests is held in memory until each one ends.
    pub const LISTED_TEST: Self = Self { head: 1 << 20, tail: 256 << 10 };
}

/// It is kept on disk, so that a long server outage does not use up the worker's memory.
pub struct Log {
    file: File,
    state: Mutex<State>,
    echo: Option<fn(&[u8])>,
    /// What the job is doing, which is sent along with the log.
    pub(crate) progress: Progress,
}

#[derive(Default)]
struct State {
    len: u64,
    mid_line: bool,
    failure: Option<String>,
}

impl Log {
    /// Creates the log as an unnamed file in `folder`, so that it disappears when the worker exits.
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(folder)?,
            state: Mutex::default(),
            echo: None,
            progress: Progress::default(),
        })
    }

    /// Also passes all that is written to `echo`.
    pub fn with_echo(self, echo: fn(&[u8])) -> Self {
        Self { echo: Some(echo), ..self }
    }

    /// The count of bytes so far.
    pub fn end(&self) -> u64 {
        self.state.lock().len
    }

    /// Up to `limit` bytes from `offset` on.
    pub fn read(&self, offset: u64, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.end().saturating_sub(offset).min(limit as u64) as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Adds bytes in one piece.
    pub(crate) fn append(&self, bytes: &[u8]) -> LogSpan {
        self.write(&mut self.state.lock(), bytes)
    }

    /// Adds a message from the worker.
    pub(crate) fn note(&self, text: &str) {
        self.block(text, &[]);
    }

    /// Adds a message from the worker, followed by `body`. Returns where `body` is in the log.
    pub(crate) fn block(&self, title: &str, body: &[u8]) -> LogSpan {
        let mut state = self.state.lock();
        let line = format!("{}--- {}\n", if state.mid_line { "\n" } else { "" }, printable(title));
        self.write(&mut state, line.as_bytes());
        self.write(&mut state, body)
    }

    fn write(&self, state: &mut State, bytes: &[u8]) -> LogSpan {
        self.echo.inspect(|echo| echo(bytes));
        let start = state.len;
        let bytes = &bytes[..bytes.len().min((MAX_LOG_BYTES - start) as usize)];
        if let Some(&last) = bytes.last() {
            match self.file.write_all_at(bytes, start) {
                Ok(()) => {
                    state.len = start + bytes.len() as u64;
                    state.mid_line = last != b'\n';
                }
                Err(error) => state.failure = Some(format!("cannot write the log: {error}")),
            }
        }
        LogSpan { start, end: state.len }
    }

    /// Why some of the log was lost, if any was.
    pub(crate) fn failure(&self) -> Option<String> {
        self.state.lock().failure.clone()
    }

    /// Starts one command's output. It gets only part of the room left in the log, so that later commands have some.
    pub(crate) fn clip(&self, most: OutputLimit) -> Clip {
        let room = MAX_LOG_BYTES - self.end();
        Clip { head: most.head.min(room / 2), tail_limit: most.tail.min(room / 4) as usize, ..Clip::default() }
    }
}

/// Lets the head of a stream through, and holds its tail back until the end.
#[derive(Default)]
pub struct Clip {
    head: u64,
    tail_limit: usize,
    tail: VecDeque<u8>,
    seen: u64,
}

impl Clip {
    /// The part of `bytes` to keep now.
    pub fn pass<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (head, rest) = bytes.split_at(self.head.saturating_sub(self.seen).min(bytes.len() as u64) as usize);
        self.seen += bytes.len() as u64;
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(self.tail_limit));
        head
    }

    fn dropped(&self) -> u64 {
        self.seen.saturating_sub(self.head) - self.tail.len() as u64
    }

    fn notice(&self) -> String {
        match self.dropped() {
            0 => String::new(),
            dropped => format!("\n--- {dropped} bytes dropped\n"),
        }
    }

    /// What follows the head, once the stream has ended.
    pub fn rest(&self) -> Vec<u8> {
        self.notice().into_bytes().into_iter().chain(self.tail.iter().copied()).collect()
    }

    /// Maps a range of the original stream to a range of the log. `kept` is where the clipped stream was written. A
    /// range that was dropped maps to the "bytes dropped" notice.
    pub fn locate(&self, range: LogSpan, kept: LogSpan) -> LogSpan {
        let tail_from = self.head + self.dropped();
        let notice = self.notice().len() as u64;
        let in_tail = |offset: u64| self.head + notice + offset.saturating_sub(tail_from);
        let start = if range.start < tail_from { range.start.min(self.head) } else { in_tail(range.start) };
        let end = if range.end <= self.head { range.end } else { in_tail(range.end) };
        LogSpan { start: (kept.start + start).min(kept.end), end: (kept.start + end.max(start)).min(kept.end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_in_a_clipped_stream_are_found_in_what_was_kept() {
        let mut clip = Clip { head: 4, tail_limit: 3, ..Clip::default() };
        let mut kept = [clip.pass(b"abc"), clip.pass(b"defghij")].concat();
        kept.extend(clip.rest());
        let text = |start, end| {
            let span = clip.locate(LogSpan { start, end }, LogSpan { start: 0, end: kept.len() as u64 });
            String::from_utf8_lossy(&kept[span.start as usize..span.end as usize]).into_owned()
        };
        assert_eq!(text(0, 10), "abcd\n--- 3 bytes dropped\nhij");
        assert_eq!(text(1, 4), "bcd");
        assert_eq!(text(5, 6), "\n--- 3 bytes dropped\n");
        assert_eq!(text(8, 10), "ij");
    }
}
