//! How workers share the suites of one job.
//!
//! The worker that has built uploads its tree and offers the other shards, each of which becomes a job. It runs the
//! first shard, then any that nobody has taken, and reports the results of all as the one run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The artifact that holds a tree for its shards. No other can have this name, and only they can read it.
pub const BUILD_ARTIFACT: &str = "/build.tar.zst";
const IN_STEP_NAME: &str = ", shard ";

/// The part of a lease that has its suites split.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Sharding {
    /// The milliseconds that each test of a list took in an earlier run.
    pub durations: BTreeMap<String, u32>,
    /// Null for the job that builds.
    pub shard: Option<Shard>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Shard {
    /// The job that has built, and whose run gets the results.
    pub job: i64,
    /// From 2 up.
    pub number: u32,
    pub build: SharedBuild,
}

/// What another worker must know of a build to test it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SharedBuild {
    pub fingerprint: String,
    /// Where its steps saw the tree, since a build may hold absolute paths.
    pub folder: String,
}

/// The name of a suite's step in a shard. The first shard's is left as it is.
pub fn step_in_shard(step: &str, number: u32) -> String {
    if number > 1 { format!("{step}{IN_STEP_NAME}{number}") } else { step.to_owned() }
}

/// Undoes [`step_in_shard`].
pub fn split_step_name(name: &str) -> (&str, u32) {
    let split = name.rsplit_once(IN_STEP_NAME).and_then(|(step, number)| Some((step, number.parse().ok()?)));
    split.unwrap_or((name, 1))
}
