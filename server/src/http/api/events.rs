//! Events, as a list and as a stream that can be resumed.

use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use portbot_model::api::{Event, MAX_PAGE_SIZE, Page, Paging};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::base::{Error, Result, cursor, page};
use crate::http::access::Reader;
use crate::http::extract::{Json, Query};
use crate::http::services::Services;

/// A stream ends after this long, and the client's next request shows its token again.
const STREAM_LIFE: Duration = Duration::from_secs(600);

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(list_events)).routes(routes!(stream_events))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct EventFilter {
    project: Option<String>,
    /// One of the branches of `project`. Without it, the default one.
    branch: Option<String>,
    /// The id of the last event seen.
    after: Option<i64>,
}

impl EventFilter {
    /// The store's key for the branch that is meant. The events of a project that was removed can still be read.
    fn key(&self, services: &Services) -> Result<Option<String>> {
        match (&self.project, &self.branch) {
            (project, None) => Ok(project.clone()),
            (Some(project), Some(branch)) => Ok(Some(services.branch(project, Some(branch))?.name().to_owned())),
            (None, Some(_)) => Err(Error::invalid("`branch` needs `project`")),
        }
    }
}

async fn events_after(services: &Services, after: i64, key: Option<&str>, limit: usize) -> Result<Vec<Event>> {
    let present = |event: Event| match services.projects.by_name.get(&event.project) {
        Some(project) => project.present(event),
        None => event,
    };
    Ok(services.store.read().await?.events_after(after, key, limit).await?.into_iter().map(present).collect())
}

/// List events, oldest first
#[utoipa::path(get, path = "/events", tag = "events", params(EventFilter, Paging), responses((status = OK, body = Page<Event>)))]
async fn list_events(
    _: Reader,
    State(services): State<Services>,
    Query(filter): Query<EventFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Event>>> {
    let after = cursor(&paging)?.or(filter.after).unwrap_or(0);
    let events = events_after(&services, after, filter.key(&services)?.as_deref(), paging.size() + 1).await?;
    Ok(Json(page(events, &paging, |event| event.id)))
}

/// Follow events as they happen
///
/// These are server-sent events whose data is an `Event`. The stream starts after `Last-Event-ID` or `after`, and
/// otherwise now. It ends every ten minutes; connect again to go on.
#[utoipa::path(get, path = "/events/stream", tag = "events", params(EventFilter),
    responses((status = OK, content_type = "text/event-stream", body = String)))]
async fn stream_events(
    _: Reader,
    State(services): State<Services>,
    Query(filter): Query<EventFilter>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let key = filter.key(&services)?;
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let changes = services.store.signals().any_event.subscribe();
    let after = match resumed.or(filter.after) {
        Some(after) => after,
        None => services.store.read().await?.last_event().await?,
    };
    let ended = tokio::time::timeout(STREAM_LIFE, services.projects.replaced.clone().cancelled_owned());
    let batches =
        stream::unfold((services, key, changes, after), |(services, project, mut changes, after)| async move {
            loop {
                let events = events_after(&services, after, project.as_deref(), MAX_PAGE_SIZE as usize).await.ok()?;
                if let Some(last) = events.last().map(|event| event.id) {
                    return Some((stream::iter(events), (services, project, changes, last)));
                }
                changes.changed().await.ok()?;
            }
        });
    // An id with no data is not shown to the client, but it resumes from there even if no event ever came.
    let start = stream::iter([Ok(sse::Event::default().id(after.to_string()))]);
    let events = batches.flatten().map(|event| sse::Event::default().id(event.id.to_string()).json_data(&event));
    Ok(Sse::new(start.chain(events).take_until(ended)).keep_alive(KeepAlive::default()))
}
