//! What every feature uses: errors, time, paging, metrics and background work.

mod background;
mod cache;
mod clock;
mod error;
mod metrics;
mod paging;
mod random;
mod search;
mod secret;

pub use background::{BackgroundLoop, Step, in_background};
pub use cache::{BackgroundCache, Deadline, Partial};
pub use clock::Clock;
pub use error::{Error, ErrorKind, Result};
pub use metrics::{Labels, Metrics, branch_labels};
pub use paging::{cursor, page, page_by_offset};
pub use random::random_hex;
pub use search::{SearchQuery, Titles};
pub use secret::Secret;
