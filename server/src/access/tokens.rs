//! Making tokens and recognising them.

use portbot_model::api::{Identity, NewToken};
use sha2::{Digest, Sha256};

use super::Caller;
use crate::store::Store;
use crate::{Error, Result, now, random_hex};

/// Lets people and secret scanners tell what it is.
const PREFIX: &str = "pbt_";

/// A secret has 192 random bits, so a fast unsalted hash is enough.
fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub async fn owner(store: &Store, secret: &str) -> Result<Option<Caller>> {
    let token = store.read().await?.token(&hash(secret)).await?;
    Ok(token.map(|token| Caller { roles: token.roles(), name: token.name, token: Some(token.id) }))
}

pub async fn create(store: &Store, Identity { name, roles }: Identity) -> Result<NewToken> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    if !name.starts_with(char::is_alphanumeric) || name.len() > 64 || !name.chars().all(is_plain) {
        return Err(Error::invalid(
            "`name` must be 1 to 64 letters, digits, `-`, `_`, `.` or `@`, and start with no sign",
        ));
    }
    if roles.is_empty() {
        return Err(Error::invalid("`roles` is empty; give at least one of read, triage, try, worker and admin"));
    }
    let secret = format!("{PREFIX}{}", random_hex::<24>());
    let mut db = store.write().await?;
    if !db.add_token(&name, &hash(&secret), &roles, now()).await? {
        return Err(Error::conflict(format!("a token named `{name}` exists; revoke it, or choose another name")));
    }
    db.commit().await?;
    Ok(NewToken { name, roles, secret })
}

pub async fn revoke(store: &Store, name: &str) -> Result<()> {
    let mut db = store.write().await?;
    if !db.revoke_token(name, now()).await? {
        return Err(Error::not_found(format!("no token named `{name}` is in use; `portbot token list` shows them")));
    }
    Ok(db.commit().await?)
}
