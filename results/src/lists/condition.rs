//! The conditions of a `.status` file: `and`, `or`, `not`, `==`, `!=` and `in`, over names and strings.

use portbot_model::text::{closest, truncate};

use super::diagnostic::Diagnostic;
use super::platform::Platform;
use super::tokens::{Kind, Tokens};

/// A condition that nests deeper is refused.
const MAX_CONDITION_DEPTH: usize = 32;
const SYSTEMS: &[&str] = &[
    "linux", "macos", "windows", "aix", "android", "ios", "zos", "fuchsia", "freebsd", "openbsd", "netbsd", "solaris",
];

#[derive(Debug, Clone)]
pub(super) enum Condition {
    Flag(Term),
    /// The term equals one of the others.
    OneOf(Term, Vec<Term>),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Debug, Clone)]
pub(super) struct Term {
    text: String,
    quoted: bool,
}

impl Term {
    /// The value of a name. An unknown name, such as `ia32`, is its own value.
    fn value<'a>(&'a self, platform: &'a Platform) -> &'a str {
        platform.get(&self.text).filter(|_| !self.quoted).unwrap_or(&self.text)
    }

    /// A flag with no value is off.
    fn is_on(&self, platform: &Platform) -> bool {
        let value = self.value(platform);
        truth(value).unwrap_or(!value.is_empty() && !self.quoted && platform.get(&self.text).is_some())
    }

    fn equals(&self, other: &Self, platform: &Platform) -> bool {
        if truth(&self.text).or(truth(&other.text)).is_some() {
            return self.is_on(platform) == other.is_on(platform);
        }
        if self.text == "variant" && !self.quoted {
            return platform.has_variant(&other.text);
        }
        // A value such as `android` can also be the name of a flag, so compare with its literal text too.
        let value = self.value(platform);
        value.eq_ignore_ascii_case(other.value(platform)) || value.eq_ignore_ascii_case(&other.text)
    }
}

fn truth(word: &str) -> Option<bool> {
    let words = [("true", true), ("always", true), ("1", true), ("false", false), ("0", false)];
    words.into_iter().find(|(known, _)| word.eq_ignore_ascii_case(known)).map(|(_, truth)| truth)
}

impl Condition {
    pub fn parse(text: &str, line: usize) -> Result<Self, Diagnostic> {
        let read = || {
            let mut tokens = Tokens::new(text, line)?;
            let condition = any(&mut tokens, 0)?;
            if tokens.next.kind == Kind::End { Ok(condition) } else { Err(tokens.unexpected("`and` or `or`")) }
        };
        read().map_err(|error| Diagnostic {
            line,
            message: format!("in the condition `{}`: {}", truncate(text, 80), error.message),
        })
    }

    pub fn holds(&self, platform: &Platform) -> bool {
        match self {
            Self::Flag(term) => term.is_on(platform),
            Self::OneOf(term, others) => others.iter().any(|other| term.equals(other, platform)),
            Self::Not(inner) => !inner.holds(platform),
            Self::All(parts) => parts.iter().all(|part| part.holds(platform)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(platform)),
        }
    }

    /// Whether the condition depends only on the architecture.
    pub fn is_about_arch(&self) -> bool {
        match self {
            Self::Flag(_) => false,
            Self::OneOf(term, _) => matches!(&*term.text, "arch" | "byteorder"),
            Self::Not(inner) => inner.is_about_arch(),
            Self::All(parts) | Self::Any(parts) => parts.iter().all(Self::is_about_arch),
        }
    }

    /// Reports each name that is compared with a value it never has.
    pub fn misspellings(&self, platform: &Platform, report: &mut impl FnMut(String)) {
        let (term, others) = match self {
            Self::Flag(_) => return,
            Self::Not(inner) => return inner.misspellings(platform, report),
            Self::All(parts) | Self::Any(parts) => {
                return parts.iter().for_each(|part| part.misspellings(platform, report));
            }
            Self::OneOf(term, others) => (term, others),
        };
        let mut unknown = |kind: &str, word: &str, known: &[&str]| {
            let hint = closest(word, known.iter().copied()).map(|likely| format!("; did you mean `{likely}`?"));
            report(format!("unknown {kind} `{word}`{}", hint.unwrap_or_default()));
        };
        let known = match &*term.text {
            "arch" => Platform::v8_arches().collect(),
            "system" => SYSTEMS.to_vec(),
            "mode" => vec!["release", "debug"],
            "byteorder" => vec!["big", "little"],
            name => {
                let has_no_value = |term: &Term| platform.get(&term.text).is_none() && truth(&term.text).is_none();
                if has_no_value(term) && others.iter().all(has_no_value) {
                    unknown("name", name, &["arch", "system", "mode", "byteorder", "variant"]);
                }
                return;
            }
        };
        for other in others.iter().filter(|other| !term.equals(other, platform)) {
            if !known.iter().any(|known| known.eq_ignore_ascii_case(&other.text)) {
                unknown(&term.text, &other.text, &known);
            }
        }
    }
}

fn any(tokens: &mut Tokens, depth: usize) -> Result<Condition, Diagnostic> {
    let mut alternatives = Vec::new();
    loop {
        let mut parts = vec![single(tokens, depth)?];
        while tokens.eat("and")? {
            parts.push(single(tokens, depth)?);
        }
        alternatives.push(Condition::All(parts));
        if !tokens.eat("or")? {
            return Ok(Condition::Any(alternatives));
        }
    }
}

fn single(tokens: &mut Tokens, depth: usize) -> Result<Condition, Diagnostic> {
    if depth > MAX_CONDITION_DEPTH {
        return Err(Diagnostic {
            line: tokens.next.line,
            message: format!("it nests deeper than {MAX_CONDITION_DEPTH} levels"),
        });
    }
    if tokens.eat("not")? {
        return Ok(Condition::Not(Box::new(single(tokens, depth + 1)?)));
    }
    if tokens.eat("(")? {
        let inner = any(tokens, depth + 1)?;
        return tokens.require(")").map(|_| inner);
    }
    let left = term(tokens)?;
    let negated = tokens.next_is("!=") || tokens.next_is("not");
    let others = if tokens.eat("==")? || tokens.eat("!=")? {
        vec![term(tokens)?]
    } else if tokens.eat("not")? || tokens.next_is("in") {
        tokens.require("in")?;
        terms(tokens)?
    } else {
        return Ok(Condition::Flag(left));
    };
    let comparison = Condition::OneOf(left, others);
    Ok(if negated { Condition::Not(Box::new(comparison)) } else { comparison })
}

fn terms(tokens: &mut Tokens) -> Result<Vec<Term>, Diagnostic> {
    let close = if tokens.eat("[")? { "]" } else { tokens.require("(").map(|_| ")")? };
    let mut terms = Vec::new();
    while !tokens.eat(close)? {
        terms.push(term(tokens)?);
        tokens.separator(close)?;
    }
    Ok(terms)
}

fn term(tokens: &mut Tokens) -> Result<Term, Diagnostic> {
    if tokens.next.kind == Kind::Word && !["and", "or", "not", "in"].iter().any(|keyword| tokens.next_is(keyword)) {
        return Ok(Term { text: tokens.take()?.text.to_owned(), quoted: false });
    }
    Ok(Term { text: tokens.string("a name")?.0, quoted: true })
}
