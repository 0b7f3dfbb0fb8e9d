//! Applies a port's standing rules: the titles, paths and features that its team has said it never needs.

use crate::code::{Hunk, conditions};
use crate::fold::commit::{ChangedFile, CurrentCommit};
use crate::fold::files::text;
use crate::ports::{Port, find_word};

/// Why the port does not need a commit with this `title` to change a sibling's file, if one of its rules says so.
pub(super) fn excuse(current: &CurrentCommit<'_>, title: &str, port: &Port, changed: &ChangedFile) -> Option<String> {
    let path = &*changed.file.path;
    if port.ignore.is_match(path) {
        return Some(format!("It changed {path}, which the port's `ignore` rule names."));
    }
    if let Some(pattern) = port.ignore_titles.iter().find(|pattern| pattern.is_match(title)) {
        return Some(format!("Its title matches `{pattern}`, one of the port's `ignore_titles`."));
    }
    let is_for = |feature: &&String| {
        let names_it = |text: &str| find_word(text, 0, &[feature.to_lowercase()]).is_some();
        let old = text(current.repo, changed.change.old[0]).unwrap_or_default();
        let hunks = current.hunks(changed);
        let is_inside = |hunk: &Hunk| {
            let is_in_function = (0..hunk.added.len().max(1)).all(|at| hunk.scope_of(at).is_some_and(names_it));
            is_in_function || conditions(&old, hunk.start).chain(added_condition(hunk)).any(|it| names_it(&it))
        };
        names_it(title) || names_it(path) || (!hunks.is_empty() && hunks.iter().all(is_inside))
    };
    let feature = port.without.iter().find(is_for)?;
    Some(format!("It is for {feature}, which the port does `without`."))
}

/// The condition of the `#if` block that `hunk` adds, if it adds nothing else.
fn added_condition(hunk: &Hunk) -> Option<String> {
    let (last, block) = hunk.added.split_last().filter(|_| hunk.removed.is_empty())?;
    let is_one_block = last.starts_with("#endif") && block.iter().skip(1).all(|line| !line.starts_with('#'));
    let opening = block.first().filter(|_| is_one_block)?;
    conditions(opening.as_bytes(), opening.len()).next()
}
