//! One job: its steps and outcomes, each a way into its log.

use serde::Deserialize;

use crate::access::Reader;
use crate::web::links::with_query;
use crate::web::log::{Log, Place, Window};
use crate::web::prelude::*;
use crate::web::visit::html;

const TESTS_PER_PAGE: u32 = 100;

/// Which part of which attempt's log to show. `at`, `to`, `from` and `until` are byte offsets.
#[derive(Deserialize)]
pub struct LogQuery {
    lease: Option<i64>,
    /// The id of the test whose output to show.
    test: Option<String>,
    at: Option<u64>,
    to: Option<u64>,
    from: Option<u64>,
    until: Option<u64>,
    /// The number of the line at `from`.
    line: Option<u64>,
}

impl LogQuery {
    fn place(&self) -> Option<Place> {
        let span = |start: u64| LogSpan { start, end: self.to.unwrap_or(0).max(start.saturating_add(1)) };
        self.at.map(span).map(Place::Around).or(self.from.map(Place::From)).or(self.until.map(Place::Until))
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    visit: &'a Visit,
    links: Links,
    job: &'a Job,
    attempts: &'a [Attempt],
    /// The attempt whose log is shown.
    attempt: Option<&'a Attempt>,
    tests: Page<TestResult>,
    log: Window,
}

impl JobPage<'_> {
    /// The address of a stretch of the last attempt's log, with the list of tests left as it is.
    fn place(&self, span: &LogSpan) -> String {
        let kept = ["outcome", "q", "cursor"].map(|name| (name, self.visit.parameter(name)));
        let place = [("at", span.start.to_string()), ("to", span.end.to_string())];
        with_query(&format!("/jobs/{}", self.job.id), kept.into_iter().chain(place))
    }

    fn is_growing(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt.ended_at.is_none())
    }
}

/// Where a log opens unless the address says: at `test` or the first error, and at the end while it grows.
async fn opening(log: &Log<'_>, job: &Job, test: Option<&str>) -> Result<Place> {
    let Some(run) = job.run.as_ref().filter(|_| log.lease.is_none()) else { return Ok(Place::Until(u64::MAX)) };
    let span = views::jobs::place_of(log.app, job.id, test).await?;
    let has_passed = run.status == Status::Pass;
    // A failed incremental build is tried again clean, so it is the last failed step that counts.
    Ok(match (span, run.steps.iter().rfind(|step| !step.ok)) {
        (Some(span), _) => Place::Around(LogSpan { end: span.end.max(span.start.saturating_add(1)), ..span }),
        (None, _) if has_passed => Place::From(0),
        (None, Some(step)) => Place::Around(log.first_error(step.log).await?),
        (None, None) => Place::Until(u64::MAX),
    })
}

pub async fn page(
    visit: Visit,
    State(app): State<App>,
    Path(id): Path<i64>,
    Filter(query): Filter<LogQuery>,
    Filter(filter): Filter<TestFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let JobDetail { job, attempts, .. } = views::jobs::detail(&app, id).await?;
    let project = app.project(&job.project)?;
    let log = Log { app: &app, job: id, lease: query.lease };
    let window = async {
        let place = match query.place() {
            Some(place) => place,
            None => opening(&log, &job, query.test.as_deref()).await?,
        };
        log.window(place, None).await
    };
    // The results are worth showing though the log is deleted, or its store is away.
    let log = window.await.or_else(|error| match error.is_gone() || error.status.is_server_error() {
        true => Ok(Window::absent(&error.message)),
        false => Err(error),
    })?;
    let paging = Paging { limit: paging.limit.or(Some(TESTS_PER_PAGE)), ..paging };
    let content = JobPage {
        visit: &visit,
        links: Links::new(project),
        job: &job,
        attempts: &attempts,
        attempt: attempts.iter().rfind(|attempt| query.lease.is_none_or(|lease| lease == attempt.lease)),
        tests: views::jobs::tests(&app, id, &filter, &paging).await?,
        log,
    };
    visit.page(Some(project), Section::Jobs, &format!("{} on {}", job.commit.label(), job.target), &content)
}

/// The lines alone, for the script that follows a growing log.
pub async fn lines(
    _: Reader,
    State(app): State<App>,
    Path(job): Path<i64>,
    Filter(query): Filter<LogQuery>,
) -> Result<Response> {
    let log = Log { app: &app, job, lease: query.lease };
    html(&log.window(Place::From(query.from.unwrap_or(0)), query.line).await?)
}
