//! Applies a port's standing rules: the titles, paths and features that its team has said it never needs.

use crate::code::{Hunk, conditions};
use crate::fold::commit::{ChangedFile, CurrentCommit};
use crate::fold::files::text;
use crate::ports::{Port, find_word};

/// Why the port does not need the commit's change to a sibling's file, if one of its rules says so.
pub(super) fn excuse(current: &CurrentCommit<'_>, port: &Port, changed: &ChangedFile) -> Option<String> {
    let (title, path) = (&current.message.title, &*changed.file.path);
    if port.ignore.is_match(path) {
        return Some(format!("It changed {path}, which the port's `ignore` rule names."));
    }
    if let Some(pattern) = port.ignore_titles.iter().find(|pattern| pattern.is_match(title)) {
        return Some(format!("Its title matches `{pattern}`, one of the port's `ignore_titles`."));
    }
    let is_for = |feature: &&String| {
        let names_it = |text: &str| find_word(text, 0, &[feature.to_lowercase()]).is_some();
        let old = text(current.repo, changed.change.old[0]).unwrap_or_default();
        let is_inside = |hunk: &Hunk| {
            let opens_condition = hunk.added.first().filter(|line| line.starts_with("#if"));
            hunk.last_function().is_some_and(names_it)
                || conditions(&old, hunk.start).chain(opens_condition.cloned()).any(|it| names_it(&it))
        };
        let hunks = current.hunks(changed);
        names_it(title) || names_it(path) || (!hunks.is_empty() && hunks.iter().all(is_inside))
    };
    let feature = port.without.iter().find(is_for)?;
    Some(format!("It is for {feature}, which the port does `without`."))
}
