//! Finds the commits that a message refers to, and how it speaks of each.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

/// A way to name a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reference {
    /// Seven or more hex digits, in lower case.
    Hash(String),
    Position(u32),
    /// `<hash> (r123)`, where either may be the wrong one.
    Both(String, u32),
    Bug(String),
    /// A review's address, without its scheme.
    Review(String),
    /// `a..b`. git leaves out `a`; `[a..b]` and a range of positions include it.
    Range {
        first: Box<Reference>,
        last: Box<Reference>,
        includes_first: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wording {
    /// "Port X".
    Port,
    /// "Fix the build after X".
    Fix,
    /// "This reverts X".
    Revert,
    /// "Reland X".
    Reland,
    Mention,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Citation {
    pub reference: Reference,
    pub wording: Wording,
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hash(text) | Self::Bug(text) | Self::Review(text) => f.write_str(text),
            Self::Position(number) => write!(f, "r{number}"),
            Self::Both(hash, number) => write!(f, "{hash} (r{number})"),
            Self::Range { first, last, .. } => write!(f, "{first}..{last}"),
        }
    }
}

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern, which the tests use")
}

/// The words that come before a reference.
static VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u)\b(?:
            (?<port> (?:port(?:s|ed|ing)?|parts?|implementation) \s+ (?:of|for|from) | adapt(?:s|ed)? )
          | (?<bare_port> port(?:s|ed|ing)? )
          | (?<revert> revert(?:s|ed|ing)? | roll(?:s|ed|ing)?\s?back | back(?:s|ed|ing)?\s?out | undo(?:es)? )
          | (?<reland> re-?(?:land|appl[yi]|do|commit|submit)(?:s|es|ed|ing)? )
        )\b",
    )
});

/// What may stand between a verb and its first reference, or between two references.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:[\W_]|and|of|to|the|commits?|changes?|changesets?|revisions?|revs?|CLs?|fix|for|bug|(?-i:[A-Z]+-))*$",
    )
});

static REPAIR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u)\b(?: fix(?:es|ed|ing|up)? | br(?:eak|oke)\w* | fail\w* | crash\w* | regress\w* | segfault\w* | asserts?
          | typos? | missed | after | follow-?\s?up )\b",
    )
});

/// Words that deny or postpone what the verb after them says.
static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?:\b(?:not|never|will|should|must|needs?|todo|later|partial\w*|partly|before|until)\b|n't)[\w :]{0,16}$",
    )
});

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) (?<url>https?://[!\#-&*-;=?-Z_a-z~]+) | \b[rR](?<position>[0-9]{1,9})\b | \b(?<hash>[0-9a-fA-F]{7,40}|[0-9]{3,6})\b",
    )
});

pub(super) fn is_repair(text: &str) -> bool {
    REPAIR.is_match(text)
}

/// A review's address as references compare it.
pub(crate) fn review_key(url: &str) -> String {
    let address = url.trim().split_once("://").map_or(url.trim(), |(_, rest)| rest);
    address.split('#').next().unwrap_or_default().trim_end_matches(['/', '.', ',', ';', ':']).to_lowercase()
}

struct Found {
    start: usize,
    end: usize,
    reference: Reference,
    /// A bare number, which names a commit only right after a verb.
    is_bare: bool,
}

/// Reads one line of a message. `carried` is the verb of a list that began on the line before.
pub(super) fn read_line(
    line: &str,
    bugs: Option<&Regex>,
    carried: Option<Wording>,
    into: &mut Vec<Citation>,
) -> Option<Wording> {
    let (mut done, mut listing) = (0, carried);
    for found in join(line, references(line, bugs)) {
        let gap = &line[done..found.start];
        // "Port X (why), Y": a line that opens with the verb is a list to its end.
        let opens_as_port = done > 0 && listing == Some(Wording::Port) && !is_repair(gap) && !found.is_bare;
        listing = verb_before(gap).or(listing.filter(|_| FILLER.is_match(gap) || opens_as_port));
        done = found.end;
        if listing.is_some() || !found.is_bare {
            let wording = listing.unwrap_or(if is_repair(line) { Wording::Fix } else { Wording::Mention });
            into.push(Citation { reference: found.reference, wording });
        }
    }
    let rest = &line[done..];
    let goes_on = done > 0 && FILLER.is_match(rest) && (carried.is_some() || rest.contains([',', 'a']));
    if goes_on { listing } else { rest.trim_end().ends_with(':').then(|| verb_before(rest)).flatten() }
}

/// The verb that governs a reference which comes right after `text`.
fn verb_before(text: &str) -> Option<Wording> {
    let verb = VERB.captures_iter(text).last()?;
    let (before, after) = (&text[..verb.get_match().start()], &text[verb.get_match().end()..]);
    let opens_line = !before.contains(char::is_alphanumeric);
    let is_port = verb.name("port").or(verb.name("bare_port")).is_some();
    let reaches = FILLER.is_match(after)
        || (is_port && opens_line && !is_repair(after))
        || (is_port && after.trim_end().ends_with(" to") && after.len() < 24);
    if !reaches || HEDGE.is_match(before) || (is_port && is_repair(before)) {
        return None;
    }
    Some(match verb.name("revert") {
        _ if is_port => Wording::Port,
        Some(_) => Wording::Revert,
        None => Wording::Reland,
    })
}

fn references(line: &str, bugs: Option<&Regex>) -> Vec<Found> {
    let ids = bugs.into_iter().flat_map(|bugs| bugs.captures_iter(line)).filter_map(|found| found.get(1));
    let mut all: Vec<Found> = ids
        .map(|id| Found {
            start: id.start(),
            end: id.end(),
            reference: Reference::Bug(id.as_str().to_owned()),
            is_bare: false,
        })
        .collect();
    for found in REFERENCE.find_iter(line) {
        let (text, start, end) = (found.as_str(), found.start(), found.end());
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
        let reference = if text.starts_with("http") {
            let key = review_key(text);
            let last = key.rsplit(['/', '=']).next().unwrap_or_default();
            if last.len() == 40 && last.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                Reference::Hash(last.to_owned())
            } else {
                Reference::Review(key)
            }
        } else if let Ok(number) = text.trim_start_matches(['r', 'R']).parse()
            && (!is_number || text.len() < 7)
        {
            Reference::Position(number)
        } else {
            Reference::Hash(text.to_lowercase())
        };
        if !all.iter().any(|bug| bug.start < end && start < bug.end) {
            all.push(Found { start, end, reference, is_bare: is_number && text.len() < 7 });
        }
    }
    all.sort_by_key(|found| found.start);
    all
}

/// Joins a hash with the position beside it, and the two ends of a range.
fn join(line: &str, references: Vec<Found>) -> Vec<Found> {
    let mut joined: Vec<Found> = Vec::new();
    for next in references {
        let Some(last) = joined.last_mut() else {
            joined.push(next);
            continue;
        };
        let range = |includes_first| Reference::Range {
            first: last.reference.clone().into(),
            last: next.reference.clone().into(),
            includes_first,
        };
        last.reference = match (&last.reference, line[last.end..next.start].trim(), &next.reference) {
            (Reference::Hash(hash), "(", Reference::Position(number))
            | (Reference::Position(number), "(", Reference::Hash(hash)) => Reference::Both(hash.clone(), *number),
            (Reference::Hash(_), ".." | "...", Reference::Hash(_)) => range(line[..last.start].ends_with('[')),
            (Reference::Position(_), ".." | "..." | "-", Reference::Position(_)) => range(true),
            _ => {
                joined.push(next);
                continue;
            }
        };
        last.end = next.end;
    }
    joined
}
