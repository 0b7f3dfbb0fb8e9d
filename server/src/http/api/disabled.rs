//! Disabled tests.

use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::base::Result;
use crate::http::access::{Reader, Triager};
use crate::http::extract::{Json, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_disabled))
        .routes(routes!(summarize_disabled))
        .routes(routes!(list_rule_warnings))
        .routes(routes!(list_test_gaps))
        .routes(routes!(get_list_patch))
        .routes(routes!(record_expectation, withdraw_expectation))
}

/// List the rules that disable tests at the tip
#[utoipa::path(get, path = "/projects/{project}/disabled", tag = "disabled",
    params(("project" = String, Path), DisabledFilter, Paging), responses((status = OK, body = Page<DisabledRule>)))]
async fn list_disabled(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<DisabledFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<DisabledRule>>> {
    project.disabled.rules(&filter, &paging).await.map(Json)
}

/// Count each target's rules, now and over time
#[utoipa::path(get, path = "/projects/{project}/disabled/summary", tag = "disabled", params(("project" = String, Path)),
    responses((status = OK, body = Vec<DisabledSummary>)))]
async fn summarize_disabled(_: Reader, PathProject(project): PathProject) -> Result<Json<Vec<DisabledSummary>>> {
    project.disabled.summaries().await.map(Json)
}

/// List the rules that have a misspelt platform or match no test
#[utoipa::path(get, path = "/projects/{project}/disabled/warnings", tag = "disabled",
    params(("project" = String, Path), Paging), responses((status = OK, body = Page<ListWarning>)))]
async fn list_rule_warnings(
    _: Reader,
    PathProject(project): PathProject,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ListWarning>>> {
    project.disabled.warnings(&paging).await.map(Json)
}

/// List the tests that a target does not run, though no list disables them
#[utoipa::path(get, path = "/projects/{project}/disabled/gaps", tag = "disabled",
    params(("project" = String, Path), GapFilter, Paging), responses((status = OK, body = Page<TestGap>)))]
async fn list_test_gaps(
    _: Reader,
    PathProject(project): PathProject,
    Query(filter): Query<GapFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TestGap>>> {
    project.disabled.gaps(&filter, &paging).await.map(Json)
}

/// Draft the commit that enables or disables a test on one target, for `git am`
#[utoipa::path(get, path = "/projects/{project}/disabled/patch", tag = "disabled",
    params(("project" = String, Path), ListPatchQuery), responses((status = OK, content_type = "text/plain", body = String)))]
async fn get_list_patch(
    _: Reader,
    PathProject(project): PathProject,
    Query(query): Query<ListPatchQuery>,
) -> Result<String> {
    project.disabled.patch(query).await
}

/// Record that a test is expected to fail on a target, or is to be skipped
///
/// It is listed with the rules, under the caller's name.
#[utoipa::path(post, path = "/projects/{project}/expectations", tag = "disabled", security(("token" = ["triage"])),
    params(("project" = String, Path)), request_body = NewExpectation, responses((status = OK, body = RecordedExpectation)))]
async fn record_expectation(
    Triager(caller): Triager,
    PathProject(project): PathProject,
    Json(request): Json<NewExpectation>,
) -> Result<Json<RecordedExpectation>> {
    project.disabled.expect(&caller, &request).await.map(Json)
}

/// Take an expectation back
#[utoipa::path(delete, path = "/projects/{project}/expectations", tag = "disabled", security(("token" = ["triage"])),
    params(("project" = String, Path), ExpectationKey), responses((status = OK, body = Expectation)))]
async fn withdraw_expectation(
    Triager(caller): Triager,
    PathProject(project): PathProject,
    Query(key): Query<ExpectationKey>,
) -> Result<Json<Expectation>> {
    project.disabled.withdraw(&caller, &key).await.map(Json)
}
