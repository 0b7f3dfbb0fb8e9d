//! The worker's folder, which holds build trees and caches.

mod folder;
mod layout;
mod listing;
mod pool;
mod retention;
mod stamp;
mod tree;

pub use folder::{OpenError, Workdir, time_since_contact};
pub use pool::Pool;
pub use stamp::{Build, Stamp};
pub use tree::Tree;
