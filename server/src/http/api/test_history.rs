//! Tests across targets and commits. A test's id has slashes, so it goes in the query.

use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::base::Result;
use crate::http::access::Reader;
use crate::http::extract::{Json, PathProject, Query};
use crate::http::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(list_tests)).routes(routes!(get_test_history)).routes(routes!(compare_test))
}

/// List tests by id, with their latest outcomes
#[utoipa::path(get, path = "/projects/{project}/tests", tag = "tests",
    params(("project" = String, Path), TestSearch, Paging), responses((status = OK, body = Page<TestSummary>)))]
async fn list_tests(
    _: Reader,
    PathProject(project): PathProject,
    Query(search): Query<TestSearch>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TestSummary>>> {
    project.tests.list(&search, &paging).await.map(Json)
}

/// Show one test's history by target and variant
#[utoipa::path(get, path = "/projects/{project}/tests/history", tag = "tests",
    params(("project" = String, Path), TestHistoryQuery, Paging), responses((status = OK, body = TestHistory)))]
async fn get_test_history(
    _: Reader,
    PathProject(project): PathProject,
    Query(query): Query<TestHistoryQuery>,
    Query(paging): Query<Paging>,
) -> Result<Json<TestHistory>> {
    project.tests.history(&query, &paging).await.map(Json)
}

/// Compare one test's output across targets, variants or commits
#[utoipa::path(get, path = "/projects/{project}/tests/compare", tag = "tests",
    params(("project" = String, Path), ComparisonQuery), responses((status = OK, body = Comparison)))]
async fn compare_test(
    _: Reader,
    PathProject(project): PathProject,
    Query(query): Query<ComparisonQuery>,
) -> Result<Json<Comparison>> {
    project.tests.compare(&query).await.map(Json)
}
