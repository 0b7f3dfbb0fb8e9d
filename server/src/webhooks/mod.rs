//! Posts events to the addresses in a project's `[[webhooks]]`.

mod delivery;
mod failure;

pub use delivery::{Webhook, problems};
