//! Making tokens and recognising them.

use portbot_model::api::{Identity, NewToken, Role};
use sha2::{Digest, Sha256};

use super::{Access, Caller};
use crate::store::Store;
use crate::{Error, Result, now, random_hex};

/// Lets people and secret scanners tell what it is.
const PREFIX: &str = "pbt_";

/// What a secret that the operator made must at least have.
const FEWEST_CHARS: usize = 32;

/// A secret is long and random, so a fast unsalted hash is enough.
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

/// Makes tokens of the operator's secrets, in place of those that were given before. Gives the admin's.
pub async fn provide(store: &Store, access: &Access) -> anyhow::Result<Option<String>> {
    for (role, secret) in [(Role::Admin, &access.admin_token), (Role::Worker, &access.worker_token)] {
        let Some(secret) = secret else { continue };
        let (name, hash, cure) = (format!("fleet-{role}"), hash(secret), "make one with `openssl rand -hex 24`");
        let is_sound = secret.len() >= FEWEST_CHARS && secret.bytes().all(|byte| byte.is_ascii_graphic());
        anyhow::ensure!(
            is_sound,
            "the --{role}-token-file must hold {FEWEST_CHARS} or more ASCII characters and no space; {cure}"
        );
        let mut db = store.write().await?;
        db.lock("tokens").await?;
        anyhow::ensure!(
            !db.was_revoked(&hash).await?,
            "the token in the --{role}-token-file has been revoked or replaced; {cure}"
        );
        match db.token(&hash).await? {
            Some(token) => anyhow::ensure!(
                token.roles() == [role],
                "the token in the --{role}-token-file is `{}`, which has other roles; {cure}",
                token.name
            ),
            None => {
                db.revoke_token(&name, now()).await?;
                db.add_token(&name, &hash, &[role], now()).await?;
                db.commit().await?;
            }
        }
    }
    Ok(access.admin_token.clone())
}

pub async fn revoke(store: &Store, name: &str) -> Result<()> {
    let mut db = store.write().await?;
    if !db.revoke_token(name, now()).await? {
        return Err(Error::not_found(format!("no token named `{name}` is in use; `portbot token list` shows them")));
    }
    Ok(db.commit().await?)
}
