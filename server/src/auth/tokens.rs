//! Making tokens and recognising them.

use portbot_model::api::{Identity, NewToken, Role, Token};
use portbot_store::Store;
use sha2::{Digest, Sha256};

use super::Caller;
use crate::base::{Clock, Error, Result, random_hex};

/// Lets people and secret scanners tell what it is.
const PREFIX: &str = "pbt_";

/// What a secret that the operator made must at least have.
const FEWEST_CHARS: usize = 32;

/// A secret is long and random, so a fast unsalted hash is enough.
fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

#[derive(Clone)]
pub struct Tokens {
    pub store: Store,
    pub clock: Clock,
}

impl Tokens {
    pub async fn owner(&self, secret: &str) -> Result<Option<Caller>> {
        let token = self.store.read().await?.token(&hash(secret)).await?;
        Ok(token.map(|token| Caller { roles: token.roles(), name: token.name, token: Some(token.id) }))
    }

    pub async fn create(&self, Identity { name, roles }: Identity) -> Result<NewToken> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
        if !name.starts_with(char::is_alphanumeric) || name.len() > 64 || !name.chars().all(is_plain) {
            return Err(Error::invalid(
                "`name` must be 1 to 64 letters, digits, `-`, `_`, `.` or `@`, and start with a letter or digit",
            ));
        }
        if roles.is_empty() {
            return Err(Error::invalid("`roles` is empty; give at least one of read, triage, try, worker and admin"));
        }
        let secret = format!("{PREFIX}{}", random_hex::<24>());
        let mut db = self.store.write().await?;
        if !db.add_token(&name, &hash(&secret), &roles, self.clock.now()).await? {
            return Err(Error::conflict(format!("a token named `{name}` exists; revoke it, or choose another name")));
        }
        db.commit().await?;
        Ok(NewToken { name, roles, secret })
    }

    /// Turns the operator's secrets into tokens, and revokes those that they replace.
    pub async fn install(&self, admin: Option<&str>, worker: Option<&str>) -> anyhow::Result<()> {
        for (role, secret) in [(Role::Admin, admin), (Role::Worker, worker)] {
            let Some(secret) = secret else { continue };
            let name = format!("fleet-{role}");
            let hash = hash(secret);
            let hint = "make one with `openssl rand -hex 24`";
            let is_sound = secret.len() >= FEWEST_CHARS && secret.bytes().all(|byte| byte.is_ascii_graphic());
            anyhow::ensure!(
                is_sound,
                "the --{role}-token-file must hold {FEWEST_CHARS} or more ASCII characters and no space; {hint}"
            );
            let mut db = self.store.write().await?;
            db.lock("tokens").await?;
            anyhow::ensure!(
                !db.was_revoked(&hash).await?,
                "the token in the --{role}-token-file has been revoked or replaced; {hint}"
            );
            match db.token(&hash).await? {
                Some(token) => anyhow::ensure!(
                    token.roles() == [role],
                    "the token in the --{role}-token-file is `{}`, which has other roles; {hint}",
                    token.name
                ),
                None => {
                    db.revoke_token(&name, self.clock.now()).await?;
                    db.add_token(&name, &hash, &[role], self.clock.now()).await?;
                    db.commit().await?;
                }
            }
        }
        Ok(())
    }

    pub async fn revoke(&self, name: &str) -> Result<()> {
        let mut db = self.store.write().await?;
        if !db.revoke_token(name, self.clock.now()).await? {
            return Err(Error::not_found(format!(
                "no token named `{name}` is in use; `portbot token list` shows them"
            )));
        }
        Ok(db.commit().await?)
    }

    pub async fn list(&self) -> Result<Vec<Token>> {
        Ok(self.store.read().await?.tokens().await?)
    }
}
