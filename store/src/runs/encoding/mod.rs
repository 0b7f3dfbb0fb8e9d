//! The byte formats of stored runs. They contain no SQL, and must go on reading what earlier versions wrote.

mod manifest;
mod names;
mod result;
mod timings;
mod varint;

pub use manifest::TestManifest;
pub use names::{NameBlock, NamedTest, TestKey, TestNames};
pub use result::{NewResult, ResultRow};
pub use timings::{UsualTimings, append_timings};
