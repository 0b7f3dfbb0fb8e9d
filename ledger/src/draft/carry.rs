//! Carries one sibling's whole change into the port: learns the dictionary, merges each file, checks the names.

use std::collections::{BTreeSet, HashSet};

use portbot_model::text::one_line;

use super::Drafter;
use super::backend::{Backend, renamed};
use super::change::{Change, Changes, names_file};
use super::dictionary::{Dictionary, Learner};
use super::marks::{Doubt, Slot, mark, render};
use super::merge::{Merge, Moved};
use super::patch::{Edit, File};
use super::plan::{Plan, Route};
use super::source::Source;
use super::statement::{Key, Pool};
use super::text::{self, Form};
use super::vocabulary::{NameCheck, Vocabulary, mark_borrowed_claims, mark_retired};
use crate::error::Result;

/// What a draft does to one of the port's files.
#[derive(Clone)]
pub struct Carried {
    /// `None` if the file stays as it is.
    pub edit: Option<Edit>,
    /// The line of each mark in the file that `edit` writes, and its reason.
    pub places: Vec<(usize, String)>,
}

/// The three versions of a file that can be merged as text.
struct Versions {
    base: Source,
    theirs: Source,
    ours: Source,
    form: Form,
}

impl Drafter<'_> {
    /// One result for each of the plan's routes.
    pub(super) fn carry(&self, plan: &Plan, origin: &Changes) -> Result<Vec<Carried>> {
        let renamer =
            |is_new: bool| move |text: &[u8]| renamed(&self.layout, plan.change.sibling, self.port, text, is_new);
        let (dictionary, sibling, port) = self.study(plan.change, renamer(false))?;

        let versions: Vec<Option<Versions>> =
            plan.routes.iter().map(|route| Versions::of(route, renamer(route.ours.is_none()))).collect();
        let merges: Vec<Option<Merge>> = (versions.iter())
            .map(|file| file.as_ref().map(|file| Merge::new(&file.base, &file.theirs, &file.ours, &dictionary)))
            .collect();
        let moved: Moved = merges.iter().flatten().flat_map(Merge::removed_definitions).collect();
        let mut merged: Vec<Vec<Slot>> =
            merges.iter().map(|merge| merge.as_ref().map(|merge| merge.run(&moved)).unwrap_or_default()).collect();

        let is_shared = |name: &[u8]| origin.shares(name, plan.change.sibling);
        let check = NameCheck::new(&sibling, &port, &is_shared, merged.iter().flatten());
        let retired = retired_names(&sibling, &versions, origin);
        let names = |port: usize| &self.layout.ports[port].words;
        for slots in &mut merged {
            check.mark_foreign(slots);
            mark_retired(slots, &retired);
            mark_borrowed_claims(slots, names(plan.change.sibling), names(self.port));
        }

        let result = |(index, route): (usize, &Route)| {
            let (Some(versions), Some(merge)) = (&versions[index], &merges[index]) else {
                return Ok(carry_opaque(route));
            };
            let others = route.also_changed.iter().map(|path| Doubt::NotCarried(one_line(path)));
            let doubts = others.chain(self.stale_list(route, origin)?.map(Doubt::Listed)).collect();
            Ok(carry_text(route, versions.form, merge, &merged[index], doubts))
        };
        plan.routes.iter().enumerate().map(result).collect()
    }

    /// The dictionary, and the sibling's and the port's vocabularies. Parsed, a backend takes tens of megabytes, so
    /// only one pair of files is held at a time.
    fn study(
        &self,
        change: &Change,
        rename: impl Fn(&[u8]) -> Vec<u8>,
    ) -> Result<(Dictionary, Vocabulary, Vocabulary)> {
        let (mut learner, mut sibling, mut port) = (Learner::default(), Vocabulary::default(), Vocabulary::default());
        let mut uncounted: BTreeSet<&str> = self.files.paths().collect();
        if let Some(backend) = change.before(self)? {
            for path in backend.paths() {
                let Some(theirs) = source(&backend, path, &rename)? else { continue };
                sibling.add(&theirs);
                let Some(own) = self.files.counterpart(&self.layout.counterparts(path, self.port_name())) else {
                    continue;
                };
                let Some(ours) = source(&self.files, &own, <[u8]>::to_vec)? else { continue };
                learner.study(&theirs, &ours);
                if uncounted.remove(own.as_str()) {
                    port.add(&ours);
                }
            }
        }
        for path in uncounted {
            source(&self.files, path, <[u8]>::to_vec)?.inspect(|ours| port.add(ours));
        }
        Ok((learner.finish(), sibling, port))
    }

    /// A shared file, such as a makefile, that the origin made name a new or deleted file of the sibling's, and that is not yet so for the port's.
    fn stale_list(&self, route: &Route, origin: &Changes) -> Result<Option<String>> {
        let is_listed = route.edit.new.is_some();
        if is_listed && route.ours.as_ref().is_some_and(|(path, _)| *path == route.path) {
            return Ok(None);
        }
        for list in origin.lists(route.edit.path()) {
            let text = self.repo.blob(self.onto.sha, list)?.unwrap_or_default();
            if names_file(&text, &route.path) != is_listed {
                return Ok(Some(one_line(list)));
            }
        }
        Ok(None)
    }
}

/// `None` for a file that is not text.
fn source(backend: &Backend, path: &str, rename: impl Fn(&[u8]) -> Vec<u8>) -> Result<Option<Source>> {
    Ok(backend.file(path)?.filter(File::is_text).map(|file| Source::parse(&rename(&text::split(&file.bytes).1))))
}

impl Versions {
    fn of(route: &Route, rename: impl Fn(&[u8]) -> Vec<u8>) -> Option<Self> {
        let sides = [&route.edit.old, &route.edit.new, &route.ours].map(|side| side.as_ref().map(|(_, file)| file));
        if !sides.iter().flatten().all(|file| file.is_text()) {
            return None;
        }
        let [base, theirs, ours] = sides.map(|file| text::split(file.map_or(&[], |file| &file.bytes)));
        let pool = &mut Pool::default();
        Some(Self {
            form: ours.0.following(base.0, theirs.0),
            base: Source::parse(&rename(&base.1)).sharing(pool),
            theirs: Source::parse(&rename(&theirs.1)).sharing(pool),
            ours: Source::parse(&ours.1).sharing(pool),
        })
    }
}

/// The names that the origin took out of the sibling and out of the shared code alike.
fn retired_names(sibling: &Vocabulary, versions: &[Option<Versions>], origin: &Changes) -> HashSet<Key> {
    let files = || versions.iter().flatten();
    let before = Vocabulary::of_files(files().map(|file| &file.base));
    let after = Vocabulary::of_files(files().map(|file| &file.theirs));
    let mut seen = HashSet::new();
    let statements = files().flat_map(|file| &file.base.statements);
    (statements.flat_map(|statement| statement.names().map(move |name| (name.key, statement.spelling(name)))))
        .filter(|&(key, _)| after.count(key) == 0 && before.count(key) == sibling.count(key) && seen.insert(key))
        .filter(|(_, name)| origin.retires(name))
        .map(|(key, _)| key)
        .collect()
}

/// `doubts` are about the file as a whole, and are marked at its end.
fn carry_text(route: &Route, form: Form, merge: &Merge, slots: &[Slot], mut doubts: Vec<Doubt>) -> Carried {
    let source = route.edit.path();
    let (form, mut text, mut places) = match (&route.edit.new, &route.ours) {
        (None, Some((_, ours))) => {
            doubts.extend((!merge.is_derived()).then_some(Doubt::OwnFile));
            if doubts.is_empty() {
                return Carried { edit: Some(Edit { old: route.ours.clone(), new: None }), places: Vec::new() };
            }
            let (form, text) = text::split(&ours.bytes);
            (form, text, Vec::new())
        }
        _ => {
            let (text, places) = render(slots, source);
            (form, [&text, merge.tail()].concat(), places)
        }
    };
    for why in doubts.iter().map(Doubt::to_string) {
        let line = memchr::memchr_iter(b'\n', &text).count() + 1;
        text.extend(mark(&why, b"", b"", source));
        places.push((line, why));
    }
    Carried { edit: write(route, form.join(&text).into()), places }
}

/// A file that is not text can only be taken whole, and only if the port's was the same as the sibling's.
fn carry_opaque(route: &Route) -> Carried {
    let [base, theirs, ours] =
        [&route.edit.old, &route.edit.new, &route.ours].map(|side| side.as_ref().map(|(_, file)| &file.bytes));
    let edit = match (theirs, ours) {
        (None, Some(_)) if ours == base => Some(Edit { old: route.ours.clone(), new: None }),
        (Some(new), Some(own)) if ours == base || own == new => write(route, new.clone()),
        (Some(_), Some(own)) if theirs == base => write(route, own.clone()),
        _ => {
            // The file cannot hold a mark, so one stands beside it.
            let why = Doubt::NotText.to_string();
            let note = File { mode: File::PLAIN, bytes: mark(&why, b"", b"", route.edit.path()).into() };
            let edit = Edit { old: None, new: Some((format!("{}.portbot", route.path), note)) };
            return Carried { edit: Some(edit), places: vec![(1, why)] };
        }
    };
    Carried { edit, places: Vec::new() }
}

fn write(route: &Route, bytes: std::sync::Arc<[u8]>) -> Option<Edit> {
    let [base, theirs, ours] =
        [&route.edit.old, &route.edit.new, &route.ours].map(|side| side.as_ref().map(|(_, file)| file.mode));
    let mode = if base == theirs { ours } else { theirs.or(ours) }.unwrap_or(File::PLAIN);
    let edit = Edit { old: route.ours.clone(), new: Some((route.path.clone(), File { mode, bytes })) };
    (edit.old != edit.new).then_some(edit)
}
