//! Shows the analysis the commits of the branch that a target builds.

use portbot_model::Sha;
use portbot_results::regress::Graph;

use crate::history::History;

pub struct BranchGraph<'a> {
    pub history: &'a History,
    pub fork: Option<&'a str>,
}

impl Graph for BranchGraph<'_> {
    fn landing(&self, landing: u32) -> Option<Sha> {
        Some(self.history.landing(self.fork, landing)?.sha)
    }

    fn landing_of(&self, commit: Sha) -> Option<u32> {
        Some(self.history.ledger.commit_on(self.fork, commit)?.landing)
    }

    fn parents(&self, commit: Sha) -> &[Sha] {
        self.history.ledger.commit_on(self.fork, commit).map_or(&[], |commit| &commit.parents)
    }
}
