//! Tests across targets and commits. A test's id has slashes, so it goes in the query.

use axum::extract::State;
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::extract::{Json, Path, Query};
use crate::views::test_history;
use crate::{App, Result};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_tests)).routes(routes!(get_test_history)).routes(routes!(compare_test))
}

/// List tests by id, with their latest outcomes
#[utoipa::path(get, path = "/projects/{project}/tests", tag = "tests",
    params(("project" = String, Path), TestSearch, Paging), responses((status = OK, body = Page<TestSummary>)))]
async fn list_tests(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(search): Query<TestSearch>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TestSummary>>> {
    test_history::list(&app, app.project(&project)?, &search, &paging).await.map(Json)
}

/// Show one test's history by target and variant
#[utoipa::path(get, path = "/projects/{project}/tests/history", tag = "tests",
    params(("project" = String, Path), TestHistoryQuery, Paging), responses((status = OK, body = TestHistory)))]
async fn get_test_history(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<TestHistoryQuery>,
    Query(paging): Query<Paging>,
) -> Result<Json<TestHistory>> {
    test_history::history(&app, app.project(&project)?, &query, &paging).await.map(Json)
}

/// Compare one test's output across targets, variants or commits
#[utoipa::path(get, path = "/projects/{project}/tests/compare", tag = "tests",
    params(("project" = String, Path), ComparisonQuery), responses((status = OK, body = Comparison)))]
async fn compare_test(
    _: Reader,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(query): Query<ComparisonQuery>,
) -> Result<Json<Comparison>> {
    test_history::compare(&app, app.project(&project)?, &query).await.map(Json)
}
