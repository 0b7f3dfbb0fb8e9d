//! The worker's folder, which holds build trees and caches.

mod folder;
mod layout;
mod retention;
mod tree;

pub use folder::{OpenError, Workdir, time_since_contact};
pub use retention::Retention;
pub use tree::Tree;
