//! Disables or enables one test on one architecture, keeping every other byte of the list.

use std::collections::BTreeSet;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use portbot_model::config::ListConfig;
use portbot_model::text::{decode, one_line};

use super::diagnostic::ListError;
use super::expectations::Expectations;
use super::list::{Body, List};
use super::platform::Platform;
use super::problem_list::{Machine, SYSTEMS};
use super::rule::{Expect, Rule};
use super::status_edit;
use super::text::Splice;

/// Several rules can disable one test, and each round of editing removes one.
const MAX_ROUNDS: usize = 50;

/// What to do to a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change<'a> {
    Disable { reason: &'a str, bug: Option<&'a str> },
    Enable,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    Unreadable(#[from] ListError),
    #[error(
        "`{0}` cannot be written into this list; it must not be empty, contain spaces or control characters, or start with `#` or a bracket"
    )]
    Unwritable(String),
    #[error("{file} covers only `{prefix}*`, and not `{test}`")]
    OtherSuite { test: String, file: String, prefix: String },
    #[error("`{}` is already skipped on this target, by {}:{}", .0.test, .0.file, .0.line)]
    AlreadySkipped(Box<Rule>),
    #[error("`{0}` is not disabled on this target")]
    NotDisabled(String),
    #[error("{}:{}: the wildcard `{}` disables it; enable that as written, or list its tests one by one", .0.file, .0.line, .0.test)]
    Wildcard(Box<Rule>),
    #[error("{0}: no edit was found that changes this test on this target alone; edit the file by hand")]
    Unverified(String),
}

/// Returns the list's new bytes. It parses them again to check that nothing changed for another test or architecture.
///
/// `test` is spelt as in [`Rule::test`].
pub fn edit(
    file: &str,
    config: &ListConfig,
    bytes: &[u8],
    test: &str,
    platform: &Platform,
    change: Change,
) -> Result<Vec<u8>, EditError> {
    let original = List::parse(file, config, bytes)?;
    let other_suite =
        || EditError::OtherSuite { test: test.to_owned(), file: file.to_owned(), prefix: original.prefix.clone() };
    let pattern = test.strip_prefix(&original.prefix).ok_or_else(other_suite)?;
    let rule = |list: &List| {
        let expectations = Expectations::new(std::slice::from_ref(list), platform);
        let covers = |rule: &&Rule| is_same(list, &rule.test, test) || is_wildcard_for(list, &rule.test, test);
        expectations
            .rules()
            .iter()
            .filter(covers)
            .filter(|rule| rule.expect.disables())
            .max_by_key(|rule| rule.expect)
            .cloned()
    };
    let is_done = |rule: &Option<Rule>| match change {
        Change::Disable { .. } => rule.as_ref().is_some_and(|rule| rule.expect == Expect::Skip),
        Change::Enable => rule.is_none(),
    };
    let before = rule(&original);
    if is_done(&before) {
        return Err(
            before.map_or(EditError::NotDisabled(test.to_owned()), |rule| EditError::AlreadySkipped(rule.into()))
        );
    }
    check_words(&original, pattern, change)?;

    let unverified = || EditError::Unverified(file.to_owned());
    let mut list = original.clone();
    let mut bytes = bytes.to_vec();
    for _ in 0..MAX_ROUNDS {
        let text = decode(&bytes);
        let splices = match (&list.body, change) {
            (Body::Status(status), Change::Enable) => status_edit::enable(status, &text, pattern, platform),
            (Body::Problems(problems), Change::Enable) => problems.enable(pattern, platform),
            (Body::Status(status), Change::Disable { reason, bug }) => {
                let comment = bug.map_or_else(|| reason.to_owned(), |bug| format!("BUG({bug}): {reason}"));
                status_edit::disable(status, &text, pattern, platform, one_line(&comment).trim_end_matches([' ', ':']))
            }
            (Body::Problems(problems), Change::Disable { reason, bug }) => {
                problems.disable(&text, pattern, platform, bug, &one_line(reason))
            }
        };
        if splices.is_empty() {
            let wildcard = rule(&list).filter(|rule| !is_same(&list, &rule.test, test));
            return Err(wildcard.map_or_else(unverified, |rule| EditError::Wildcard(rule.into())));
        }
        bytes = apply(&bytes, splices);
        list = List::parse(file, config, &bytes).map_err(|_| unverified())?;
        if is_done(&rule(&list)) {
            return if is_confined(&original, &list, test, platform) { Ok(bytes) } else { Err(unverified()) };
        }
        if change != Change::Enable {
            break;
        }
    }
    Err(unverified())
}

fn is_same(list: &List, a: &str, b: &str) -> bool {
    a == b || (list.ignores_case() && a.to_lowercase() == b.to_lowercase())
}

fn is_wildcard_for(list: &List, pattern: &str, test: &str) -> bool {
    !list.ignores_case() && pattern.strip_suffix('*').is_some_and(|prefix| test.starts_with(prefix))
}

fn check_words(list: &List, pattern: &str, change: Change) -> Result<(), EditError> {
    let is_column = |word: &str| !word.contains(char::is_whitespace) && !word.starts_with(['#', '<', '{', '[']);
    let fits =
        |word: &str| !word.is_empty() && !word.contains(char::is_control) && (!list.ignores_case() || is_column(word));
    let Change::Disable { bug, .. } = change else { return Ok(()) };
    let unfit = [pattern].into_iter().chain(bug).find(|word| !fits(word));
    unfit.map_or(Ok(()), |word| Err(EditError::Unwritable(word.to_owned())))
}

/// Whether an edit changed the rules only for `test`, and only on `platform`.
fn is_confined(before: &List, after: &List, test: &str, platform: &Platform) -> bool {
    let others: Vec<Platform> = match &before.body {
        Body::Status(_) => status_edit::other_arches(platform).collect(),
        Body::Problems(_) => {
            let on = |system: &str, arch: &str| platform.clone().with("system", system).with("os.arch", arch);
            let all = SYSTEMS.iter().flat_map(|(system, arches)| arches.iter().map(move |arch| on(system, arch)));
            all.filter(|other| Machine::new(other).token() != Machine::new(platform).token()).collect()
        }
    };
    let rules = |list: &List, platform: &Platform| BTreeSet::from_iter(list.in_force(platform));
    rules(before, platform)
        .symmetric_difference(&rules(after, platform))
        .all(|(changed, _)| is_same(before, changed, test))
        && others.iter().all(|other| rules(before, other) == rules(after, other))
}

/// Edits the original bytes and not the decoded text, since decoding replaces invalid bytes and they must be kept.
fn apply(bytes: &[u8], mut splices: Vec<Splice>) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let encode = |text: &str| -> Vec<u8> {
        match encoding {
            _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.as_bytes().to_vec(),
        }
    };
    // For each character: its length in the decoded text, and its length in the file.
    let text = decode(bytes);
    let lengths: Vec<(usize, usize)> = if encoding == UTF_8 {
        let chunks = bytes[mark..].utf8_chunks().flat_map(|chunk| {
            let invalid =
                (!chunk.invalid().is_empty()).then(|| (char::REPLACEMENT_CHARACTER.len_utf8(), chunk.invalid().len()));
            chunk.valid().chars().map(|c| (c.len_utf8(), c.len_utf8())).chain(invalid)
        });
        chunks.collect()
    } else {
        text.chars().map(|c| (c.len_utf8(), 2 * c.len_utf16())).collect()
    };
    let mut lengths = lengths.into_iter();
    let mut in_text = 0;
    let mut in_file = mark;
    let mut locate = |offset: usize| {
        while in_text < offset
            && let Some((text, file)) = lengths.next()
        {
            in_text += text;
            in_file += file;
        }
        in_file.min(bytes.len())
    };
    splices.sort_by_key(|splice| splice.range.start);
    let mut edited = Vec::new();
    let mut copied = 0;
    for Splice { range, text } in splices {
        edited.extend(&bytes[copied..locate(range.start)]);
        edited.extend(encode(&text));
        copied = locate(range.end);
    }
    edited.extend(&bytes[copied..]);
    edited
}
