//! A lexer for the subset of Python that `.status` files and their conditions use.

use std::ops::Range;

use portbot_model::text::truncate;

use super::diagnostic::Diagnostic;
use super::text::add_comment;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Text,
    Symbol,
    End,
}

#[derive(Debug, Clone)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// The token's text, without the quotes if it is a string.
    pub text: &'a str,
    pub span: Range<usize>,
    pub line: usize,
}

/// The comments between two tokens.
#[derive(Default)]
pub(super) struct Gap {
    /// The comment on the same line as the previous token.
    pub trailing: String,
    /// The comment lines just above the next token, and the offset of their first `#`.
    pub above: Option<(String, usize)>,
    pub has_blank_line: bool,
}

pub(super) struct Tokens<'a> {
    source: &'a str,
    /// The token that comes next.
    pub next: Token<'a>,
    pub gap: Gap,
    pub previous_end: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str, line: usize) -> Result<Self, Diagnostic> {
        let next = Token { kind: Kind::End, text: "", span: 0..0, line };
        let mut tokens = Self { source, next, gap: Gap::default(), previous_end: 0 };
        tokens.take()?;
        Ok(tokens)
    }

    pub fn take(&mut self) -> Result<Token<'a>, Diagnostic> {
        self.previous_end = self.next.span.end;
        let (start, line) = self.skip_gap();
        let rest = &self.source[start..];
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let (kind, length) = match rest.as_bytes() {
            [] => (Kind::End, 0),
            [quote @ (b'\'' | b'"'), inside @ ..] => {
                let unclosed = || Diagnostic { line, message: "this string is not closed; add the quote".to_owned() };
                (Kind::Text, closing_quote(inside, *quote).ok_or_else(unclosed)? + 2)
            }
            [b'=' | b'!', b'=', ..] => (Kind::Symbol, 2),
            [first, ..] if is_word(first) => (Kind::Word, rest.bytes().take_while(is_word).count()),
            _ => (Kind::Symbol, rest.ceil_char_boundary(1)),
        };
        let text = if kind == Kind::Text { &rest[1..length - 1] } else { &rest[..length] };
        Ok(std::mem::replace(&mut self.next, Token { kind, text, span: start..start + length, line }))
    }

    fn skip_gap(&mut self) -> (usize, usize) {
        let bytes = self.source.as_bytes();
        let mut at = self.next.span.end;
        let mut line = self.next.line + breaks_in(&self.next);
        let mut line_is_blank = false;
        self.gap = Gap::default();
        loop {
            match bytes.get(at) {
                Some(b'\r') if bytes.get(at + 1) == Some(&b'\n') => {}
                Some(b'\n' | b'\r') => {
                    if line_is_blank {
                        self.gap.above = None;
                        self.gap.has_blank_line = true;
                    }
                    line += 1;
                    line_is_blank = true;
                }
                Some(b' ' | b'\t' | b'\x0c' | b'\\') => {}
                Some(b'#') => {
                    let end = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length);
                    let reason = match line_is_blank {
                        true => &mut self.gap.above.get_or_insert((String::new(), at)).0,
                        false => &mut self.gap.trailing,
                    };
                    add_comment(reason, &self.source[at..end]);
                    at = end - 1;
                    line_is_blank = false;
                }
                _ => return (at, line),
            }
            at += 1;
        }
    }

    /// Whether this symbol or keyword comes next.
    pub fn next_is(&self, text: &str) -> bool {
        self.next.kind != Kind::Text && self.next.text.eq_ignore_ascii_case(text)
    }

    pub fn eat(&mut self, text: &str) -> Result<bool, Diagnostic> {
        if self.next_is(text) { self.take().map(|_| true) } else { Ok(false) }
    }

    pub fn require(&mut self, text: &str) -> Result<Token<'a>, Diagnostic> {
        if self.next_is(text) { self.take() } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// Takes the comma after an item, unless the item is the last before `close`.
    pub fn separator(&mut self, close: &str) -> Result<bool, Diagnostic> {
        let has_comma = self.eat(",")?;
        if has_comma || self.next_is(close) {
            Ok(has_comma)
        } else {
            Err(self.unexpected(&format!("`,` or `{close}`")))
        }
    }

    /// Takes a string, joining those that follow each other as Python does.
    pub fn string(&mut self, wanted: &str) -> Result<(String, Range<usize>), Diagnostic> {
        if self.next.kind != Kind::Text {
            return Err(self.unexpected(wanted));
        }
        let mut text = String::new();
        let start = self.next.span.start;
        while self.next.kind == Kind::Text {
            let mut rest = self.take()?.text;
            while let Some((before, after)) = rest.split_once('\\') {
                let (escaped, after) =
                    after.split_at(if after.starts_with("\r\n") { 2 } else { after.ceil_char_boundary(1) });
                text.push_str(before);
                match escaped {
                    "\n" | "\r" | "\r\n" => {}
                    "\\" | "'" | "\"" => text.push_str(escaped),
                    _ => text.extend(["\\", escaped]),
                }
                rest = after;
            }
            text.push_str(rest);
        }
        Ok((text, start..self.previous_end))
    }

    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.next.kind {
            Kind::End => "the end".to_owned(),
            _ => format!("`{}`", truncate(&self.source[self.next.span.clone()], 60)),
        };
        Diagnostic { line: self.next.line, message: format!("expected {wanted}, found {found}") }
    }
}

fn closing_quote(inside: &[u8], quote: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        match inside.get(at..)? {
            [] | [b'\n' | b'\r', ..] => return None,
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [byte, ..] if *byte == quote => return Some(at),
            _ => at += 1,
        }
    }
}

/// The number of line breaks in a token. Only a string continued with a backslash has any.
fn breaks_in(token: &Token) -> usize {
    if token.kind == Kind::Text { memchr::memchr_iter(b'\n', token.text.as_bytes()).count() } else { 0 }
}
