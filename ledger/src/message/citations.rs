//! Finds the commits that a message cites, and whether it ports, fixes, reverts or only mentions each.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::thresholds::MAX_VERB_DISTANCE_BYTES;

/// A way to name a commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reference {
    /// Seven or more hex digits, in lower case.
    Hash(String),
    Position(u32),
    /// `<hash> (r123)`. The two may disagree.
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
pub enum CitationKind {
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
    pub kind: CitationKind,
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

/// The text that is allowed between a verb and its first reference, or between two references.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:[\W_]|and|of|to|the|commits?|changes?|changesets?|revisions?|revs?|CLs?|fix|for|bug|(?-i:[A-Z]+-))*$",
    )
});

static FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u)\b(?: fix(?:es|ed|ing|up)? | br(?:eak|oke)\w* | fail\w* | crash\w* | regress\w* | segfault\w* | asserts?
          | typos? | missed | after | follow-?\s?up )\b",
    )
});

/// Words that negate or postpone the verb after them, as in "does not port" or "will port".
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?:\b(?:not|never|will|should|must|needs?|todo|later|partial\w*|partly|before|until)\b|n't)[\w :]{0,16}$",
    )
});

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) (?<url>https?://[!\#-&*-;=?-Z_a-z~]+) | \b[rR](?<position>[0-9]{1,9})\b | \b(?<hash>[0-9a-fA-F]{7,40}|[0-9]{3,6})\b",
    )
});

pub(super) fn is_fix(text: &str) -> bool {
    FIX.is_match(text)
}

/// Normalises a review's URL for comparison.
pub(crate) fn review_key(url: &str) -> String {
    let address = url.trim().split_once("://").map_or(url.trim(), |(_, rest)| rest);
    address.split('#').next().unwrap_or_default().trim_end_matches(['/', '.', ',', ';', ':']).to_lowercase()
}

struct Match {
    start: usize,
    end: usize,
    reference: Reference,
    /// A number without `r`. It counts as a position only right after a verb.
    is_bare: bool,
}

/// Adds the citations in one line to `into`. A list of references can span lines: `carried` is the verb of a list from
/// the previous line, and the result is the verb to carry to the next.
pub(super) fn read_line(
    line: &str,
    bugs: Option<&Regex>,
    carried: Option<CitationKind>,
    into: &mut Vec<Citation>,
) -> Option<CitationKind> {
    let mut done = 0;
    let mut listing = carried;
    for found in join(line, references(line, bugs)) {
        let gap = &line[done..found.start];
        // In "Port X (why), Y" the verb applies to every reference on the line.
        let opens_as_port = done > 0 && listing == Some(CitationKind::Port) && !is_fix(gap) && !found.is_bare;
        listing = verb_before(gap).or(listing.filter(|_| FILLER.is_match(gap) || opens_as_port));
        done = found.end;
        if listing.is_some() || !found.is_bare {
            let kind = listing.unwrap_or(if is_fix(line) { CitationKind::Fix } else { CitationKind::Mention });
            into.push(Citation { reference: found.reference, kind });
        }
    }
    let rest = &line[done..];
    let goes_on = done > 0 && FILLER.is_match(rest) && (carried.is_some() || rest.contains([',', 'a']));
    if goes_on { listing } else { rest.trim_end().ends_with(':').then(|| verb_before(rest)).flatten() }
}

/// The verb in `text` that applies to a reference right after it.
fn verb_before(text: &str) -> Option<CitationKind> {
    let verb = VERB.captures_iter(text).last()?;
    let before = &text[..verb.get_match().start()];
    let after = &text[verb.get_match().end()..];
    let opens_line = !before.contains(char::is_alphanumeric);
    let is_port = verb.name("port").or(verb.name("bare_port")).is_some();
    let reaches = FILLER.is_match(after)
        || (is_port && opens_line && !is_fix(after))
        || (is_port && after.trim_end().ends_with(" to") && after.len() < MAX_VERB_DISTANCE_BYTES);
    if !reaches || NEGATION.is_match(before) || (is_port && is_fix(before)) {
        return None;
    }
    Some(match verb.name("revert") {
        _ if is_port => CitationKind::Port,
        Some(_) => CitationKind::Revert,
        None => CitationKind::Reland,
    })
}

fn references(line: &str, bugs: Option<&Regex>) -> Vec<Match> {
    let ids = bugs.into_iter().flat_map(|bugs| bugs.captures_iter(line)).filter_map(|found| found.get(1));
    let mut all: Vec<Match> = ids
        .map(|id| Match {
            start: id.start(),
            end: id.end(),
            reference: Reference::Bug(id.as_str().to_owned()),
            is_bare: false,
        })
        .collect();
    for found in REFERENCE.find_iter(line) {
        let text = found.as_str();
        let start = found.start();
        let end = found.end();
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
            all.push(Match { start, end, reference, is_bare: is_number && text.len() < 7 });
        }
    }
    all.sort_by_key(|found| found.start);
    all
}

/// Joins a hash with the position beside it, and the two ends of a range.
fn join(line: &str, references: Vec<Match>) -> Vec<Match> {
    let mut joined: Vec<Match> = Vec::new();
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
