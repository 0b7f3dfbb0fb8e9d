//! What the words of a path say: whether it is the project's own code, and where a backend's name may stand in it.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use crate::cpus::CPUS;

static CPU: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(CPUS.iter().map(|cpu| format!("^({cpu})(_common|[_-]shared)?$"))).expect("fixed patterns")
});

/// A CPU's name at the end of a longer word, as in `asmx64`.
static JOINED_CPU: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("[a-z]{{3}}({})([^a-z0-9]|$)", CPUS.join("|"))));

/// What may follow a backend's name in a file's: a word size, as in `ARM_T2_32`, or a word for all sizes.
static VARIANT: LazyLock<Regex> =
    LazyLock::new(|| pattern("^(?i)((?:[_-][a-z][0-9])?[_-](?:32|64)|[_-]common|[_-]shared)(?:[_-]|$)"));

/// Folders of tests, samples, documents and other projects' code.
static OTHER_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)(^|/)(\\.[^/]*|([^/]*[_-])?test[^/]*|[^/]*tests|(cc|g|unit)test|([^/]*[_-])?(bench(mark)?s?|examples?|samples?)\
         |docs?|fuzz|(third|3rd)[_-]?party|vendor(ed)?|extern(als?)?|deps|node_modules)/",
    )
});

/// Tests that live beside the code, and files that hold no code.
static OTHER_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)(^|/)([^./]*|\\.[^/]*|test[_-][^/]*|[^/]*[_.-](unit)?tests?\\.[^/]*|makefile[^/]*)$\
         |\\.(md|rst|txt|texi|html?|css|json|xml|ya?ml|toml|lock|csv|svg|png|jpg|pdf|cmake|mk|am|ac|gni?|gypi?|build)$",
    )
});

/// What stands beside backends and defines the same things, but is none.
const NOT_BACKENDS: &[&str] =
    &["common", "shared", "share", "generic", "base", "none", "null", "dummy", "fake", "stub", "template", "skeleton"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// Whether a file is the project's own code.
pub(crate) fn is_source(path: &str) -> bool {
    holds_source(path) && !OTHER_FILE.is_match(path)
}

/// Whether a folder, which ends in a slash, may hold any.
pub(crate) fn holds_source(folder: &str) -> bool {
    !OTHER_FOLDER.is_match(folder)
}

/// The family of a well-known CPU, for a name in lower case.
pub(super) fn cpu(name: &str) -> Option<usize> {
    CPU.matches(name).iter().next()
}

/// Whether two names could be spellings or parts of one backend: `x64` and `x86`, or `pulley` and `pulley_shared`.
pub(super) fn are_related(one: &str, other: &str) -> bool {
    if let (Some(one), Some(other)) = (cpu(one), cpu(other)) {
        return one == other;
    }
    let stem = |name: &'_ str| name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_owned();
    one == other || (stem(one).len() > 2 && stem(one) == stem(other))
}

/// Each way to read a file's or a folder's name as a prefix followed by a backend's name.
///
/// A folder is named after its backend to the end. A file's name may go on, as `arm64-gen` does.
pub(super) fn splits(stem: &str, is_folder: bool) -> Vec<(&str, &str)> {
    let bytes = stem.as_bytes();
    let is_edge = |at: usize| {
        let starts_hump = bytes[at].is_ascii_uppercase()
            && (bytes[at - 1].is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase));
        starts_hump || !bytes[at - 1].is_ascii_alphanumeric() || !bytes[at].is_ascii_alphanumeric()
    };
    let edges: Vec<usize> = (1..bytes.len()).filter(|&at| stem.is_char_boundary(at) && is_edge(at)).collect();
    let joined = JOINED_CPU.captures(stem).and_then(|found| found.get(1)).map(|cpu| cpu.start());
    let starts = [0].into_iter().chain(edges.iter().copied()).chain(joined);
    let split = |start: usize| {
        let ends = || edges.iter().copied().chain([stem.len()]).filter(|&end| end > start);
        // `AArch64` and `RiscV` are one word each.
        let end = ends().rfind(|&end| cpu(&stem[start..end].to_lowercase()).is_some()).or_else(|| ends().next())?;
        let variant = VARIANT.captures(&stem[end..]).map_or(0, |found| found[1].len());
        Some((&stem[..start], &stem[start..if is_folder { stem.len() } else { end + variant }]))
    };
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= 64
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && !NOT_BACKENDS.contains(&name.to_lowercase().as_str())
    };
    starts.filter_map(split).filter(|(_, name)| is_name(name)).collect()
}

/// `text` in lower case without punctuation, so that `emit_add` and `EmitAdd` are the same.
pub(super) fn squeeze(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
