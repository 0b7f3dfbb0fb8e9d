//! Masks what differs from one run of a test to the next: addresses, times and thread ids.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::thresholds::MIN_ADDRESS_DIGITS;

static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u)
        (?<time>
            \b \d{4}-\d\d-\d\d [T\x20] \d\d:\d\d:\d\d (?:[.,]\d+)? (?:Z | [+-]\d\d:?\d\d)?
          | \b \d\d:\d\d:\d\d (?:[.,]\d+)? \b
          | \b \d+ (?:\.\d+)? \x20? (?:[num]s | msecs? | secs? | (?:nano|micro|milli)?seconds?) \b
          | \b \d+ (?:\.\d+)? s \b )
      | (?<label> \b (?:[ptn]id | lwp | thread | process) (?:[\x20_-]?id)? [\x20=:\#-]{1,3} ) (?:0x[0-9a-f]+ | T?\d+) \b
      | (?<banner> ==\d+== )
      | \b 0x (?<hex> [0-9a-f]+ ) \b
      | \b (?<bare> [0-9a-f]{16} | [0-9a-f]{12} | [0-9a-f]{8} ) \b";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Replaces addresses with `<address>`, times with `<time>`, and thread and process ids with `<id>`.
///
/// Small hexadecimal values are kept but lose their leading zeros, so that 32-bit and 64-bit targets agree. No line is
/// added or removed.
pub fn mask(text: &str) -> String {
    VARYING.replace_all(text, replacement).into_owned()
}

fn replacement(found: &Captures<'_>) -> String {
    if let Some(label) = found.name("label") {
        return format!("{}<id>", label.as_str());
    }
    if found.name("banner").is_some() {
        return "==<id>==".to_owned();
    }
    let Some(digits) = found.name("hex").or(found.name("bare")).map(|digits| digits.as_str()) else {
        return "<time>".to_owned();
    };
    let is_decimal = found.name("bare").is_some() && !digits.starts_with('0') && digits.parse::<u64>().is_ok();
    match digits.trim_start_matches('0') {
        _ if is_decimal => digits.to_owned(),
        "" => "0x0".to_owned(),
        value if value.len() < MIN_ADDRESS_DIGITS => format!("0x{}", value.to_lowercase()),
        _ => "<address>".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn addresses_of_any_width_look_alike() {
        assert_eq!(mask("fp: 0x40800d5c"), mask("fp: 0x00000040007ffd30"));
        assert_eq!(mask("7f3a5c001230 0804a01c"), "<address> <address>");
    }

    #[test]
    fn values_stay() {
        assert_eq!(mask("0x0000002A, 0x000000000000002a, 0x00"), "0x2a, 0x2a, 0x0");
        let plain = "parameter 1 is 12345678, expected 10000000000000002 in é.c:12:30";
        assert_eq!(mask(plain), plain);
    }

    #[test]
    fn times_and_ids_are_masked() {
        assert_eq!(
            mask("2016-03-08T10:11:12.345Z took 12.5 ms\n[0.013s] at 10:11:12"),
            "<time> took <time>\n[<time>] at <time>"
        );
        assert_eq!(
            mask("pid=123, tid=0x7f, Thread-4, ==99== thread T3"),
            "pid=<id>, tid=<id>, Thread-<id>, ==<id>== thread <id>"
        );
    }
}
