//! A file's outward form (byte-order mark, line endings, last line break), kept apart from what it says.

use super::statement::lines;

const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Form {
    has_bom: bool,
    is_crlf: bool,
    lacks_last_break: bool,
}

/// Splits a file into its form and its lines, each ending in a line feed.
pub fn split(bytes: &[u8]) -> (Form, Vec<u8>) {
    let body = bytes.strip_prefix(BOM).unwrap_or(bytes);
    let mut whole_lines = lines(body).filter(|line| line.ends_with(b"\n")).peekable();
    // In a file that mixes line endings, a carriage return is white space like any other.
    let is_crlf = whole_lines.peek().is_some() && whole_lines.all(|line| line.ends_with(b"\r\n"));
    let lacks_last_break = !body.is_empty() && !body.ends_with(b"\n");
    let mut text = if is_crlf { replace_endings(body, b"\r\n", b"\n") } else { body.to_vec() };
    text.extend(lacks_last_break.then_some(b'\n'));
    (Form { has_bom: body.len() < bytes.len(), is_crlf, lacks_last_break }, text)
}

impl Form {
    /// Takes over whatever the origin changed about the form of the sibling's file.
    pub fn following(self, base: Self, theirs: Self) -> Self {
        let pick = |part: fn(Self) -> bool| if part(base) == part(theirs) { part(self) } else { part(theirs) };
        Self {
            has_bom: pick(|form| form.has_bom),
            is_crlf: pick(|form| form.is_crlf),
            lacks_last_break: pick(|form| form.lacks_last_break),
        }
    }

    pub fn join(self, text: &[u8]) -> Vec<u8> {
        let text = text.strip_suffix(b"\n").filter(|_| self.lacks_last_break).unwrap_or(text);
        let body = if self.is_crlf { replace_endings(text, b"\n", b"\r\n") } else { text.to_vec() };
        [if self.has_bom { BOM } else { b"" }, &body].concat()
    }
}

fn replace_endings(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let parts = lines(text).flat_map(|line| line.strip_suffix(old).map_or([line, b""], |start| [start, new]));
    parts.collect::<Vec<_>>().concat()
}
