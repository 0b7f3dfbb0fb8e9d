//! Access tokens. Only their hashes are stored.

use portbot_model::Millis;
use portbot_model::api::{Role, Token};

use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct TokenRow {
    pub id: i64,
    pub name: String,
    roles: String,
    created_at: Millis,
    revoked_at: Option<Millis>,
}

impl TokenRow {
    pub fn roles(&self) -> Vec<Role> {
        self.roles.split(',').filter_map(|role| role.parse().ok()).collect()
    }
}

impl Reader {
    /// The token with this hash, unless it has been revoked.
    pub async fn token(&mut self, hash: &str) -> Result<Option<TokenRow>> {
        self.optional(sql!("SELECT * FROM tokens WHERE hash = $1 AND revoked_at IS NULL", hash)).await
    }

    pub async fn was_revoked(&mut self, hash: &str) -> Result<bool> {
        let query = sql!("SELECT id FROM tokens WHERE hash = $1 AND revoked_at IS NOT NULL", hash);
        Ok(self.optional::<(i64,)>(query).await?.is_some())
    }

    pub async fn tokens(&mut self) -> Result<Vec<Token>> {
        let rows: Vec<TokenRow> = self.all(sql!("SELECT * FROM tokens ORDER BY id")).await?;
        let token = |row: TokenRow| Token {
            roles: row.roles(),
            name: row.name,
            created_at: row.created_at,
            revoked_at: row.revoked_at,
        };
        Ok(rows.into_iter().map(token).collect())
    }
}

impl Transaction {
    /// False if a token of that name is in use.
    pub async fn add_token(&mut self, name: &str, hash: &str, roles: &[Role], now: Millis) -> Result<bool> {
        let roles = roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(",");
        let text = "INSERT INTO tokens (name, hash, roles, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        Ok(self.execute(sql!(text, name, hash, roles, now)).await? == 1)
    }

    /// False if no token of that name is in use.
    pub async fn revoke_token(&mut self, name: &str, now: Millis) -> Result<bool> {
        let query = sql!("UPDATE tokens SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL", name, now);
        Ok(self.execute(query).await? == 1)
    }
}
