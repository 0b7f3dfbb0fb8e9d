//! Writes a port's version of an upstream commit, and says honestly what is left for a person.
//!
//! A draft depends only on the configuration and on the ancestors of the two commits that it is
//! given. `docs/drafts.md` describes the method.

mod align;
mod backend;
mod branch;
mod carry;
mod change;
mod dictionary;
mod marks;
mod merge;
mod message;
mod origin;
pub(crate) mod patch;
mod plan;
mod rewrite;
mod source;
mod splice;
mod statement;
mod text;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};

use portbot_model::Sha;
use portbot_model::config::Config;
use portbot_model::text::suggest;
use serde::Serialize;

use crate::layout::{Layout, PortId};
use crate::message::Conventions;
use crate::repo::{CommitDetails, Repo};
use backend::Backend;
pub use branch::commit_to_branch;
use carry::Carried;
use change::Changes;
use marks::Doubt;
pub(crate) use message::TRAILER;
pub use origin::find_origin;
use patch::Edit;
pub use patch::{AUTHOR_EMAIL, AUTHOR_NAME};
use plan::Plan;

/// Where the nearest sibling leaves a doubt, others are tried that are at least this near, relative to it.
const NEARLY_AS_CLOSE: f32 = 0.9;

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("there is no port `{name}`; {cure}")]
    UnknownPort { name: String, cure: String },
    #[error("port `{port}` has no files at {}; draft onto a commit that has the port", onto.short())]
    NoFiles { port: String, onto: Sha },
    #[error("no commit here has the position r{0}; fetch the project's branch, or give a hash")]
    UnknownPosition(u32),
    #[error("both {} and {} have the position r{}; give the hash of one", .1.short(), .2.short(), .0)]
    AmbiguousPosition(u32, Sha, Sha),
    #[error("`{0}` cannot be the name of a branch")]
    BranchName(String),
    #[error("the branch `{0}` already exists and holds something else; delete it, or choose another name")]
    BranchExists(String),
    #[error(transparent)]
    Repo(#[from] crate::Error),
}

impl From<git2::Error> for DraftError {
    fn from(cause: git2::Error) -> Self {
        Self::Repo(cause.into())
    }
}

/// A port of one commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Draft {
    pub origin: Sha,
    pub port: String,
    pub onto: Sha,
    pub message: String,
    /// Whether it is believed right as it stands, which is when it leaves no places.
    pub complete: bool,
    pub places: Vec<Place>,
    /// The files that it changes.
    pub files: Vec<DraftedFile>,
    /// Siblings' files that changed, but that the port has no counterpart of.
    pub skipped: Vec<String>,
    /// A mail for `git am`. Empty if the draft changes nothing.
    pub patch: String,
    /// The same change with no message, for `git apply`.
    #[serde(skip)]
    pub diff: Vec<u8>,
    #[serde(skip)]
    edits: Vec<Edit>,
    /// The later of the two commits' times, in seconds, so that the clock plays no part.
    #[serde(skip)]
    time: i64,
}

impl Draft {
    /// Whether it changes nothing: the port has the change already, or has nowhere to put it.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }
}

/// Something left for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The marked file. `None` if nothing could be carried, and so nothing is marked.
    pub file: Option<String>,
    /// The line of the mark, once the draft is applied.
    pub line: Option<usize>,
    pub why: String,
}

/// One of the port's files, and where its change came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DraftedFile {
    pub path: String,
    pub sibling: String,
    /// The sibling's file.
    pub source: String,
    /// The origin, or the sibling's port of it.
    pub commit: Sha,
}

/// Drafts `port`'s version of `origin` on top of `onto`.
pub fn draft(repo: &Repo, config: &Config, origin: Sha, port: &str, onto: Sha) -> Result<Draft, DraftError> {
    Drafter::new(repo, config, port, onto)?.draft(origin)
}

/// Drafts each origin on top of the one before. The last draft is the first that needs a person, if any does.
pub fn series(repo: &Repo, config: &Config, origins: &[Sha], port: &str, onto: Sha) -> Result<Vec<Draft>, DraftError> {
    let mut drafter = Drafter::new(repo, config, port, onto)?;
    let mut drafts: Vec<Draft> = Vec::new();
    for &origin in origins {
        let draft = drafter.draft(origin)?;
        drafter.files.apply(&draft.edits);
        if !drafts.push_mut(draft).complete {
            break;
        }
    }
    Ok(drafts)
}

struct Drafter<'a> {
    repo: &'a Repo,
    config: &'a Config,
    layout: Layout,
    conventions: Conventions,
    port: PortId,
    onto: CommitDetails,
    /// The port's files.
    files: Backend<'a>,
}

impl<'a> Drafter<'a> {
    fn new(repo: &'a Repo, config: &'a Config, name: &str, onto: Sha) -> Result<Self, DraftError> {
        let layout = Layout::new(config);
        let port = layout.id(name).ok_or_else(|| DraftError::UnknownPort {
            name: name.to_owned(),
            cure: suggest(name, config.ports.keys().map(String::as_str)),
        })?;
        let onto = repo.commit(onto)?;
        let files = Backend::read(repo, &layout, port, &onto)?;
        if files.paths().next().is_none() {
            return Err(DraftError::NoFiles { port: name.to_owned(), onto: onto.sha });
        }
        Ok(Self { repo, config, layout, conventions: Conventions::new(config), port, onto, files })
    }

    fn port_name(&self) -> &str {
        &self.layout.ports[self.port].name
    }

    fn draft(&self, origin: Sha) -> Result<Draft, DraftError> {
        let origin = self.repo.commit(origin)?;
        let labels = self.conventions.labels(&origin.message);
        let changes = self.changes(&origin)?;
        let peer_ports = self.peer_ports(&origin, &labels)?;
        let plans = changes.siblings.iter().chain(&peer_ports).map(|change| self.plan(change));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;
        let leaders = self.leaders(&plans);

        let (mut edits, mut files, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let skipped: BTreeSet<&str> = leaders.iter().flat_map(|plan| plan.unmatched.iter().copied()).collect();
        for (plan, route, result) in self.choose(&plans, &leaders, &changes)? {
            let Some(edit) = result.edit else { continue };
            let path = edit.path().to_owned();
            let place = |(line, why)| Place { file: Some(path.clone()), line: Some(line), why };
            places.extend(result.places.into_iter().map(place));
            let sibling = self.layout.ports[plan.change.sibling].name.clone();
            let source = plan.routes[route].edit.path().to_owned();
            files.push(DraftedFile { path, sibling, source, commit: plan.change.commit });
            edits.push(edit);
        }
        if edits.is_empty() && leaders.iter().all(|plan| plan.routes.is_empty()) {
            let doubt = if plans.is_empty() { Doubt::NoSibling } else { Doubt::NoCounterpart };
            places.push(Place { file: None, line: None, why: doubt.to_string() });
        }

        let template = self.config.ports[self.port_name()].message.as_deref();
        let message = message::message(template, self.port_name(), &origin, &labels);
        let time = origin.commit_time.max(self.onto.commit_time) / 1000;
        let diff = patch::diff(&edits)?;
        Ok(Draft {
            origin: origin.sha,
            port: self.port_name().to_owned(),
            onto: self.onto.sha,
            complete: places.is_empty(),
            skipped: skipped.into_iter().map(str::to_owned).collect(),
            patch: if edits.is_empty() { String::new() } else { patch::mail(&message, time, &diff) },
            message,
            places,
            files,
            diff,
            edits,
            time,
        })
    }

    /// The changes that say which files are owed: those of the ports that this one follows, or else the nearest.
    fn leaders<'p>(&self, plans: &'p [Plan<'p>]) -> Vec<&'p Plan<'p>> {
        let follows = self.layout.ports[self.port].follows;
        let followed: Vec<_> = plans.iter().filter(|plan| follows.contains(plan.change.sibling)).collect();
        if followed.is_empty() {
            return plans.iter().max_by(|a, b| a.closeness().total_cmp(&b.closeness())).into_iter().collect();
        }
        followed
    }

    /// For each owed file: the plan that serves it best, the route in that plan, and what comes of it.
    fn choose<'p>(
        &self,
        plans: &'p [Plan<'p>],
        leaders: &[&Plan],
        origin: &Changes,
    ) -> Result<Vec<(&'p Plan<'p>, usize, Carried)>, DraftError> {
        let owed: BTreeSet<&str> = leaders.iter().flat_map(|plan| &plan.routes).map(|route| &route.path[..]).collect();
        let mut carried: BTreeMap<usize, Vec<Carried>> = BTreeMap::new();
        let (mut chosen, mut taken) = (Vec::new(), BTreeSet::new());
        for path in owed {
            let mut offers: Vec<_> =
                (0..plans.len()).filter_map(|plan| Some((plan, plans[plan].route(path)?))).collect();
            // A new file has nothing to be close to, so the rest of the change speaks for it.
            let closeness = |&(plan, route): &(usize, usize)| match plans[plan].routes[route].ours {
                Some(_) => plans[plan].routes[route].closeness,
                None => plans[plan].closeness(),
            };
            let is_leader = |plan: usize| leaders.iter().any(|&leader| std::ptr::eq(leader.change, plans[plan].change));
            let rank = |offer: &(usize, usize)| closeness(offer) + if is_leader(offer.0) { 0.05 } else { 0.0 };
            offers.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
            let mut best: Option<(&Plan, usize, Carried)> = None;
            for &(plan, route) in offers.iter().filter(|offer| rank(offer) >= NEARLY_AS_CLOSE * rank(&offers[0])) {
                if let std::collections::btree_map::Entry::Vacant(slot) = carried.entry(plan) {
                    slot.insert(self.carry(&plans[plan], origin)?);
                }
                let result = &carried[&plan][route];
                let is_finished = result.places.is_empty();
                if best.is_none() || (is_finished && result.edit.is_some()) {
                    best = Some((&plans[plan], route, result.clone()));
                }
                if is_finished {
                    break;
                }
            }
            // Where one sibling renames a file and another does not, the port's file is still edited once.
            let own_path =
                |(plan, route, _): &(&'p Plan, usize, Carried)| plan.routes[*route].ours.as_ref().map(|own| &own.0);
            chosen.extend(best.filter(|best| own_path(best).is_none_or(|path| taken.insert(path))));
        }
        Ok(chosen)
    }
}
