//! What several routes take or describe.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::base::{Error, Result};

/// For reports and imports.
pub const MAX_REPORT_BYTES: usize = 256 << 20;

/// A body that is not JSON.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct RawBytes(#[expect(dead_code, reason = "it only describes a body")] Vec<u8>);

/// The `Idempotency-Key` header.
#[derive(utoipa::IntoParams)]
#[into_params(names("Idempotency-Key"), parameter_in = Header)]
pub struct IdempotencyKey(
    /// Sending the same key again creates nothing more.
    pub Option<String>,
);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match parts.headers.get("idempotency-key").map(|key| key.to_str()) {
            None | Some(Ok("")) => Ok(Self(None)),
            Some(Ok(key)) if key.len() <= 200 => Ok(Self(Some(key.to_owned()))),
            Some(_) => Err(Error::invalid("`Idempotency-Key` takes at most 200 ASCII characters")),
        }
    }
}
