//! One job: its steps and outcomes, each a way into its log.

use serde::Deserialize;

use crate::base::ErrorKind;
use crate::http::access::Reader;
use crate::http::error::report;
use crate::http::web::links::with_query;
use crate::http::web::log::{Log, Position, Window};
use crate::http::web::prelude::*;
use crate::http::web::visit::html;
use crate::queue::{Queue, find_job};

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
    fn position(&self) -> Option<Position> {
        let span = |start: u64| LogSpan { start, end: self.to.unwrap_or(0).max(start.saturating_add(1)) };
        self.at.map(span).map(Position::Around).or(self.from.map(Position::From)).or(self.until.map(Position::Until))
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    visit: &'a Visit,
    links: Links,
    job: &'a Job,
    attempts: &'a [Attempt],
    progress: Option<Progress>,
    /// Whether the visitor may cancel the job, and retry it.
    has_control: bool,
    /// The attempt whose log is shown.
    attempt: Option<&'a Attempt>,
    crashes: &'a [Crash],
    /// The index of the one that is unfolded.
    open_crash: Option<usize>,
    artifacts: &'a [Artifact],
    can_reproduce: bool,
    tests: Page<TestResult>,
    log: Window,
}

impl JobPage<'_> {
    /// The address of a part of the last attempt's log, with the list of tests left as it is.
    fn place(&self, span: &LogSpan) -> String {
        let kept = ["outcome", "q", "cursor"].map(|name| (name, self.visit.parameter(name)));
        let place = [("at", span.start.to_string()), ("to", span.end.to_string())];
        with_query(&format!("/jobs/{}", self.job.id), kept.into_iter().chain(place))
    }

    fn attempt_ending(&self, ending: &Ending) -> &'static str {
        match ending {
            Ending::Finished => "finished",
            Ending::Infra => "infra failure",
            Ending::Expired => "missed its heartbeats",
            Ending::Released => "gave the job back",
            Ending::Preempted => "pre-empted",
            Ending::Cancelled => "cancelled",
        }
    }

    fn is_growing(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt.ended_at.is_none())
    }
}

/// Where a log opens unless the address says: at `test` or the first error, and at the end while it grows.
async fn opening(queue: &Queue, log: &Log<'_>, job: &Job, test: Option<&str>) -> Result<Position> {
    let Some(run) = job.run.as_ref().filter(|_| log.lease.is_none()) else { return Ok(Position::Until(u64::MAX)) };
    let span = queue.log_span_of(job.id, test).await?;
    let has_passed = run.status == Status::Pass;
    // A failed incremental build is tried again clean, so it is the last failed step that counts.
    Ok(match (span, run.steps.iter().rfind(|step| !step.ok)) {
        (Some(span), _) => Position::Around(LogSpan { end: span.end.max(span.start.saturating_add(1)), ..span }),
        (None, _) if has_passed => Position::From(0),
        (None, Some(step)) => Position::Around(log.first_error(step.log).await?),
        (None, None) => Position::Until(u64::MAX),
    })
}

pub async fn page(
    visit: Visit,
    State(services): State<Services>,
    Path(id): Path<i64>,
    Filter(query): Filter<LogQuery>,
    Filter(filter): Filter<TestFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = services.project_of_job(id).await?;
    let JobDetail { job, attempts, progress, crashes, artifacts } = project.queue.detail(id).await?;
    let log = Log { logs: &services.logs, job: id, lease: query.lease };
    let window = async {
        let place = match query.position() {
            Some(place) => place,
            None => opening(&project.queue, &log, &job, query.test.as_deref()).await?,
        };
        log.window(place, None).await
    };
    // The results are worth showing though the log is deleted, or its store is away.
    let mut log =
        window.await.or_else(|error| match error.kind == ErrorKind::LogDeleted || error.is_server_fault() {
            true => Ok(Window::absent(&report(&error))),
            false => Err(error),
        })?;
    let open_crash = crashes.iter().position(|crash| query.test.as_ref().is_none_or(|test| *test == crash.test));
    // The crash is above the log, and must not be scrolled away.
    log.opening.take_if(|_| open_crash.is_some() && query.position().is_none());
    let paging = Paging { limit: paging.limit.or(Some(TESTS_PER_PAGE)), ..paging };
    let content = JobPage {
        visit: &visit,
        links: Links::new(project),
        job: &job,
        attempts: &attempts,
        progress,
        has_control: project.queue.require_control(&visit.caller, &find_job(&services.store, id).await?).await.is_ok(),
        attempt: attempts.iter().rfind(|attempt| query.lease.is_none_or(|lease| lease == attempt.lease)),
        crashes: &crashes,
        open_crash,
        artifacts: &artifacts,
        can_reproduce: project.config.has_steps() && job.run.as_ref().is_some_and(|run| run.status != Status::Pass),
        tests: project.queue.tests(id, &filter, &paging).await?,
        log,
    };
    visit.page(
        Some(project),
        Section::Jobs,
        &format!("{} on {}", content.links.label(&job.commit), job.target),
        &content,
    )
}

/// The lines alone, for the script that follows a growing log.
pub async fn lines(
    _: Reader,
    State(services): State<Services>,
    Path(job): Path<i64>,
    Filter(query): Filter<LogQuery>,
) -> Result<Response> {
    let log = Log { logs: &services.logs, job, lease: query.lease };
    html(&log.window(Position::From(query.from.unwrap_or(0)), query.line).await?)
}
