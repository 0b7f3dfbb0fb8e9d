//! Disabled tests.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::extract::{Json, Path, Query};
use crate::views::disabled;
use crate::{App, Result};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_disabled))
        .routes(routes!(summarize_disabled))
        .routes(routes!(list_rule_warnings))
        .routes(routes!(list_test_gaps))
        .routes(routes!(get_list_patch))
}

/// List the rules that disable tests at the tip
#[utoipa::path(get, path = "/projects/{project}/disabled", tag = "disabled",
    params(("project" = String, Path), DisabledFilter, Paging), responses((status = OK, body = Page<DisabledRule>)))]
async fn list_disabled(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<DisabledFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<DisabledRule>>> {
    disabled::rules(&app, app.project(&project)?, &filter, &paging).await.map(Json)
}

/// Count each target's rules, now and over time
#[utoipa::path(get, path = "/projects/{project}/disabled/summary", tag = "disabled", params(("project" = String, Path)),
    responses((status = OK, body = Vec<DisabledSummary>)))]
async fn summarize_disabled(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
) -> Result<Json<Vec<DisabledSummary>>> {
    disabled::summaries(&app, app.project(&project)?).await.map(Json)
}

/// List the rules that have a misspelt platform or match no test
#[utoipa::path(get, path = "/projects/{project}/disabled/warnings", tag = "disabled",
    params(("project" = String, Path), Paging), responses((status = OK, body = Page<ListWarning>)))]
async fn list_rule_warnings(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ListWarning>>> {
    disabled::warnings(&app, app.project(&project)?, &paging).await.map(Json)
}

/// List the tests that a target does not run, though no list disables them
#[utoipa::path(get, path = "/projects/{project}/disabled/gaps", tag = "disabled",
    params(("project" = String, Path), GapFilter, Paging), responses((status = OK, body = Page<TestGap>)))]
async fn list_test_gaps(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(filter): Query<GapFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TestGap>>> {
    disabled::gaps(&app, app.project(&project)?, &filter, &paging).await.map(Json)
}

/// Draft the commit that enables or disables a test on one target, for `git am`
#[utoipa::path(get, path = "/projects/{project}/disabled/patch", tag = "disabled",
    params(("project" = String, Path), ListPatchQuery), responses((status = OK, content_type = "text/plain", body = String)))]
async fn get_list_patch(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<ListPatchQuery>,
) -> Result<String> {
    disabled::patch(app.project(&project)?, query).await
}
