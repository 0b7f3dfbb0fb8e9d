//! The inputs of one target's report: its lists and its results.

use portbot_model::Sha;
use portbot_store::{ExpectationRow, Store};

use super::lists::TargetLists;
use crate::base::Clock;
use crate::history::History;
use crate::projects::{Project, ProjectTarget};
use crate::runs::Latest;

/// One target, with everything that is needed to judge its rules.
pub struct ReportBuilder<'a> {
    pub store: &'a Store,
    pub clock: &'a Clock,
    pub project: &'a Project,
    pub history: &'a History,
    pub latest: &'a Latest,
    pub name: &'a str,
    /// The target's index in `latest`.
    pub index: usize,
    pub target: &'a ProjectTarget,
    pub lists: &'a TargetLists,
    /// The expectations in force, oldest first.
    pub recorded: &'a [ExpectationRow],
    pub withdrawn: &'a [ExpectationRow],
}

impl<'a> ReportBuilder<'a> {
    pub fn recorded_for(&self, test: &str, variant: &str) -> Option<&'a ExpectationRow> {
        self.recorded.iter().rfind(|row| row.expectation.covers(test, variant))
    }

    pub fn landing_of(&self, sha: Sha) -> u32 {
        self.history.ledger.commit(sha).map_or(0, |commit| commit.landing)
    }
}
