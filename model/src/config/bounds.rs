//! How much of the worker's machine a sandboxed command may take.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::steps::SandboxConfig;
use super::units::Size;

/// What the configuration sets. The worker chooses the rest to suit its machine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Bounds {
    /// Resident memory, in bytes.
    pub memory: Option<u64>,
    /// Processes and threads.
    pub processes: Option<u32>,
    /// The files in `/tmp`, in bytes.
    pub tmp: Option<u64>,
}

impl Bounds {
    pub fn are_unset(&self) -> bool {
        *self == Self::default()
    }
}

impl From<&SandboxConfig> for Bounds {
    fn from(config: &SandboxConfig) -> Self {
        let bytes = |size: Option<Size>| size.map(|Size(bytes)| bytes);
        Self { memory: bytes(config.memory), processes: config.processes.map(NonZeroU32::get), tmp: bytes(config.tmp) }
    }
}
