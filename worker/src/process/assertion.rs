//! Finds the assertion that a program printed before it died.

use std::sync::LazyLock;

use regex::Regex;

const PATTERNS: [&str; 3] = [
    // Says what is wrong.
    concat!(
        r"(?i-u:\b(?:[a-z]?assert\w*|d?check|guarantee)\b).*(?i-u:\bfail(?:ed|ure)\b)|(?-u:\b(?:ASSERT|FATAL|MOZ_CRASH)\b)",
        r"|^(?i-u:fatal(?: error)?|panic|unreachable|what\(\)):|^terminate called|: terminated$",
        r"|^(?:free|malloc|realloc)\(\): |^double free|Sanitizer: ",
    ),
    // Says where, and the next line what.
    r"^Fatal error in |^Internal Error \(|panicked at .*:$",
    // Ends an earlier test.
    r"^(?:not )?ok(?: |$)|^\[ +(?:OK|FAILED) +\]|^(?:PASS|FAIL): ",
];

/// `lines` have no colours and no blanks at their ends.
pub fn assertion(lines: &[String]) -> Option<String> {
    static KINDS: LazyLock<[Regex; 3]> = LazyLock::new(|| PATTERNS.map(|it| Regex::new(it).expect("it is valid")));
    let [what, place, earlier] = &*KINDS;
    // V8 and HotSpot put `#` before each line of theirs.
    let lines =
        lines.iter().rev().take_while(|line| !earlier.is_match(line)).map(|it| it.trim_start_matches(['#', ' ']));
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
    // The last line comes first.
    let found = lines.iter().position(|line| what.is_match(line) || place.is_match(line))?;
    Some(match (lines[..found].last(), lines[found], lines.get(found + 1)) {
        (Some(next), line, _) if place.is_match(line) => format!("{line}: {next}"),
        (_, line, Some(before)) if place.is_match(before) => format!("{before}: {line}"),
        (_, line, _) => line.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_assertion_of_the_last_test_is_found() {
        let glibc = "t: t.c:3: main: Assertion `a == 1' failed.";
        for (output, expected) in [
            (&*format!("start\n{glibc}\nAborted"), Some(glibc)),
            (
                "#\n# Fatal error in a.cc, line 7\n# Check failed: x.\n#\n==== C stack trace ====",
                Some("Fatal error in a.cc, line 7: Check failed: x."),
            ),
            (
                "# Fatal error in a.cc, line 7\n# unreachable code\n#",
                Some("Fatal error in a.cc, line 7: unreachable code"),
            ),
            ("LuaJIT ASSERT lj_asm.c:9: f: bad IR\nAborted", Some("LuaJIT ASSERT lj_asm.c:9: f: bad IR")),
            ("# check 3 failed\nnot ok 1 - sum\nSegmentation fault", None),
            ("Run assert_test\nSegmentation fault", None),
        ] {
            assert_eq!(super::assertion(&Vec::from_iter(output.lines().map(str::to_owned))).as_deref(), expected);
        }
    }
}
