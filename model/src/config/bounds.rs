//! How much of the worker's machine a sandboxed command may take.

use std::num::NonZeroU32;

use bytesize::{ByteSize, MIB};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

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

impl From<&super::SandboxConfig> for Bounds {
    fn from(config: &super::SandboxConfig) -> Self {
        let bytes = |size: Option<Size>| size.map(|Size(bytes)| bytes);
        Self { memory: bytes(config.memory), processes: config.processes.map(NonZeroU32::get), tmp: bytes(config.tmp) }
    }
}

/// A number of bytes, written `"512 MiB"` or `"8GB"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub u64);

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        ByteSize(self.0).display().iec().fmt(f)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let size = String::deserialize(deserializer).ok().and_then(|text| text.trim().parse().ok());
        match size {
            Some(ByteSize(bytes)) if (MIB..1 << 60).contains(&bytes) => Ok(Self(bytes)),
            _ => Err(serde::de::Error::custom(
                "write a size of at least 1 MiB, in quotes and with a unit, as in \"8 GiB\"",
            )),
        }
    }
}
