//! Reads titles: the ports that they name, the reverts wrapped around them, and what they are about.

use std::sync::LazyLock;

use regex::Regex;

use super::citations::{Wording, pattern};
use crate::history::digest;
use crate::layout::{Layout, PortSet, find_word};

/// One layer around a title that is quoted again: a bug id, "Revert", "[REDO]", "Reland of".
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix-u)^[\s"'(]*(?:
            (?:[a-z]+-)?[0-9]{5,}:
          | (?:\[[\w\ -]+\]\s*)? \[?
            (?: (?<revert> revert(?:s|ed|ing)? | back(?:ed)?\ ?out | roll\ ?back )
              | (?<reland> (?:re-?)+(?:land|apply|do)(?:ing|ed)? ) (?:\^?[0-9]\b|\ \#[0-9])? )
            \b \]? :? (?:\ of\b)?
        )"#,
    )
});

/// Words that any title may have.
const COMMON: &str = "a an and the of on in for to with from by at is are be it as port ports ported porting \
                      implement implementation support add fix fixes use part parts";

/// A title, without the reverts and relands around it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Title<'a> {
    pub core: &'a str,
    /// The outermost layer.
    pub wrapping: Option<Wording>,
    pub layers: usize,
    /// Whether the layers add up to taking the change out.
    pub undoes: bool,
}

impl<'a> Title<'a> {
    /// As much of a title as survives being cut short.
    const STEM_CHARS: usize = 20;

    pub fn read(text: &'a str) -> Self {
        let mut title = Self { core: text, wrapping: None, layers: 0, undoes: false };
        while let Some(layer) = WRAPPER.is_match(title.core).then(|| WRAPPER.captures(title.core)).flatten() {
            title.core = &title.core[layer.get_match().end()..];
            let wording =
                layer.name("revert").map(|_| Wording::Revert).or(layer.name("reland").map(|_| Wording::Reland));
            title.wrapping = title.wrapping.or(wording);
            title.layers += usize::from(wording.is_some());
            title.undoes ^= wording == Some(Wording::Revert);
        }
        title.core = title.core.split("(patchset").next().unwrap_or_default().trim();
        title
    }

    fn letters(&self) -> impl Iterator<Item = char> {
        self.core.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
    }

    /// What all the titles of one change start with.
    pub fn stem(&self) -> String {
        self.letters().take(Self::STEM_CHARS).collect()
    }

    /// Whether both quote one title, though either may cut it short or add to it.
    pub fn is_same_change(&self, other: &Self) -> bool {
        let is_quoted = self.wrapping.is_some() && self.stem().len() >= Self::STEM_CHARS;
        let has_words = self.letters().next().is_some();
        has_words && self.letters().eq(other.letters())
            || is_quoted && self.letters().zip(other.letters()).all(|(a, b)| a == b)
    }

    /// Digests of the words that tell this change from others, sorted. Ports' names are not among them.
    pub fn subject(&self, layout: &Layout) -> Vec<u32> {
        let text = self.core.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| {
            let is_port = || layout.ports.iter().any(|port| port.tags.iter().any(|tag| tag == word));
            word.contains(char::is_alphabetic) && !COMMON.split(' ').any(|common| common == *word) && !is_port()
        });
        let mut subject: Vec<u32> = words.map(|word| digest(word.trim_end_matches('s')) as u32).collect();
        subject.sort_unstable();
        subject.dedup();
        subject
    }
}

/// The ports that a title names anywhere.
pub(crate) fn named_ports(title: &str, layout: &Layout) -> PortSet {
    let joined = title.replace("[64]", "64");
    let names = |tags: &[String]| find_word(title, 0, tags).or_else(|| find_word(&joined, 0, tags)).is_some();
    (0..layout.ports.len()).filter(|&port| names(&layout.ports[port].tags)).collect()
}
