//! What waits for one person.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Regression, Task};

/// How many ready drafts, and how many debts, are listed.
pub const MAX_LISTED_TODAY: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TodayFilter {
    pub project: Option<String>,
    /// One of that project's branches.
    pub branch: Option<String>,
    /// This port, in place of those that the caller owns.
    pub port: Option<String>,
}

/// What waits for the caller on one branch, the most urgent first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Today {
    pub project: String,
    pub branch: String,
    /// The ports that it is about. Null for all of them, which is what someone who owns none gets.
    pub ports: Option<Vec<String>>,
    /// Why something may be missing, such as a target that no worker serves.
    pub warnings: Vec<String>,
    /// Those that still fail, and that nobody has claimed or waived. Newest first.
    pub regressions: Vec<Regression>,
    /// The caller's open tasks, on any port.
    pub claims: Vec<Task>,
    /// The first unclaimed debts that have a ready draft, in working order.
    pub drafts: Vec<Task>,
    pub draft_count: u32,
    /// The newest of the other unclaimed debts.
    pub debts: Vec<Task>,
    pub debt_count: u32,
}

impl Today {
    pub fn is_empty(&self) -> bool {
        self.regressions.is_empty() && self.claims.is_empty() && self.drafts.is_empty() && self.debts.is_empty()
    }

    /// Whose ports a list of these is about, and for someone who owns none, how to change that.
    pub fn introduction(all: &[Self], caller: &str) -> String {
        let mut ports = Vec::from_iter(all.iter().flat_map(|it| it.ports.iter().flatten()).map(String::as_str));
        ports.sort_unstable();
        ports.dedup();
        match (ports.is_empty(), caller) {
            (false, _) => format!("For {}.", ports.join(", ")),
            (true, "") => "For every port, since you are not signed in.".to_owned(),
            (true, _) => format!(
                "For every port, since you own none. Add `owners = [\"{caller}\"]` to your ports in `portbot.toml`."
            ),
        }
    }
}
