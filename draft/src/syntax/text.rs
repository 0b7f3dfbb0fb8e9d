//! Separates a file's text from its format (byte-order mark, line endings, final newline), so that a draft keeps the
//! format.

use portbot_git::patch::File;

use super::statement::lines;

const BOM: &[u8] = b"\xef\xbb\xbf";

const MAX_TEXT_BYTES: usize = 2 << 20;
const MAX_TEXT_LINES: usize = 30_000;
const MAX_LINE_BYTES: usize = 4_000;

/// Whether a file can be merged line by line. Links, binary files and very large files cannot.
pub fn is_text(file: &File) -> bool {
    file.mode != File::LINK
        && file.bytes.len() <= MAX_TEXT_BYTES
        && !file.bytes.contains(&0)
        && lines(&file.bytes).enumerate().all(|(index, line)| index < MAX_TEXT_LINES && line.len() <= MAX_LINE_BYTES)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TextFormat {
    has_bom: bool,
    is_crlf: bool,
    lacks_last_break: bool,
}

/// Returns a file's format, and its text with every line ending in a line feed.
pub fn split(bytes: &[u8]) -> (TextFormat, Vec<u8>) {
    let body = bytes.strip_prefix(BOM).unwrap_or(bytes);
    let mut whole_lines = lines(body).filter(|line| line.ends_with(b"\n")).peekable();
    // In a file that mixes line endings, a carriage return is white space like any other.
    let is_crlf = whole_lines.peek().is_some() && whole_lines.all(|line| line.ends_with(b"\r\n"));
    let lacks_last_break = !body.is_empty() && !body.ends_with(b"\n");
    let mut text = if is_crlf { replace_endings(body, b"\r\n", b"\n") } else { body.to_vec() };
    text.extend(lacks_last_break.then_some(b'\n'));
    (TextFormat { has_bom: body.len() < bytes.len(), is_crlf, lacks_last_break }, text)
}

impl TextFormat {
    /// Applies any change that the origin made to the format of the sibling's file.
    pub fn following(self, base: Self, theirs: Self) -> Self {
        let pick = |part: fn(Self) -> bool| if part(base) == part(theirs) { part(self) } else { part(theirs) };
        Self {
            has_bom: pick(|format| format.has_bom),
            is_crlf: pick(|format| format.is_crlf),
            lacks_last_break: pick(|format| format.lacks_last_break),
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
