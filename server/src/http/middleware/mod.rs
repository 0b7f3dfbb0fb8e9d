//! What every request passes through.

mod guard;
mod requests;

pub use guard::guard;
pub use requests::trace_request;
