//! Decodes bytes into text while tracking byte offsets, and splits the text into lines of bounded length.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::limits::MAX_LINE_BYTES;

const PIECE_BYTES: usize = 64 << 10;
const HALF_LINE: usize = MAX_LINE_BYTES / 2;

/// A chunk of decoded text. It never continues past a line break.
pub(super) struct Piece<'a> {
    pub text: &'a str,
    pub span: Range<u64>,
    pub line: u64,
}

impl Piece<'_> {
    /// The byte offset in the input of an index into `text`. It is exact for valid UTF-8, and otherwise an estimate.
    pub fn offset_of(&self, at: usize) -> u64 {
        self.span.start + (self.span.end - self.span.start) * at as u64 / self.text.len().max(1) as u64
    }
}

pub(super) struct Decoder {
    decoder: encoding_rs::Decoder,
    text: String,
    offset: u64,
    /// The offset of the first byte that has not been decoded into text yet.
    start: u64,
    line: u64,
    after_break_byte: bool,
}

impl Decoder {
    pub fn new() -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder();
        Self { decoder, text: String::new(), offset: 0, start: 0, line: 1, after_break_byte: false }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn pieces(&mut self, mut bytes: &[u8], last: bool, mut each: impl FnMut(&Piece)) {
        loop {
            let window = &bytes[..bytes.len().min(PIECE_BYTES)];
            // In UTF-16LE a line break is complete only with the byte after it.
            let length = if self.after_break_byte && self.decoder.encoding() == encoding_rs::UTF_16LE {
                window.len().min(1)
            } else {
                memchr::memchr2(b'\n', b'\r', window).map_or(window.len(), |at| at + 1)
            };
            let (raw, rest) = bytes.split_at(length);
            self.after_break_byte = raw.last().map_or(self.after_break_byte, |byte| matches!(byte, b'\n' | b'\r'));
            self.text.clear();
            self.text.reserve(self.decoder.max_utf8_buffer_length(length).expect("a piece is small"));
            _ = self.decoder.decode_to_string(raw, &mut self.text, last && rest.is_empty());
            self.offset += length as u64;
            if !self.text.is_empty() {
                each(&Piece { text: &self.text, span: self.start..self.offset, line: self.line });
                self.start = self.offset;
                self.line += u64::from(self.text.ends_with('\n'));
            }
            if rest.is_empty() {
                return;
            }
            bytes = rest;
        }
    }
}

/// A line that is not blank, without colours, NULs or trailing space.
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub span: Range<u64>,
    pub number: u64,
    /// Whether the line was too long, so that its middle was dropped.
    pub cut: bool,
}

/// Ends lines at LF and at CR, since progress meters rewrite a line after a CR.
#[derive(Default)]
pub(super) struct LineJoiner {
    head: String,
    tail: String,
    cut: bool,
    span: Range<u64>,
    number: u64,
    after_return: bool,
    saw_text: bool,
}

impl LineJoiner {
    pub fn push(&mut self, piece: &Piece, mut each: impl FnMut(&Line)) {
        let text = piece.text.trim_end_matches(['\r', '\n']);
        if self.after_return && !text.is_empty() {
            self.flush(&mut each);
        }
        let room = if self.tail.is_empty() { HALF_LINE.saturating_sub(self.head.len()) } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(head);
        self.tail.push_str(tail);
        if self.tail.len() > HALF_LINE {
            self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len() - HALF_LINE));
            self.cut = true;
        }
        self.span.end = piece.span.end;
        self.number = piece.line;
        self.after_return = piece.text.ends_with('\r');
        if piece.text.ends_with('\n') {
            self.flush(each);
        }
    }

    pub fn flush(&mut self, mut each: impl FnMut(&Line)) {
        if self.cut {
            self.head.push('…');
        }
        self.head.push_str(&self.tail);
        let plain = without_escapes(&self.head);
        let text = plain.trim_end();
        if !text.is_empty() {
            self.saw_text = true;
            each(&Line { text, span: self.span.clone(), number: self.number, cut: self.cut });
        }
        self.head.clear();
        self.tail.clear();
        self.cut = false;
        self.after_return = false;
        self.span.start = self.span.end;
    }

    pub fn saw_text(&self) -> bool {
        self.saw_text
    }
}

pub(super) fn without_escapes(text: &str) -> Cow<'_, str> {
    // Removes terminal escape sequences, NUL, and a byte-order mark inside concatenated files. XML cannot contain ESC,
    // so tools write it as an entity or a replacement character.
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let escapes = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-Z])|\x00+|\u{feff}";
        let spelt_out = r"(?:#x1B|&amp#27;|&#27;|&#x1[bB];|\u{fffd})\[[0-9;]*m";
        Regex::new(&format!("{escapes}|{spelt_out}")).expect("a valid pattern")
    });
    NOISE.replace_all(text, "")
}
