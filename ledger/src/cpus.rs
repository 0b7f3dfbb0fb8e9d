//! The spellings of well-known CPUs.

use std::sync::LazyLock;

use regex::Regex;

/// One family a line, as a pattern in lower case.
pub(crate) const CPUS: &[&str] = &[
    "x86([_-]?(32|64))?|x64|x87|amd64|ia32|i[3-6]86",
    "arm[_-]?64(be|e)?|aarch64",
    "arm([_-]?32|v[5-7])?|aarch32|thumb2?",
    "(ppc|powerpc|power)([_-]?(32|64))?(le|el)?",
    "mips([_-]?(32|64))?(el|le)?(r6)?",
    "riscv([_-]?(32|64))?|rv(32|64)",
    "loong(arch)?([_-]?(32|64))?|la64",
    "s390x?",
    "sparc(32|64|v9)?",
];

static ANY_CPU: LazyLock<Regex> = LazyLock::new(|| {
    let cpu = CPUS.join("|");
    Regex::new(&format!(r"(?i-u)(^|[[:punct:]\s])({cpu})(or({cpu}))?([[:punct:]\s]|$)")).expect("a fixed pattern")
});

/// Whether a path or a line of code has a CPU's name as a word of its own: `meta/x86.rs`, `#if TARGET_X86ORX64`.
pub(crate) fn names_a_cpu(text: &str) -> bool {
    // In code, "power" is seldom a CPU.
    ANY_CPU.captures_iter(text).any(|found| !found[2].eq_ignore_ascii_case("power"))
}
