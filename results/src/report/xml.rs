//! A streaming XML scanner. A pull parser would hold each text node in memory whole.

use std::ops::Range;

use quick_xml::events::attributes::Attributes;

use super::limits::MAX_LINE_BYTES;
use super::stream::Piece;

/// A tag that is still longer than this after its values are cut is treated as malformed.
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
    /// An attribute's value, or an empty string.
    pub fn get(&self, key: &str) -> String {
        let mut attributes = Attributes::new(self.attributes, 0);
        let found = attributes.with_checks(false).flatten().find(|attribute| attribute.key.0.eq_ignore_ascii_case(key));
        found.map(|attribute| unescape(&attribute.value)).unwrap_or_default()
    }
}

/// Resolves entities. Unknown or truncated ones are left unchanged.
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
    /// Inside a comment, a processing instruction or CDATA. It ends with `need` copies of `symbol` and then `>`.
    Until {
        symbol: char,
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
            let mut continues = true;
            match self.state {
                State::Text if c == '<' => {
                    self.tag.clear();
                    self.state = State::Tag;
                    self.tag_start = piece.offset_of(at);
                }
                State::Text => {
                    length = memchr::memchr(b'<', rest.as_bytes()).unwrap_or(rest.len());
                    continues = each(Event::Text { text: &rest[..length], escaped: true });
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
                State::Until { symbol, need, seen } if c == symbol => {
                    self.state = State::Until { symbol, need, seen: seen + 1 }
                }
                State::Until { symbol, need, seen } if c == '>' && seen >= need => {
                    if symbol == ']' {
                        continues =
                            each(Event::Text { text: &"]".repeat((seen - need).min(MAX_LINE_BYTES)), escaped: false });
                    }
                    self.state = State::Text;
                }
                State::Until { symbol, need, seen } => {
                    length = rest.find(symbol).unwrap_or(rest.len());
                    if symbol == ']' {
                        each(Event::Text { text: &"]".repeat(seen.min(MAX_LINE_BYTES)), escaped: false });
                        continues = each(Event::Text { text: &rest[..length], escaped: false });
                    }
                    self.state = State::Until { symbol, need, seen: 0 };
                }
                State::Tag if c == '>' => {
                    self.state = State::Text;
                    continues = self.emit(piece.offset_of(at + 1), &mut each);
                }
                State::Tag if c == '<' || self.tag.len() > MAX_TAG_BYTES => {
                    self.state = State::Text;
                    continues = each(Event::Malformed);
                }
                State::Tag => {
                    self.tag.push(c);
                    self.state = match (c, self.tag.as_str()) {
                        ('"' | '\'', _) => State::Value { quote: c, from: self.tag.len() },
                        (_, "!--") => State::Until { symbol: '-', need: 2, seen: 0 },
                        (_, "![CDATA[") => State::Until { symbol: ']', need: 2, seen: 0 },
                        (_, "?") => State::Until { symbol: '?', need: 1, seen: 0 },
                        _ => State::Tag,
                    };
                }
            }
            at += length;
            if !continues {
                break;
            }
        }
    }

    fn emit(&self, end: u64, each: &mut impl FnMut(Event) -> bool) -> bool {
        let closes = self.tag.starts_with('/');
        let is_empty = self.tag.ends_with('/');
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
