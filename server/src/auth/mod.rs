//! Tokens, and the roles that they carry.

mod caller;
mod tokens;

pub use caller::Caller;
pub use tokens::Tokens;
