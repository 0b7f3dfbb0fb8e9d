//! Reads the bodies of requests, with a bound on each and on all that are in memory at once.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Extension;
use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::header;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::base::{Error, Result};

/// A body up to this long never waits, so heartbeats get through whatever else is being sent.
pub const SHORT_BODY_BYTES: usize = 64 << 10;
/// What the bodies of a group of routes may take together, unless one alone may be longer.
const SHARED_BYTES: usize = 64 << 20;
/// A sender that has stalled must not keep the others waiting.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// A client that is cut off while it sends sees a broken connection, and not the refusal.
const DRAIN_TIME: Duration = Duration::from_secs(5);

static DEFAULT_LIMIT: LazyLock<BodyLimit> = LazyLock::new(|| body_limit(2 << 20).0);

#[derive(Clone)]
pub struct BodyLimit {
    bytes: usize,
    /// A permit for each byte.
    memory: Arc<Semaphore>,
}

/// A layer for a group of routes that take more than the default.
pub fn body_limit(bytes: usize) -> Extension<BodyLimit> {
    Extension(BodyLimit { bytes, memory: Arc::new(Semaphore::new(bytes.max(SHARED_BYTES))) })
}

/// It counts against its group's memory until the last copy of it is dropped.
pub struct Body(pub Bytes);

struct Permitted {
    bytes: Vec<u8>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Permitted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let BodyLimit { bytes: limit, memory } = request.extensions().get().unwrap_or(&*DEFAULT_LIMIT).clone();
        let declared: Option<usize> =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let expected = declared.unwrap_or(if request.body().is_end_stream() { 0 } else { limit });
        let mut stream = request.into_body().into_data_stream();
        if expected <= limit {
            let permit = match expected > SHORT_BODY_BYTES {
                true => Some(memory.acquire_many_owned(expected as u32).await.map_err(Error::internal)?),
                false => None,
            };
            let mut bytes = Vec::with_capacity(declared.unwrap_or(0));
            while bytes.len() <= limit {
                match timeout(LONGEST_SILENCE, stream.next()).await {
                    Ok(Some(Ok(more))) => bytes.extend_from_slice(&more),
                    Ok(None) => return Ok(Self(Bytes::from_owner(Permitted { bytes, _permit: permit }))),
                    Ok(Some(Err(_))) | Err(_) => return Err(Error::unavailable("the body broke off; send it again")),
                }
            }
        }
        tokio::spawn(timeout(DRAIN_TIME, async move { while let Some(Ok(_)) = stream.next().await {} }));
        Err(Error::too_large(format!("this route takes a body of at most {} MiB; send less at once", limit >> 20)))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_long_body_is_not_read_until_there_is_room_and_a_short_one_never_waits() {
        let Extension(limit) = body_limit(SHARED_BYTES);
        let read = |length: usize| {
            let request = Request::builder().header(header::CONTENT_LENGTH, length).extension(limit.clone());
            Box::pin(Body::from_request(request.body(vec![0; length].into()).unwrap(), &()))
        };
        let first = read(SHARED_BYTES - SHORT_BODY_BYTES).await.unwrap();
        let mut second = read(2 * SHORT_BODY_BYTES);
        assert!((&mut second).now_or_never().is_none());
        assert!(read(SHORT_BODY_BYTES).now_or_never().is_some());
        drop(first);
        assert_eq!(second.await.unwrap().0.len(), 2 * SHORT_BODY_BYTES);
    }
}
