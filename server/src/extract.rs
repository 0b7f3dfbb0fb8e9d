//! The extractors of every route. They refuse with this server's [`Error`].

use std::sync::LazyLock;
use std::time::Duration;

use axum::Extension;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Error, Result, in_background};

const DEFAULT_BODY_LIMIT: usize = 2 << 20;
/// For a body that has yet to come.
const MOST_SET_ASIDE: usize = 16 << 20;
/// A longer body takes long enough to parse that other requests would notice.
const LONGEST_INLINE_JSON: usize = 64 << 10;
/// A client that is cut off while it sends sees a broken connection, and not the refusal.
const DRAIN_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct BodyLimit(usize);

/// A layer for the routes that take more than the default.
pub fn body_limit(bytes: usize) -> Extension<BodyLimit> {
    Extension(BodyLimit(bytes))
}

pub struct Body(pub Bytes);

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let limit = request.extensions().get().map_or(DEFAULT_BODY_LIMIT, |BodyLimit(limit)| *limit);
        let declared = request.headers().get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        let (mut stream, declared) = (request.into_body().into_data_stream(), declared.unwrap_or(0_u64));
        let mut body = Vec::with_capacity((declared as usize).min(limit).min(MOST_SET_ASIDE));
        while declared <= limit as u64 && body.len() <= limit {
            match stream.next().await {
                Some(bytes) => body.extend_from_slice(&bytes.map_err(|_| Error::invalid("the body broke off"))?),
                None => return Ok(Self(body.into())),
            }
        }
        tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move { while let Some(Ok(_)) = stream.next().await {} }));
        Err(Error::too_large(format!("this route takes a body of at most {} MiB; send less at once", limit >> 20)))
    }
}

pub struct Json<T>(pub T);

impl<S: Sync, T: DeserializeOwned + Send + 'static> FromRequest<S> for Json<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse(json_body(request).await?).await.map(Self)
    }
}

/// JSON that takes several times its size once it is parsed. Only a few long ones are in that state at once.
pub struct HeavyJson<T>(pub T, pub Option<SemaphorePermit<'static>>);

impl<S: Sync, T: DeserializeOwned + Send + 'static> FromRequest<S> for HeavyJson<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        // Half of the processors, which leaves the rest to pages.
        static TURNS: LazyLock<Semaphore> =
            LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |it| it.get().div_ceil(2))));
        let body = json_body(request).await?;
        let turn = if body.len() > LONGEST_INLINE_JSON { TURNS.acquire().await.ok() } else { None };
        Ok(Self(parse(body).await?, turn))
    }
}

async fn json_body(request: Request) -> Result<Bytes> {
    let kind = request.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Error::invalid("this route takes JSON; send it with `Content-Type: application/json`"));
    }
    Ok(Body::from_request(request, &()).await?.0)
}

async fn parse<T: DeserializeOwned + Send + 'static>(body: Bytes) -> Result<T> {
    let is_short = body.len() <= LONGEST_INLINE_JSON;
    // axum's parser names the field at fault, which makes it the slower of the two.
    let parse = move || serde_json::from_slice(&body).or_else(|_| Ok(axum::Json::from_bytes(&body)?.0));
    if is_short { parse() } else { in_background(parse).await? }
}

impl<T: serde::Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Query), rejection(Error))]
pub struct Query<T>(pub T);

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Path), rejection(Error))]
pub struct Path<T>(pub T);

macro_rules! refusals {
    ($($rejection:ty),+) => {$(
        impl From<$rejection> for Error {
            fn from(rejection: $rejection) -> Self {
                Self::invalid(rejection.body_text())
            }
        }
    )+};
}

refusals!(JsonRejection, QueryRejection, PathRejection);
