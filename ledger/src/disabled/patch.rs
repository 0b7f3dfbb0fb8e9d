//! Drafts the commit that disables a test on one target, or enables it again.

use std::path::Path;

use portbot_git::Repo;
use portbot_git::patch::{self, File, FileEdit, TRAILER};
use portbot_model::config::ListConfig;
use portbot_model::text::one_line;
use portbot_model::{Millis, Sha};
use portbot_results::lists::{Change, EditError, Expect, Expectations, Platform, edit, spellings};

use super::error::ListsError;
use super::read::{ListFile, list_files};

/// A request to disable or enable one test.
#[derive(Debug, Clone, Copy)]
pub struct ListRequest<'a> {
    pub onto: Sha,
    /// The test's name, as a list or a report spells it.
    pub test: &'a str,
    /// The target's name, for the message.
    pub target: &'a str,
    pub platform: &'a Platform,
    pub change: Change<'a>,
    /// The list to edit, if the test's name does not determine it.
    pub file: Option<&'a str>,
}

/// Returns a mail for `git am`, dated `now`.
pub fn list_patch(
    repo: &Repo,
    configs: &[ListConfig],
    request: &ListRequest,
    now: Millis,
) -> Result<String, ListsError> {
    let mut files = list_files(repo, configs, request.onto)?;
    let all = paths(&files);
    if all.is_empty() {
        return Err(ListsError::NoneFound(request.onto));
    }
    files.retain(|file| request.file.is_none_or(|wanted| wanted == file.list.file()));
    if files.is_empty() {
        return Err(ListsError::NoList { test: request.test.to_owned(), lists: all });
    }
    let rule_in = |file: &ListFile| {
        Expectations::new(std::slice::from_ref(&file.list), request.platform).of(request.test).cloned()
    };
    let rules = files.iter().filter_map(|file| Some((file, rule_in(file)?))).filter(|(_, rule)| rule.expect.disables());
    let rules: Vec<_> = rules.collect();

    let (test, target) = (one_line(request.test), one_line(request.target));
    let (chosen, message) = match request.change {
        Change::Enable if rules.is_empty() => return Err(EditError::NotDisabled(request.test.to_owned()).into()),
        Change::Enable => {
            let chosen = rules.iter().map(|(file, rule)| {
                let begins_like_rule =
                    |name: &&str| rule.test.strip_suffix('*').is_some_and(|start| name.starts_with(start));
                (*file, spellings(request.test).find(begins_like_rule).unwrap_or(&rule.test))
            });
            let reason = rules.iter().map(|(_, rule)| &rule.reason).find(|reason| !reason.is_empty());
            let reason =
                reason.map(|reason| format!("It was disabled with the comment: {reason}\n\n")).unwrap_or_default();
            (chosen.collect(), format!("Enable {test} on {target}\n\n{reason}"))
        }
        Change::Disable { reason, bug } => {
            if let Some((_, rule)) = rules.iter().find(|(_, rule)| rule.expect == Expect::Skip) {
                return Err(EditError::AlreadySkipped(rule.clone().into()).into());
            }
            // Start each line with a label, so that `git am` cannot mistake the user's text for a header or a diff.
            let lines =
                [("Reason", reason), ("Bug", bug.unwrap_or_default())].into_iter().filter(|(_, text)| !text.is_empty());
            let body: String = lines.map(|(label, text)| format!("{label}: {}\n\n", one_line(text))).collect();
            (vec![list_for_new_rule(repo, &files, request)?], format!("Skip {test} on {target}\n\n{body}"))
        }
    };

    let mut edits = Vec::new();
    for (ListFile { list, config, bytes }, test) in chosen {
        let edited = edit(list.file(), config, bytes, test, request.platform, request.change)?;
        let mode = repo.mode(repo.commit(request.onto)?.tree, list.file())?.unwrap_or(File::PLAIN);
        let side = |bytes| Some((list.file().to_owned(), File { mode, bytes }));
        edits.push(FileEdit { old: side(bytes.clone()), new: side(edited.into()) });
    }
    let diff = patch::diff(&edits)?;
    Ok(patch::mail(&format!("{message}{TRAILER}\n"), now / 1000, &diff))
}

fn paths<'a>(files: impl IntoIterator<Item = &'a ListFile>) -> Vec<String> {
    files.into_iter().map(|file| file.list.file().to_owned()).collect()
}

/// The list that a new rule belongs in, and the test's name there.
fn list_for_new_rule<'a>(
    repo: &Repo,
    files: &'a [ListFile],
    request: &ListRequest<'a>,
) -> Result<(&'a ListFile, &'a str), ListsError> {
    let counts =
        |file: &&ListFile| request.file.is_some() || (file.config.variant.is_none() && file.config.flag.is_none());
    let files: Vec<&ListFile> = files.iter().filter(counts).collect();
    for test in spellings(request.test) {
        let mut fitting = Vec::new();
        for &file in &files {
            let fits = match file.list.suite() {
                Some(suite) => test.strip_prefix(suite).is_some_and(|rest| rest.starts_with('/')),
                // jtreg names a test by its path from the list's folder.
                None => {
                    let source = Path::new(file.list.file()).with_file_name(test.split('#').next().unwrap_or(test));
                    repo.mode(repo.commit(request.onto)?.tree, &source.to_string_lossy())?.is_some()
                }
            };
            fitting.extend(fits.then_some(file));
        }
        match fitting[..] {
            [] => {}
            [file] => return Ok((file, test)),
            _ => return Err(ListsError::SeveralLists { test: test.to_owned(), lists: paths(fitting) }),
        }
    }
    match files[..] {
        [file] if file.list.suite().is_none() => Ok((file, request.test)),
        _ => Err(ListsError::NoList { test: request.test.to_owned(), lists: paths(files) }),
    }
}
