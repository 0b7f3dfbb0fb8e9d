//! The extractors of every route. They refuse with this server's [`Error`].

use std::sync::{Arc, LazyLock};

use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::body::{Body, SHORT_BODY_BYTES};
use super::services::{ProjectServices, Services};
use crate::base::{Error, Result, in_background};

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
        static PERMITS: LazyLock<Semaphore> =
            LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |it| it.get().div_ceil(2))));
        let body = json_body(request).await?;
        let permit = if body.len() > SHORT_BODY_BYTES { PERMITS.acquire().await.ok() } else { None };
        Ok(Self(parse(body).await?, permit))
    }
}

/// JSON with its [`Body`]. While a handler holds the body, the request counts against the limit on memory.
pub struct JsonAndBody<T>(pub T, pub Bytes);

impl<S: Sync, T: DeserializeOwned + Send + 'static> FromRequest<S> for JsonAndBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let body = json_body(request).await?;
        Ok(Self(parse(body.clone()).await?, body))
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
    // A longer body takes long enough to parse that other requests would notice.
    let is_short = body.len() <= SHORT_BODY_BYTES;
    let parse = move || Ok(axum::Json::from_bytes(&body)?.0);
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

/// The route's `{project}` and the query's `branch`, not yet looked up.
pub struct BranchName {
    pub project: String,
    pub branch: Option<String>,
}

impl FromRequestParts<Services> for BranchName {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Parameters {
            project: String,
        }

        let Path(Parameters { project }) = Path::from_request_parts(parts, services).await?;
        Ok(Self { project, branch: branch_in(&parts.uri) })
    }
}

pub fn branch_in(uri: &Uri) -> Option<String> {
    let mut parameters = form_urlencoded::parse(uri.query()?.as_bytes());
    parameters.find(|(name, value)| name == "branch" && !value.is_empty()).map(|(_, value)| value.into_owned())
}

impl BranchName {
    pub fn find<'a>(&self, services: &'a Services) -> Result<&'a Arc<ProjectServices>> {
        services.branch(&self.project, self.branch.as_deref())
    }
}

/// The branch that a request means.
pub struct PathProject(pub Arc<ProjectServices>);

impl FromRequestParts<Services> for PathProject {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        let name = BranchName::from_request_parts(parts, services).await?;
        match name.find(services) {
            // A CI often reports on a new branch before the next poll has found it.
            Err(_) if !parts.method.is_safe() => {
                let services = services.with_current_branches(services.branch(&name.project, None)?).await?;
                name.find(&services).cloned().map(Self)
            }
            found => found.cloned().map(Self),
        }
    }
}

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
