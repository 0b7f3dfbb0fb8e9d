//! Cuts XML into tags and text as it arrives. A pull parser would hold each text node whole.

use std::ops::Range;

use quick_xml::events::attributes::Attributes;

use super::MAX_LINE_BYTES;
use super::stream::Piece;

/// A tag that is longer even with its values cut is no tag.
const MAX_TAG_BYTES: usize = 1 << 20;

pub(super) enum Event<'a> {
    Open(&'a Tag<'a>),
    Close(&'a Tag<'a>),
    /// `escaped` is false within CDATA.
    Text {
        text: &'a str,
        escaped: bool,
    },
    /// A `<` that begins no tag.
    Malformed,
}

pub(super) struct Tag<'a> {
    /// Without a namespace.
    pub name: &'a str,
    attributes: &'a str,
    pub span: Range<u64>,
}

impl Tag<'_> {
    /// An attribute's value, or nothing.
    pub fn get(&self, key: &str) -> String {
        let mut attributes = Attributes::new(self.attributes, 0);
        let found = attributes.with_checks(false).flatten().find(|attribute| attribute.key.0.eq_ignore_ascii_case(key));
        found.map(|attribute| unescape(&attribute.value)).unwrap_or_default()
    }
}

/// Resolves entities, and leaves those that are unknown or cut as they stand.
pub(super) fn unescape(text: &str) -> String {
    let mut parts = text.split('&');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (entity, rest) = part.split_at(part.find(';').map_or(0, |at| at + 1));
        let entity = format!("&{entity}");
        plain.push_str(&quick_xml::escape::unescape(&entity).unwrap_or(entity.as_str().into()));
        plain.push_str(rest);
    }
    plain
}

#[derive(Default, Clone, Copy)]
enum State {
    #[default]
    Text,
    Tag,
    Value {
        quote: char,
        from: usize,
    },
    /// Within a comment, an instruction or CDATA, which ends with `need` of `sign` and a `>`.
    Until {
        sign: char,
        need: usize,
        seen: usize,
    },
}

#[derive(Default)]
pub(super) struct Scanner {
    state: State,
    tag: String,
    tag_start: u64,
}

impl Scanner {
    pub fn is_within_markup(&self) -> bool {
        !matches!(self.state, State::Text)
    }

    /// Reads from `at` until the piece ends or `each` says to stop.
    pub fn read(&mut self, piece: &Piece, mut at: usize, mut each: impl FnMut(Event) -> bool) {
        while let Some(c) = piece.text[at..].chars().next() {
            let rest = &piece.text[at..];
            let mut length = c.len_utf8();
            let mut go_on = true;
            match self.state {
                State::Text if c == '<' => {
                    self.tag.clear();
                    (self.state, self.tag_start) = (State::Tag, piece.offset_of(at));
                }
                State::Text => {
                    length = memchr::memchr(b'<', rest.as_bytes()).unwrap_or(rest.len());
                    go_on = each(Event::Text { text: &rest[..length], escaped: true });
                }
                State::Value { quote, .. } if c == quote => {
                    self.tag.push(c);
                    self.state = State::Tag;
                }
                State::Value { quote, from } => {
                    length = rest.find(quote).unwrap_or(rest.len());
                    let room = (from + MAX_LINE_BYTES).saturating_sub(self.tag.len());
                    self.tag.push_str(&rest[..rest.floor_char_boundary(length.min(room))]);
                }
                State::Until { sign, need, seen } if c == sign => {
                    self.state = State::Until { sign, need, seen: seen + 1 }
                }
                State::Until { sign, need, seen } if c == '>' && seen >= need => {
                    if sign == ']' {
                        go_on =
                            each(Event::Text { text: &"]".repeat((seen - need).min(MAX_LINE_BYTES)), escaped: false });
                    }
                    self.state = State::Text;
                }
                State::Until { sign, need, seen } => {
                    length = rest.find(sign).unwrap_or(rest.len());
                    if sign == ']' {
                        each(Event::Text { text: &"]".repeat(seen.min(MAX_LINE_BYTES)), escaped: false });
                        go_on = each(Event::Text { text: &rest[..length], escaped: false });
                    }
                    self.state = State::Until { sign, need, seen: 0 };
                }
                State::Tag if c == '>' => {
                    self.state = State::Text;
                    go_on = self.emit(piece.offset_of(at + 1), &mut each);
                }
                State::Tag if c == '<' || self.tag.len() > MAX_TAG_BYTES => {
                    self.state = State::Text;
                    go_on = each(Event::Malformed);
                }
                State::Tag => {
                    self.tag.push(c);
                    self.state = match (c, self.tag.as_str()) {
                        ('"' | '\'', _) => State::Value { quote: c, from: self.tag.len() },
                        (_, "!--") => State::Until { sign: '-', need: 2, seen: 0 },
                        (_, "![CDATA[") => State::Until { sign: ']', need: 2, seen: 0 },
                        (_, "?") => State::Until { sign: '?', need: 1, seen: 0 },
                        _ => State::Tag,
                    };
                }
            }
            at += length;
            if !go_on {
                break;
            }
        }
    }

    fn emit(&self, end: u64, each: &mut impl FnMut(Event) -> bool) -> bool {
        let (closes, is_empty) = (self.tag.starts_with('/'), self.tag.ends_with('/'));
        let inside = self.tag.trim_matches('/');
        let (name, attributes) = inside.split_once(char::is_whitespace).unwrap_or((inside, ""));
        let tag = Tag { name: name.rsplit(':').next().unwrap_or(name), attributes, span: self.tag_start..end };
        match name.chars().next() {
            Some('!') => true,
            None => each(Event::Malformed),
            _ if closes => each(Event::Close(&tag)),
            _ => each(Event::Open(&tag)) && (!is_empty || each(Event::Close(&tag))),
        }
    }
}
