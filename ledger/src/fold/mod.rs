//! Folds commits, one at a time, into entries. No state depends on a later commit.
//!
//! Each commit may undo an earlier one (`reverts`), pay debts by citing them (`links`) or by
//! making their changes (`presence`), look like a port (`suggest`), and leave debts (`judge`).

mod book;
mod files;
mod imprint;
mod judge;
mod links;
mod peers;
mod presence;
mod references;
mod reverts;
mod suggest;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use git2::Oid;
use portbot_model::config::Config;
use portbot_model::text::count;
use portbot_model::{LedgerState, Sha};
use regex::Regex;

use crate::code::Edit;
use crate::entry::{Confidence, Entry, Problem};
use crate::error::Result;
use crate::history::{History, Index, Key};
use crate::layout::{Layout, PortId, PortSet};
use crate::message::{Conventions, Message, Title, named_ports};
use crate::repo::{CommitDetails, Difference, Repo, Revisions};
use crate::walk;
use book::{Book, Debt};
use files::{Change, File, Files};
use imprint::Imprint;

/// A configuration, compiled.
#[derive(Debug)]
pub(crate) struct Rules {
    pub layout: Layout,
    conventions: Conventions,
    stub: Option<Regex>,
}

impl Rules {
    pub fn new(config: &Config) -> Self {
        let stub = Regex::new(&config.history.stub).ok();
        Self { layout: Layout::new(config), conventions: Conventions::new(config), stub }
    }

    fn is_stub(&self, line: &str) -> bool {
        self.stub.as_ref().is_some_and(|stub| stub.is_match(line))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Fold {
    pub rules: Arc<Rules>,
    pub history: History,
    pub problems: Vec<Problem>,
    /// For each commit, the ports whose files it changed.
    touched: Vec<PortSet>,
    /// The last landing that wrote, moved or deleted a file of any port.
    pub last_backend_change: u32,
    /// The commits that added, moved or deleted a file of any port, in order.
    reshapers: Vec<Index>,
    files: Files,
    /// For the ports that this fold answers for.
    books: BTreeMap<PortId, Book>,
    chains: reverts::Chains,
    /// For each commit that is a port, the origins that it ported and for which port.
    paid: HashMap<Index, Vec<(PortId, Index)>>,
    /// For each origin the commits that say they port it, for whichever port, and for each of those its origins.
    kin: HashMap<Index, Vec<Index>>,
    early: references::Early,
    last_landing: Option<(Sha, Oid)>,
    /// The commits of which the repository lacks a file or a folder.
    incomplete: Vec<Sha>,
}

/// Where commits and their positions come from.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub repo: &'a Repo,
    pub revisions: &'a Revisions,
    /// Set when folding a fork.
    pub upstream: Option<&'a History>,
}

/// The commit being folded.
struct Current<'a> {
    repo: &'a Repo,
    rules: &'a Rules,
    index: Index,
    sha: Sha,
    message: &'a Message,
    title: Title<'a>,
    changes: Vec<Changed>,
    touched: PortSet,
    /// The ports that its title names.
    named: PortSet,
    /// The ports that had files before it, and still have.
    settled_ports: PortSet,
}

struct Changed {
    change: Change,
    file: File,
    imprint: OnceCell<Option<Imprint>>,
    stubs: OnceCell<usize>,
}

impl Current<'_> {
    fn edit<'c>(&self, changed: &'c Changed) -> Option<&'c Edit> {
        changed.change.edit(self.repo, &changed.file.path)
    }

    fn imprint<'c>(&self, changed: &'c Changed) -> Option<&'c Imprint> {
        let read =
            || Some(Imprint::of(self.edit(changed)?, &self.rules.layout.ports[changed.file.owners.iter().next()?]));
        changed.imprint.get_or_init(read).as_ref()
    }

    fn changes_of(&self, port: PortId) -> impl Iterator<Item = &Changed> {
        self.changes.iter().filter(move |changed| changed.file.owners.contains(port))
    }

    /// How many more stubs and conflict markers a file has after the change than before.
    fn stubs_in(&self, changed: &Changed) -> usize {
        let is_stub = |line: &&String| line.starts_with("<<<<<<< ") || self.rules.is_stub(line);
        let net =
            |edit: &Edit| edit.added().filter(is_stub).count().saturating_sub(edit.removed().filter(is_stub).count());
        *changed.stubs.get_or_init(|| self.edit(changed).map_or(0, net))
    }
}

impl Fold {
    pub fn new(rules: Arc<Rules>, ports: PortSet) -> Self {
        Self {
            rules,
            history: History::default(),
            problems: Vec::new(),
            touched: Vec::new(),
            last_backend_change: 0,
            reshapers: Vec::new(),
            files: Files::default(),
            books: ports.iter().map(|port| (port, Book::default())).collect(),
            chains: reverts::Chains::default(),
            paid: HashMap::new(),
            kin: HashMap::new(),
            early: references::Early::default(),
            last_landing: None,
            incomplete: Vec::new(),
        }
    }

    pub fn entries(&self, port: PortId) -> impl Iterator<Item = &Entry> {
        self.books.get(&port).into_iter().flat_map(|book| book.debts.values()).map(|debt| &debt.entry)
    }

    pub fn entry(&self, port: PortId, origin: Sha) -> Option<&Entry> {
        Some(&self.books.get(&port)?.get(self.history.index(origin)?)?.entry)
    }

    /// The earlier entries that `counts` and that touch the same code as the one for `origin`.
    pub fn overlapping(&self, port: PortId, origin: Sha, among: impl Iterator<Item = Sha>) -> Vec<Sha> {
        let (Some(book), Some(origin)) = (self.books.get(&port), self.history.index(origin)) else { return Vec::new() };
        let parts = book.get(origin).map_or(&[][..], |debt| &debt.parts);
        let overlaps = |earlier: &book::Part| {
            let is_whole = earlier.need == book::Need::Create;
            parts.iter().any(|part| {
                part.role.name == earlier.role.name && (is_whole || earlier.imprint.overlaps(&part.imprint))
            })
        };
        let earlier = among.filter_map(|sha| self.history.index(sha)).filter(|&index| index < origin);
        let mut found: Vec<Index> =
            earlier.filter(|&index| book.get(index).is_some_and(|debt| debt.parts.iter().any(overlaps))).collect();
        found.sort_unstable();
        found.into_iter().map(|index| self.history[index].sha).collect()
    }

    /// Whether a port owes `origin` changes to its files, and none to add, move or delete.
    pub fn owes_changes_only(&self, port: PortId, origin: Sha) -> bool {
        let origin = self.history.index(origin).filter(|origin| self.reshapers.binary_search(origin).is_err());
        let debt = origin.and_then(|origin| self.books.get(&port)?.get(origin));
        let is_change = |part: &book::Part| matches!(part.need, book::Need::Change | book::Need::Finish);
        debt.is_some_and(|debt| !debt.parts.is_empty() && debt.parts.iter().all(is_change))
    }

    pub fn is_reverted(&self, sha: Sha) -> bool {
        self.history.index(sha).is_some_and(|index| self.chains.is_reverted(index))
    }

    pub fn warnings(&self) -> Vec<String> {
        let missing = self.incomplete.first().map(|first| {
            let (commits, first) = (count(self.incomplete.len(), "commit"), first.short());
            format!("the repository lacks content for {commits}, from {first} on, so paths alone judged those files; use a full clone")
        });
        let absent = self.books.iter().filter(|(_, book)| book.since.is_none()).map(|(&port, _)| port);
        let is_all_absent = !self.books.is_empty()
            && absent.count() == self.books.len()
            && self.touched.iter().all(|ports| ports.is_empty());
        let unmatched = is_all_absent.then(|| "no commit has a file of any port; check each port's `files`".to_owned());
        missing.into_iter().chain(unmatched).collect()
    }

    /// Folds a landing, after the commits that it brings.
    pub fn land(&mut self, source: &Source<'_>, landing: Sha) -> Result<()> {
        let repo = source.repo;
        let rules = self.rules.clone();
        let updates = self.files.updates;
        let mut trees: HashMap<Sha, Oid> = self.last_landing.into_iter().collect();
        let commits = walk::ancestors(repo, landing, |sha| self.history.index(sha).is_some())?;
        for details in &commits {
            let misses = repo.misses();
            let tree =
                |parent: &Sha| trees.get(parent).map_or_else(|| Ok(repo.commit(*parent)?.tree), |&tree| Ok(tree));
            let parents = details.parents.iter().map(tree).collect::<Result<Vec<_>>>()?;
            let differences =
                |old: &[Oid]| repo.compare(old, details.tree, &|folder| rules.layout.reaches(folder)).files;
            self.step(source, details, differences(&parents), details.sha == landing);
            // Side branches leave their own versions of files behind; the merge says which hold.
            if details.sha == landing && parents.len() > 1 {
                for &parent in parents.iter().rev() {
                    self.files.apply(&rules.layout, differences(&[parent]));
                }
            }
            if repo.misses() > misses {
                self.incomplete.push(details.sha);
            }
            trees.insert(details.sha, details.tree);
        }
        if let Some(landed) = self.history.commits.last().filter(|_| self.files.updates > updates) {
            self.last_backend_change = landed.landing;
        }
        self.last_landing = commits.last().map(|details| (details.sha, details.tree));
        Ok(())
    }

    fn step(&mut self, source: &Source<'_>, details: &CommitDetails, differences: Vec<Difference>, is_landing: bool) {
        let rules = self.rules.clone();
        let mut message = rules.conventions.labels(&details.message);
        let Source { repo, revisions, upstream } = *source;
        let changeset = revisions.of(repo, details.sha);
        message.position = message.position.or(changeset.as_ref().and_then(|changeset| changeset.number));
        let index = self.history.push(details, &message, is_landing, upstream);
        if let Some(changeset) = changeset {
            self.history.label(Key::Changeset(&changeset.id[..Revisions::SHORT_DIGITS]), index);
        }
        let (lived, moves) = (self.files.live_ports(), self.files.moves);
        let changes = self.files.apply(&rules.layout, differences);
        let adds_or_deletes = changes.iter().any(|change| change.is_addition() || change.new.is_none());
        self.reshapers.extend((adds_or_deletes || self.files.moves > moves).then_some(index));
        let describe = |change: Change| Changed {
            file: self.files[change.file].clone(),
            change,
            imprint: OnceCell::new(),
            stubs: OnceCell::new(),
        };
        let changes: Vec<Changed> = changes.into_iter().map(describe).collect();
        let touched = changes.iter().fold(PortSet::default(), |ports, changed| ports | changed.file.owners);
        self.touched.push(touched);
        let named = named_ports(&message.title, &rules.layout);
        let is_wrapped = Title::read(&message.title).wrapping.is_some();
        if !(touched | named).is_empty() || is_wrapped {
            message.citations = rules.conventions.citations(&details.message, &message);
        }
        let current = Current {
            repo,
            rules: &rules,
            index,
            sha: details.sha,
            title: Title::read(&message.title),
            message: &message,
            changes,
            touched,
            named,
            settled_ports: lived & self.files.live_ports(),
        };
        self.follow_arrivals(&current);
        let undone = self.follow_reverts(&current);
        let origins = self.follow_citations(&current, &undone);
        self.find_changes_made(&current);
        self.suggest(&current, &origins);
        self.judge(&current, &undone, &origins);
        self.take_early_ports(&current);
        self.history.label(Key::Stem(&current.title.stem()), index);
        if !touched.is_empty() {
            self.history.label(Key::Subject(&current.title.subject(&rules.layout)), index);
        }
    }

    /// A port owes nothing from before it came, or once it is gone.
    fn follow_arrivals(&mut self, current: &Current<'_>) {
        let live = self.files.live_ports();
        for (&port, book) in &mut self.books {
            if live.contains(port) {
                book.since.get_or_insert(current.index);
            } else if book.since.take().is_some() {
                let open: Vec<_> =
                    book.debts.iter().filter(|(_, debt)| debt.is_open()).map(|(&origin, _)| origin).collect();
                for origin in open {
                    let reason = format!("{} removed the port.", current.sha.short());
                    book.set(origin, &self.history[current.index], LedgerState::Moot, Confidence::High, reason);
                }
            }
        }
    }

    /// An entry with nothing owed yet, and no state.
    fn blank(&self, port: PortId, origin: Index) -> Debt {
        let commit = &self.history[origin];
        let entry = Entry {
            origin: commit.sha,
            position: commit.position,
            port: self.rules.layout.ports[port].name.clone(),
            state: LedgerState::Moot,
            reason: String::new(),
            confidence: Confidence::Low,
            files: Vec::new(),
            history: Vec::new(),
            ported_by: Vec::new(),
            fixed_by: Vec::new(),
            suggested: Vec::new(),
            chain: self.chains.before(origin).iter().map(|&earlier| self.history[earlier].sha).collect(),
            review_url: commit.review_url.as_deref().map(str::to_owned),
        };
        Debt { entry, parts: Vec::new(), subject: Vec::new(), class: None }
    }

    /// The entry for `origin`. If no debt was foreseen, a moot one is made for the links to hang on.
    fn debt(&mut self, current: &Current<'_>, port: PortId, origin: Index) -> &mut Debt {
        if self.books[&port].get(origin).is_none() {
            let blank = self.blank(port, origin);
            self.book(port).insert(origin, blank);
            let reason = format!("No debt was foreseen, but {} refers to it.", current.sha.short());
            self.set(current, port, origin, LedgerState::Moot, Confidence::Medium, reason);
        }
        self.book(port).get_mut(origin).expect("it was there, or has just been made")
    }

    fn book(&mut self, port: PortId) -> &mut Book {
        self.books.get_mut(&port).expect("only ports with a book are judged")
    }

    /// The ports among `ports` that this fold answers for.
    fn own(&self, ports: PortSet) -> PortSet {
        ports & self.books.keys().copied().collect()
    }

    fn set(
        &mut self,
        current: &Current<'_>,
        port: PortId,
        origin: Index,
        state: LedgerState,
        sure: Confidence,
        reason: String,
    ) {
        if let Some(book) = self.books.get_mut(&port) {
            book.set(origin, &self.history[current.index], state, sure, reason);
        }
    }

    /// Closes a debt, by the commit `by`.
    fn pay(&mut self, current: &Current<'_>, port: PortId, origin: Index, by: Index, sure: Confidence, reason: String) {
        let sha = self.history[by].sha;
        let entry = &mut self.debt(current, port, origin).entry;
        book::add_once(&mut entry.ported_by, sha);
        entry.fixed_by.retain(|&fix| fix != sha);
        entry.suggested.retain(|&guess| guess != sha);
        if entry.state != LedgerState::Ported || entry.confidence < sure {
            self.set(current, port, origin, LedgerState::Ported, sure, reason);
        }
        book::add_once(self.paid.entry(by).or_default(), (port, origin));
    }
}
