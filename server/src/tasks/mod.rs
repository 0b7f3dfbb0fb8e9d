//! Tasks: numbering the derived facts, joining them with people's verdicts, and recording new verdicts.

mod board;
mod catch_up;
mod describe;
mod index;
mod snapshot;
mod standing;
mod subjects;
pub mod transfer;
pub mod verdicts;

pub use board::Board;
pub use catch_up::{catch_up, lock_for};
pub use index::{IndexCache, Listed, Place, PortIndex};
pub use snapshot::{Judged, Snapshot};
pub use standing::Derived;
pub use subjects::{Subject, Subjects, SubjectsByKind, publish};
