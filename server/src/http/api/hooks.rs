//! The hook by which a code host tells of a push.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use portbot_model::api::Role;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::auth::Caller;
use crate::base::{Error, Result, Secret};
use crate::http::body::{Body, body_limit};
use crate::http::extract::Path;
use crate::http::services::Services;

/// The most that GitHub sends.
const MAX_HOOK_BYTES: usize = 25 << 20;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(push_hook)).layer(body_limit(MAX_HOOK_BYTES))
}

/// Tell the server that upstream has moved
///
/// It fetches every branch at once, without waiting for the next poll, and reads nothing from the body. In place of a token, it
/// takes GitHub's `X-Hub-Signature-256` or GitLab's `X-Gitlab-Token`, made with the project's `[push_hook]` secret.
#[utoipa::path(post, path = "/projects/{project}/hooks/push", tag = "projects", security(("token" = ["triage"])),
    params(("project" = String, Path)), responses((status = ACCEPTED)))]
async fn push_hook(
    caller: Caller,
    State(services): State<Services>,
    Path(project): Path<String>,
    headers: HeaderMap,
    Body(body): Body,
) -> Result<StatusCode> {
    let github = headers.get("x-hub-signature-256");
    let gitlab = headers.get("x-gitlab-token");
    if github.is_none() && gitlab.is_none() {
        caller.require(Role::Triage)?;
    } else {
        let refused = || Error::forbidden("the hook's secret is not the one in the project's [push_hook] secret_file");
        let hook = services
            .branch(&project, None)
            .ok()
            .and_then(|project| project.config.push_hook.as_ref())
            .ok_or_else(refused)?;
        let secret = Secret::read(&hook.secret_file).await.map_err(Error::internal)?;
        let is_signed = github.is_some_and(|signature| secret.has_signed(&body, signature.as_bytes()));
        if !is_signed && !gitlab.is_some_and(|guess| secret.is(guess.as_bytes())) {
            return Err(refused());
        }
    }
    let default = services.branch(&project, None)?.clone();
    services.branches(&project).for_each(|branch| branch.syncer.request());
    tokio::spawn(async move { services.with_current_branches(&default).await.map(drop) });
    Ok(StatusCode::ACCEPTED)
}
