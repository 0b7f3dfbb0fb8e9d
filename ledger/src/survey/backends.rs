//! Finds backends from file names: words that can stand in for each other in otherwise equal paths.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use portbot_model::config::{MAX_PORTS, PortConfig};
use regex::Regex;

use crate::layout::{ANY_PORT, find_word};

/// Where the search starts. A backend with any other name is found by standing where these do.
static CPU: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        "x86|x64|x87|amd64|ia32|i386|arm(64)?|aarch(32|64)|(mips|ppc|riscv|sparc|loong|loongarch)(32|64)?|s390x?";
    Regex::new(&format!("^({names})$")).expect("a fixed pattern")
});

/// What may follow a backend's name to tell its files apart: `_64`, `_t2_32`, `_common`.
static WIDTH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((?:[_-](?:[a-zA-Z]?[0-9]{1,2}|common))+)\.").expect("a fixed pattern"));

const NOT_CODE: &[&str] =
    &["test", "tests", "testdata", "doc", "docs", "third", "vendor", "md", "txt", "html", "github"];
const NOT_BACKENDS: &[&str] = &["common", "shared", "share", "generic", "base", "none", "core", "api", "src", "util"];

/// A word with under a twelfth of the largest backend's files is only a platform that gets a mention.
const SMALLEST_SHARE: usize = 12;

/// One word's place in one path.
struct Use<'a> {
    path: &'a str,
    /// The word with any width after it, in lower case.
    spelling: String,
    /// The path without the word.
    template: String,
}

pub(super) fn find(paths: &[String]) -> BTreeMap<String, PortConfig> {
    let mut uses: BTreeMap<String, Vec<Use<'_>>> = BTreeMap::new();
    for path in paths {
        let words: BTreeSet<String> = words(path).into_iter().map(str::to_lowercase).collect();
        if !words.iter().any(|word| NOT_CODE.contains(&word.as_str())) {
            let stems =
                words.into_iter().filter(|word| word.len() > 1 && !path.to_lowercase().ends_with(&format!(".{word}")));
            for word in
                stems.filter(|word| word.starts_with(char::is_alphabetic) && !NOT_BACKENDS.contains(&word.as_str()))
            {
                let found = find_use(path, &word);
                uses.entry(word).or_default().push(found);
            }
        }
    }
    let mut fillers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (word, found) in &uses {
        found.iter().for_each(|found| _ = fillers.entry(&found.template).or_default().insert(word));
    }
    let templates = |word: &str| uses[word].iter().map(|found| found.template.as_str()).collect::<BTreeSet<_>>();
    let mut seeds: BTreeSet<&str> = uses.keys().map(String::as_str).filter(|word| CPU.is_match(word)).collect();
    if seeds.is_empty() {
        let in_twos = |word: &&str| templates(word).iter().filter(|template| fillers[*template].len() > 1).count();
        let is_in_folder_and_file =
            |word: &&str| templates(word).iter().any(|template| template.matches(ANY_PORT).count() > 1);
        seeds.extend(uses.keys().map(String::as_str).max_by_key(|word| (is_in_folder_and_file(word), in_twos(word))));
    }
    // Any two files in a folder differ by one word, so a bare name counts only among other backends' names.
    let is_telling = |template: &str| {
        let is_bare = template.matches(ANY_PORT).count() == 1
            && template
                .rsplit('/')
                .next()
                .is_some_and(|file| file.split('.').next().is_some_and(|stem| stem.chars().eq([ANY_PORT])));
        !is_bare || fillers[template].intersection(&seeds).count() * 2 >= fillers[template].len()
    };
    let shared = |word: &str, with: &BTreeSet<&str>| {
        let is_shared = |template: &&str| {
            fillers[template].iter().any(|other| *other != word && with.contains(other)) && is_telling(template)
        };
        templates(word).into_iter().filter(is_shared).collect::<BTreeSet<_>>()
    };
    let is_peer = |word: &&str| {
        let (shared, all) = (shared(word, &seeds).len(), templates(word).len());
        seeds.contains(word) || (shared >= 2 && shared * 2 > all) || (shared >= 5 && shared * 8 >= all)
    };
    let mut backends: BTreeSet<&str> = uses.keys().map(String::as_str).filter(is_peer).collect();
    let sizes: BTreeMap<&str, usize> = backends.iter().map(|&word| (word, shared(word, &backends).len())).collect();
    let largest = sizes.values().copied().max().unwrap_or(0);
    backends.retain(|word| sizes[word] * SMALLEST_SHARE >= largest);
    let describe = |&word: &&str| {
        let shared = shared(word, &backends);
        let own: Vec<_> = uses[word].iter().filter(|found| shared.contains(found.template.as_str())).collect();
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

/// Splits at signs and at the humps of camel case: `AMD64Move` is two words, and `S390X` one.
fn words(path: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in path.split(|c: char| !c.is_ascii_alphanumeric()) {
        let (bytes, mut start) = (part.as_bytes(), 0);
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

fn find_use<'a>(path: &'a str, word: &str) -> Use<'a> {
    let (mut template, mut spelling, mut done) = (String::new(), word.to_owned(), 0);
    while let Some(found) = find_word(path, done, &[word.to_owned()]) {
        let width = WIDTH.captures(&path[found.end..]).map_or(0, |width| width[1].len());
        template += &path[done..found.start];
        template.push(ANY_PORT);
        done = found.end + width;
        spelling = path[found.start..done].to_lowercase();
    }
    Use { path, spelling, template: template + &path[done..] }
}

/// The outermost folder with the word in its name, or else the files beside this one that end as it does.
fn glob(found: &Use<'_>) -> String {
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
    // The sign before the word keeps `*_arm.*` from taking in `alarm.c`.
    let kept = head.trim_end_matches(['_', '-']).len();
    format!("{}{}{}.*", globset::escape(folder), if head.is_empty() { "" } else { "*" }, globset::escape(&stem[kept..]))
}
