//! Runs and their test results.
//!
//! A target can have 30,000 results a commit, nearly all the same as the commit before. So a run is stored as:
//!
//! - a *test manifest*, which lists its tests by number with their expected outcomes, and is shared between runs;
//! - a row for each *unexpected result*: a failure, a flake or an unexpected pass;
//! - its *timings*, as differences from the target's usual ones.

mod additions;
mod crashes;
mod encoding;
mod names;
mod new_results;
mod outcomes;
mod packed;
mod results;
mod store;
mod timings;
mod uploads;

pub use additions::EarlierRun;
pub use encoding::{NamedTest, ResultRow, TestKey, TestManifest, TestNames};
pub use new_results::NewResults;
pub use outcomes::{RepeatedResult, RunHeader, RunKind, UnexpectedResult};
pub use packed::PackedRun;
pub use results::RunResults;
pub use store::Runs;
pub use uploads::{Received, StoredReport, StoredUpload, UploadKey};
