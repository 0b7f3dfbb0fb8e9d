//! Picks the errors out of a build's output as it comes, since the first may be far from the end.

use std::sync::LazyLock;

use regex::Regex;
use regex::bytes::RegexSet;

use super::ending::tidy;

const MAX_ERRORS: usize = 100;
const MAX_LINE_BYTES: usize = 4096;

/// What compilers, linkers and build tools call an error, and then what a script may print and still go on.
const KINDS: [&str; 2] = [
    r"(?-u)(?i:\berror(\[\w+\])?: )|\b[A-Z]\w+Error: |undefined reference|multiple definition of|No rule to make target|^CMake Error|^ERROR at ",
    r"(?i-u)\bfatal: |(check|assertion)\b[ -~]*\bfailed|panicked at",
];

#[derive(Default)]
pub struct ErrorLines {
    line: Vec<u8>,
    /// The lines of each of [`KINDS`].
    found: [Vec<String>; 2],
}

impl ErrorLines {
    pub fn read(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            self.line.extend(part.iter().take(MAX_LINE_BYTES - self.line.len()));
            if matches!(part.last(), Some(b'\n' | b'\r')) {
                self.end_line();
            }
        }
    }

    /// The first errors, in order.
    pub fn finish(mut self) -> Vec<String> {
        self.end_line();
        self.found.into_iter().flatten().collect()
    }

    fn end_line(&mut self) {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(KINDS).expect("they are valid"));
        static COLOUR: LazyLock<regex::bytes::Regex> =
            LazyLock::new(|| regex::bytes::Regex::new("\x1b\\[[0-9;]*[A-Za-z]").expect("it is valid"));
        // A warning, and the source that is quoted under it, may say anything.
        static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)^(\d+ +)?\| |^([!-~]+ )?(warning|note): |^checking ").expect("it is valid")
        });
        let plain = COLOUR.replace_all(&self.line, &b""[..]);
        if let Some(kind) = PATTERNS.matches(&plain).iter().next().filter(|kind| self.found[*kind].len() < MAX_ERRORS) {
            let line = tidy(&String::from_utf8_lossy(&plain));
            self.found[kind].extend((!HARMLESS.is_match(&line)).then_some(line));
        }
        self.line.clear();
    }
}

/// An error without what changes from one build of it to the next: line numbers, offsets and temporary files.
pub fn unplaced(error: &str) -> String {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u):\d+|\bline \d+|\+0x[0-9a-f]+|/cc\w{6}\.").expect("it is valid"));
    PLACE.replace_all(error, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(output: &str) -> Vec<String> {
        let mut lines = ErrorLines::default();
        output.as_bytes().chunks(7).for_each(|chunk| lines.read(chunk));
        lines.finish()
    }

    #[test]
    fn the_first_error_is_found_behind_harmless_lines_and_before_a_flood() {
        let harmless = "fatal: No names found\nchecking for error: no\na.c:1:2: warning: error: unused\n    \
            1 | puts(\"error: none\");\n";
        let flood = "b.c:9: error: follow-on\n".repeat(5000);
        let found = errors(&format!("{harmless}[1/9] CC\r\x1b[1ma.c:3:1: \x1b[31merror: \x1b[0mno f\r\n{flood}"));
        assert_eq!((&*found[0], found.len()), ("a.c:3:1: error: no f", MAX_ERRORS + 1));
        assert_eq!(errors("one\n# Check failed: a."), ["# Check failed: a."]);
    }

    #[test]
    fn an_error_stays_the_same_when_it_moves_but_not_when_it_names_something_else() {
        assert_eq!(unplaced("a.c:3:1: error: no f1"), unplaced("a.c:40:12: error: no f1"));
        assert_ne!(unplaced("a.c:3:1: error: no f1"), unplaced("a.c:3:1: error: no f2"));
    }
}
