//! Tokens, and what they allow.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Millis;

words! {
    Role {
        Read = "read",
        /// Files tasks, gives verdicts and queues jobs again.
        Triage = "triage",
        /// Has patches built and run on the workers.
        Try = "try",
        /// Takes leases, fetches source and reports results.
        Worker = "worker",
        Admin = "admin",
    }
}

impl Role {
    pub fn allows(self, needed: Self) -> bool {
        self == needed || self == Self::Admin || (needed == Self::Read && self != Self::Worker)
    }
}

/// Who the caller is authenticated as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub name: String,
    pub roles: Vec<Role>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    /// Recorded as the author of verdicts.
    pub name: String,
    pub roles: Vec<Role>,
    pub created_at: Millis,
    pub revoked_at: Option<Millis>,
}

/// A token that has just been made. Its secret cannot be read again.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    pub name: String,
    pub roles: Vec<Role>,
    pub secret: String,
}
