//! The files that are kept of a job.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// A file is sent and stored in chunks of exactly this size, but for its last.
pub const ARTIFACT_CHUNK_BYTES: usize = 4 << 20;
pub const MAX_ARTIFACTS_PER_JOB: usize = 1000;
const MAX_NAME_BYTES: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Artifact {
    pub id: i64,
    /// Its path in the checkout, or under `crashes/` for a core or a crashed program.
    pub name: String,
    pub size: u64,
    pub executable: bool,
}

/// Says which part of which file a worker is sending.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ArtifactChunk {
    pub name: String,
    /// Of the whole file.
    pub size: u64,
    pub executable: bool,
    /// The count of bytes before these.
    pub offset: u64,
}

/// Whether a file of this name stays inside the folder that it is written to, and out of any `.git` there.
pub fn is_artifact_name(name: &str) -> bool {
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
    name.len() <= MAX_NAME_BYTES && name.split(['/', '\\']).all(is_plain) && crate::text::one_line(name) == name
}
