//! Whether the body of a function or a case does the work.

use std::sync::LazyLock;

use regex::Regex;

use super::text::pattern;
use super::thresholds::MAX_STUB_LINES;

/// Longer bodies are code, and not worth the time to read.
const MAX_LINES_READ: usize = 32;

static UNSUPPORTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)unsupported|not[ _]?supported"));
/// A line that only quiets the compiler, or ends the body.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(?:\(void\)\s*\w+;|\w*UNUSED\w*\s*\(|USE\(|let _ =|return;|break;|Ok\(\(\)\)|[\s{}();,|]*$)")
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:(?i:\w*assert\w*|guarantee)|D?CHECK\w*)!?\s*\("));
static CONDITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:if|ifn?def|match|switch|case|else)\b"));
static ALWAYS_FALSE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)assert\w*!?\s*\(?\s*(?:false|0)\b|(?:CHECK|guarantee)\(\s*(?:false|0)\b"));
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)unreachable|not_?reach|\b(?:abort|panic|die|bail\w*|raise|throw|failwith|exit)\b|fatal|error|return\s*-1|\bErr\(",
    )
});
/// Leaves the work to a slower, shared way of doing it.
static FALLBACK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)fall_?back|interpret|generic|default|unknown|illegal|invalid"));
/// A statement that is a bare macro, or calls a function named as a fallback.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[A-Z_]{4,};?\s*\}?$|(?:return\s+)?\w*(?i:fall_?back|generic)\w*\()"));
static POSTPONED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:todo|fixme|xxx|yet|later|stub|implement)\b"));
static NOT_NEEDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)not (?:used|needed|required)|no need"));
static NOTHING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\W*(?:return\s*)?\(?(?:0|false|FALSE|NULL|nullptr|nil|None)\W*$"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Body {
    /// It says that it is not implemented.
    Stub,
    /// It only fails, as code does that must never run.
    Failure,
    /// It does nothing, and a comment says why.
    Needless,
    /// It only calls a generic fallback.
    Placeholder,
    Empty,
    /// It only returns zero, false or null.
    Nothing,
    Code {
        lines: usize,
    },
}

impl Body {
    pub fn is_code(self) -> bool {
        self.lines() > 0
    }

    pub fn lines(self) -> usize {
        if let Self::Code { lines } = self { lines } else { 0 }
    }
}

/// The project's ways to say that something is not implemented.
pub(super) struct Stubs(Option<Regex>);

impl Stubs {
    pub fn new(configured: &str) -> Self {
        Self(Regex::new(configured).ok())
    }

    pub fn judge<'a>(&self, body: impl Iterator<Item = &'a str>) -> Body {
        let counts = |line: &&str| !FILLER.is_match(line) && (!ASSERTION.is_match(line) || ALWAYS_FALSE.is_match(line));
        let mut lines = Vec::from_iter(body);
        lines.retain(|line| !line.is_empty());
        if lines.len() <= MAX_LINES_READ {
            lines = statements(&lines).into_iter().filter(counts).collect();
        }
        let gives_up = |line: &&str| UNSUPPORTED.is_match(line) || self.is_stub(line);
        let fails = |line: &&str| FAILURE.is_match(code(line)) || ALWAYS_FALSE.is_match(line);
        let mut work = lines.iter().filter(|line| !NOTHING.is_match(line));
        match lines.len() {
            0 => Body::Empty,
            count if count > MAX_STUB_LINES || lines.iter().any(|line| CONDITION.is_match(code(line))) => {
                Body::Code { lines: count }
            }
            _ if lines.iter().any(gives_up) => Body::Stub,
            _ if work.clone().next().is_none() => Body::Nothing,
            _ if work.all(fails) => Body::Failure,
            1 if PLACEHOLDER.is_match(lines[0]) => Body::Placeholder,
            lines => Body::Code { lines },
        }
    }

    /// Reads the comments in a body that does nothing. `written` are its lines that have any.
    pub fn explain<'a>(&self, body: Body, mut written: impl Iterator<Item = &'a str> + Clone) -> Body {
        match body {
            Body::Code { .. } => body,
            _ if written.clone().any(|line| NOT_NEEDED.is_match(line)) => Body::Needless,
            _ if written.clone().any(|line| POSTPONED.is_match(line) || self.is_stub(line)) => Body::Stub,
            Body::Empty | Body::Nothing if written.next().is_some() => Body::Needless,
            _ => body,
        }
    }

    fn is_stub(&self, line: &str) -> bool {
        self.0.as_ref().is_some_and(|stub| stub.is_match(line))
    }

    /// Like [`Self::judge`], for the arm that takes whatever no case does.
    pub fn judge_default(&self, arm: &[&str]) -> Body {
        match self.judge(arm.iter().copied()) {
            Body::Code { lines: ..=MAX_STUB_LINES }
                if arm.iter().any(|it| FALLBACK.is_match(it) || FAILURE.is_match(it)) =>
            {
                Body::Failure
            }
            body => body,
        }
    }
}

/// A line up to its first string.
fn code(line: &str) -> &str {
    line.split('"').next().unwrap_or(line)
}

/// Leaves out the lines that carry on an assertion's arguments.
fn statements<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut open = 0;
    let starts = |line: &&str| {
        let starts = open == 0;
        if !starts || (ASSERTION.is_match(line) && !ALWAYS_FALSE.is_match(line)) {
            open = (open + line.matches('(').count()).saturating_sub(line.matches(')').count());
        }
        starts
    };
    lines.iter().copied().filter(starts).collect()
}
