//! Works out which job, test and variant a person means.

use anyhow::{Context, Result, bail};
use portbot_client::Client;
use portbot_model::Purpose;
use portbot_model::api::{JobFilter, JobState, Regression, RegressionFilter, TestFilter, TestResult};
use portbot_model::config::Plan;
use portbot_model::text::suggest;

use crate::cli::session::SessionArgs;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("failure").args(["task", "job", "test"]).required(true).multiple(true)))]
pub struct Choice {
    /// A regression: its task's number, or its id
    #[arg(conflicts_with = "job")]
    task: Option<String>,
    /// A job's number
    #[arg(long, value_name = "N")]
    job: Option<i64>,
    /// The test to run; alone, where it fails now [default: the first that failed]
    #[arg(long)]
    test: Option<String>,
    /// The target, where there are several
    #[arg(long, conflicts_with = "job")]
    target: Option<String>,
    /// The variant to run it under [default: one under which it failed]
    #[arg(long)]
    variant: Option<String>,
}

pub struct Chosen {
    pub job: i64,
    /// The job's, if a worker ran it.
    pub fingerprint: Option<String>,
    /// Its result in that job. There is none if the job did not build, or had no failure.
    pub test: Option<TestResult>,
    variant: Option<String>,
}

/// A test's suite may be left out.
fn is_named(id: &str, name: &str) -> bool {
    id == name || id.split_once('/').is_some_and(|(_, rest)| rest == name)
}

impl Choice {
    pub async fn resolve(self, client: &Client, session: &SessionArgs) -> Result<Chosen> {
        let (job, name) = match self.job {
            Some(job) => (job, self.test.clone()),
            None => self.failure(client, session).await?,
        };
        let run = client.job(job).await?.job.run;
        let filter = TestFilter { outcome: None, q: name.clone() };
        let mut results = client.job_tests(job, &filter, name.is_none().then_some(1)).await?.into_iter();
        let test = match name {
            Some(name) => Some(results.find(|test| is_named(&test.id(), &name)).with_context(|| {
                format!("job {job} did not run `{name}`; `portbot job show {job} --all` lists its tests")
            })?),
            None => results.find(|test| test.outcome.is_failure()),
        };
        let fingerprint = run.filter(|run| !run.steps.is_empty()).map(|run| run.fingerprint);
        Ok(Chosen { job, fingerprint, test, variant: self.variant })
    }

    /// A job that shows the failure, and the test if there is one.
    async fn failure(&self, client: &Client, session: &SessionArgs) -> Result<(i64, Option<String>)> {
        let mut client = client.on_branch(session.branch.as_deref());
        let mut filter = RegressionFilter { target: self.target.clone(), ..RegressionFilter::default() };
        let (project, regressions) = match self.task.as_ref().map(|text| (text, text.trim_start_matches('#').parse())) {
            Some((_, Ok(task))) => {
                let task = client.task(task).await?.task;
                client = client.on_branch(Some(&task.branch));
                filter.task = Some(task.id);
                (task.project.clone(), client.regressions(&task.project, &filter, None).await?)
            }
            Some((id, Err(_))) => {
                let project = session.open().await?.project;
                (project.clone(), vec![client.regression(&project, id).await?])
            }
            None => {
                let project = session.open().await?.project;
                filter.q.clone_from(&self.test);
                (project.clone(), client.regressions(&project, &filter, None).await?)
            }
        };
        if let Some(found) = regressions.iter().find_map(|regression| self.failure_in(regression)) {
            return Ok(found);
        }
        let job = match (&self.task, regressions.first(), &self.target) {
            (Some(_), Some(regression), _) => regression.causes[0].job,
            (Some(task), None, _) => bail!("task {task} has no regression to run; `portbot regressions` lists them"),
            (None, _, None) => bail!("that test is in no open regression; say where to run it, with --target or --job"),
            (None, _, Some(target)) => {
                let (state, purpose) = (Some(JobState::Done), Some(Purpose::History));
                let filter = JobFilter { target: Some(target.clone()), state, purpose, ..JobFilter::default() };
                let jobs = client.jobs(&project, &filter, Some(RECENT_JOBS)).await?;
                let newest = jobs.iter().max_by_key(|job| job.commit.landing);
                newest.with_context(|| format!("no job has run on {target} yet"))?.id
            }
        };
        Ok((job, self.test.clone()))
    }

    fn failure_in(&self, regression: &Regression) -> Option<(i64, Option<String>)> {
        let mut tests = regression.causes.iter().flat_map(|cause| &cause.tests);
        let found = tests.find(|it| self.test.as_ref().is_none_or(|name| is_named(&it.test, name)))?;
        Some((found.job, Some(found.test.clone())))
    }
}

/// Backfill runs after the tip, so the newest job is not always of the newest commit.
const RECENT_JOBS: u32 = 1000;

impl Chosen {
    /// The configured variant to run. A report may have added its own to a result's, after a `+`.
    pub fn variant(&self, plan: &Plan) -> Result<Option<String>> {
        let suites = plan.suites.iter().filter(|suite| self.test.as_ref().is_none_or(|test| test.suite == suite.name));
        let names = suites.flat_map(|suite| &suite.variants).map(|variant| variant.name.as_str());
        let names = Vec::from_iter(names.filter(|name| !name.is_empty()));
        if let Some(name) = self.variant.as_deref().filter(|name| !names.contains(name)) {
            bail!("the job has no variant `{name}` for that test; {}", suggest(name, names));
        }
        let failed = self.test.as_ref().and_then(|test| test.variant.split('+').next());
        Ok(self.variant.as_deref().or(failed.filter(|name| names.contains(name))).map(str::to_owned))
    }
}
