//! Finds backends from file names. If `src/arm/code.c` and `src/foo/code.c` both exist, `foo` may be a backend.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use portbot_model::config::{MAX_PORTS, PortConfig};
use regex::Regex;

use crate::ports::{ANY_PORT, find_word};
use crate::thresholds;

/// Well-known CPU names. Other backends are found because their names appear in the same places in paths.
static CPU: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        "x86|x64|x87|amd64|ia32|i386|arm(64)?|aarch(32|64)|(mips|ppc|riscv|sparc|loong|loongarch)(32|64)?|s390x?";
    Regex::new(&format!("^({names})$")).expect("a fixed pattern")
});

/// A suffix that tells one backend's files apart: `_64`, `_t2_32`, `_common`.
static SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((?:[_-](?:[a-zA-Z]?[0-9]{1,2}|common))+)\.").expect("a fixed pattern"));

const NOT_CODE: &[&str] =
    &["test", "tests", "testdata", "doc", "docs", "third", "vendor", "md", "txt", "html", "github"];
const NOT_BACKENDS: &[&str] = &["common", "shared", "share", "generic", "base", "none", "core", "api", "src", "util"];

/// One occurrence of a word in a path.
struct Occurrence<'a> {
    path: &'a str,
    /// The word with any suffix such as `_64`, in lower case.
    spelling: String,
    /// The path with the word replaced by [`ANY_PORT`].
    template: String,
}

pub(super) fn find(paths: &[String]) -> BTreeMap<String, PortConfig> {
    let mut occurrences: BTreeMap<String, Vec<Occurrence<'_>>> = BTreeMap::new();
    for path in paths {
        let words: BTreeSet<String> = words(path).into_iter().map(str::to_lowercase).collect();
        if !words.iter().any(|word| NOT_CODE.contains(&word.as_str())) {
            let stems =
                words.into_iter().filter(|word| word.len() > 1 && !path.to_lowercase().ends_with(&format!(".{word}")));
            for word in
                stems.filter(|word| word.starts_with(char::is_alphabetic) && !NOT_BACKENDS.contains(&word.as_str()))
            {
                let found = find_occurrence(path, &word);
                occurrences.entry(word).or_default().push(found);
            }
        }
    }
    let mut words_by_template: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (word, found) in &occurrences {
        found.iter().for_each(|found| _ = words_by_template.entry(&found.template).or_default().insert(word));
    }
    let templates = |word: &str| occurrences[word].iter().map(|found| found.template.as_str()).collect::<BTreeSet<_>>();
    let mut known: BTreeSet<&str> = occurrences.keys().map(String::as_str).filter(|word| CPU.is_match(word)).collect();
    if known.is_empty() {
        let shared_templates =
            |word: &&str| templates(word).iter().filter(|template| words_by_template[*template].len() > 1).count();
        let is_in_folder_and_file =
            |word: &&str| templates(word).iter().any(|template| template.matches(ANY_PORT).count() > 1);
        known.extend(
            occurrences
                .keys()
                .map(String::as_str)
                .max_by_key(|word| (is_in_folder_and_file(word), shared_templates(word))),
        );
    }
    // Any two files in a folder differ by one word. So `dir/<word>.c` is evidence only if at least half of such files
    // are named after known CPUs.
    let is_evidence = |template: &str| {
        let is_bare = template.matches(ANY_PORT).count() == 1
            && template
                .rsplit('/')
                .next()
                .is_some_and(|file| file.split('.').next().is_some_and(|stem| stem.chars().eq([ANY_PORT])));
        !is_bare
            || thresholds::HALF
                .is_reached(words_by_template[template].intersection(&known).count(), words_by_template[template].len())
    };
    let shared = |word: &str, with: &BTreeSet<&str>| {
        let is_shared = |template: &&str| {
            words_by_template[template].iter().any(|other| *other != word && with.contains(other))
                && is_evidence(template)
        };
        templates(word).into_iter().filter(is_shared).collect::<BTreeSet<_>>()
    };
    let is_backend = |word: &&str| {
        let shared = shared(word, &known).len();
        let all = templates(word).len();
        known.contains(word)
            || (shared >= thresholds::FEW_COUNTERPARTS && thresholds::HALF.is_exceeded(shared, all))
            || (shared >= thresholds::MANY_COUNTERPARTS && thresholds::MANY_COUNTERPARTS_SHARE.is_reached(shared, all))
    };
    let mut backends: BTreeSet<&str> = occurrences.keys().map(String::as_str).filter(is_backend).collect();
    let sizes: BTreeMap<&str, usize> = backends.iter().map(|&word| (word, shared(word, &backends).len())).collect();
    let largest = sizes.values().copied().max().unwrap_or(0);
    backends.retain(|word| thresholds::MIN_BACKEND_SIZE.is_reached(sizes[word], largest));
    let describe = |&word: &&str| {
        let shared = shared(word, &backends);
        let own: Vec<_> = occurrences[word].iter().filter(|found| shared.contains(found.template.as_str())).collect();
        let files: BTreeSet<String> = own.iter().map(|found| glob(found)).collect();
        let spellings: BTreeSet<&str> = own.iter().map(|found| found.spelling.as_str()).collect();
        let mut names: Vec<String> = spellings.into_iter().map(str::to_owned).collect();
        if names == [word] {
            names.clear();
        }
        (!files.is_empty())
            .then(|| (word.to_owned(), PortConfig { files: Vec::from_iter(files), names, ..PortConfig::default() }))
    };
    backends.iter().filter_map(describe).take(MAX_PORTS).collect()
}

/// Splits at punctuation and at camel-case boundaries: `AMD64Move` is two words, and `S390X` is one.
fn words(path: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in path.split(|c: char| !c.is_ascii_alphanumeric()) {
        let bytes = part.as_bytes();
        let mut start = 0;
        for at in 1..bytes.len() {
            let goes_on =
                bytes.get(at + 1).is_some_and(|next| next.is_ascii_lowercase() || bytes[at - 1].is_ascii_digit());
            if bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || goes_on) {
                words.push(&part[start..at]);
                start = at;
            }
        }
        words.push(&part[start..]);
    }
    words
}

fn find_occurrence<'a>(path: &'a str, word: &str) -> Occurrence<'a> {
    let mut template = String::new();
    let mut spelling = word.to_owned();
    let mut done = 0;
    while let Some(found) = find_word(path, done, &[word.to_owned()]) {
        let suffix = SUFFIX.captures(&path[found.end..]).map_or(0, |suffix| suffix[1].len());
        template += &path[done..found.start];
        template.push(ANY_PORT);
        done = found.end + suffix;
        spelling = path[found.start..done].to_lowercase();
    }
    Occurrence { path, spelling, template: template + &path[done..] }
}

/// A glob for the outermost folder with the word in its name. If there is none, a glob such as `dir/*_arm.*`.
fn glob(found: &Occurrence<'_>) -> String {
    let parts: Vec<&str> = found.path.split('/').collect();
    let depth = found.template.split('/').position(|part| part.contains(ANY_PORT)).unwrap_or(parts.len() - 1);
    if depth + 1 < parts.len() {
        return format!("{}/**", globset::escape(&parts[..=depth].join("/")));
    }
    let (folder, file) = found.path.split_at(found.path.len() - parts[depth].len());
    let stem = file.split('.').next().unwrap_or_default();
    let Some(start) =
        stem.len().checked_sub(found.spelling.len()).filter(|_| stem.to_lowercase().ends_with(&found.spelling))
    else {
        return globset::escape(found.path);
    };
    let head = stem.get(..start).unwrap_or_default();
    // Keep the `_` or `-` before the word, so that `*_arm.*` does not match `alarm.c`.
    let kept = head.trim_end_matches(['_', '-']).len();
    format!("{}{}{}.*", globset::escape(folder), if head.is_empty() { "" } else { "*" }, globset::escape(&stem[kept..]))
}
