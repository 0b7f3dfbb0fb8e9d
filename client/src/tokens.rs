//! Tokens, and who the caller is.

use portbot_model::api::*;
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn whoami(&self) -> Result<Identity> {
        self.get(&["whoami"]).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.get(&["tokens"]).await
    }

    pub async fn create_token(&self, identity: &Identity) -> Result<NewToken> {
        self.post(&["tokens"], identity).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &["tokens", name])).await.map(drop)
    }
}
