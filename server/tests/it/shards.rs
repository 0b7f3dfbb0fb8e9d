//! Parts of an uploaded run that are run again.

use portbot_model::Status;
use portbot_model::api::*;

use crate::harness::*;
use crate::own_ci::{OWN_CI, tap, upload_of};

on_both_engines!(a_part_that_is_run_again_inherits_the_others, every_answer_has_all_the_parts_so_far);

/// Uploads one part. Returns the run's status, and the output of each test that failed.
async fn send(harness: &Harness, attempt: &str, part: &str, point: &str) -> (Status, String) {
    let mut upload = upload_of("r1", "x87", &[("unit", &tap(&[point]))]);
    upload.place.attempt = Some(attempt.into());
    upload.place.part = Some(part.into());
    upload.build_error = point.strip_prefix("build: ").map(str::to_owned);
    let job = harness.client.upload(PROJECT, &upload).await.unwrap();
    let mut failures = String::new();
    let tests = harness.client.job_tests(job.id, &TestFilter::default(), None).await.unwrap();
    for log in tests.iter().filter(|test| test.outcome.is_failure()).filter_map(|test| test.log) {
        let range = LogRange { start: Some(log.start), end: Some(log.end), lease: None };
        failures += String::from_utf8_lossy(&harness.client.job_log(job.id, &range).await.unwrap()).trim();
    }
    (job.run.unwrap().status, failures)
}

async fn a_part_that_is_run_again_inherits_the_others(engine: Engine) {
    let harness = Setup::new(engine).await.start(OWN_CI).await;
    // Two parts have the same report, and the run keeps one result of the two.
    for (part, point) in [("1/3", "ok - a"), ("2/3", "not ok - b"), ("3/3", "not ok - b")] {
        send(&harness, "1", part, point).await;
    }
    let failing = (Status::Fail, "not ok - b".to_owned());
    let passing = (Status::Pass, String::new());
    assert_eq!(send(&harness, "2", "2/3", "ok - b").await, failing);
    assert_eq!(send(&harness, "2", "1/3", "ok - a").await, failing);
    assert_eq!(send(&harness, "2", "3/3", "ok - b").await, passing);
    assert_eq!(send(&harness, "3", "1/3", "not ok - a").await.1, "not ok - a");
    assert_eq!(send(&harness, "3", "2/3", "ok - b").await.1, "not ok - a");
    assert_eq!(send(&harness, "4", "1/3", "ok - a").await, passing);
}

/// Each test of a job with its outcome and its output, sorted.
async fn outputs(harness: &Harness, job: &Job) -> Vec<String> {
    let log = harness.client.job_log(job.id, &LogRange { start: Some(0), end: None, lease: None }).await.unwrap();
    let output = |test: &TestResult| {
        let LogSpan { start, end } = test.log.unwrap();
        let text = String::from_utf8_lossy(&log[start as usize..end as usize]);
        format!("{} {} ({}): {}", test.name, test.outcome, test.detail, text.lines().next_back().unwrap())
    };
    let tests = harness.client.job_tests(job.id, &TestFilter::default(), None).await.unwrap();
    let mut outputs = Vec::from_iter(tests.iter().map(output));
    outputs.sort();
    outputs
}

async fn every_answer_has_all_the_parts_so_far(engine: Engine) {
    let harness = Setup::new(engine).await.start(OWN_CI).await;
    // This numbers the tests, so that those of each part lie among the others.
    harness.upload("r1", "ia32", &[("unit", &tap(&["ok - a", "ok - b", "ok - c", "ok - d", "ok - e"]))]).await;
    let a = "a pass (): ok - a";
    let b = "b skip (slow): ok - b # SKIP slow";
    let c = "c fail (wrong): not ok - c # wrong";
    let d = "d pass (): ok - d";
    let failing_d = "d fail (): not ok - d";
    let [e, f] = ["e pass (): ok - e", "f pass (): ok - f"];
    let parts: [(&[&str], &[&str], Status); 5] = [
        (&["ok - d", "ok - a"], &[a, d], Status::Incomplete),
        (&["ok - b # SKIP slow", "ok - f"], &[a, b, d, f], Status::Incomplete),
        (&["not ok - c # wrong"], &[a, b, c, d, f], Status::Fail),
        (&["ok - c", "not ok - d"], &[a, b, c, failing_d, f], Status::Fail),
        (&["ok - e"], &[a, b, c, failing_d, e, f], Status::Fail),
    ];
    for (part, (points, expected, status)) in (1..).zip(parts) {
        let mut upload = upload_of("r1", "x87", &[("unit", &tap(points))]);
        upload.place.part = Some(format!("{part}/5"));
        let job = harness.client.upload(PROJECT, &upload).await.unwrap();
        assert_eq!(outputs(&harness, &job).await, expected);
        let run = job.run.unwrap();
        let counted = run.counts.0.values().sum::<u32>() as usize;
        assert_eq!((run.status, counted, run.reason.is_empty()), (status, expected.len(), part == 5));
    }
}

#[tokio::test]
async fn a_part_that_was_missing_unbuilt_or_split_differently_is_not_inherited() {
    let harness = Harness::start(OWN_CI).await;
    send(&harness, "1", "1/2", "ok - a").await;
    assert_eq!(send(&harness, "2", "1/2", "ok - a").await.0, Status::Incomplete);
    assert_eq!(send(&harness, "2", "2/2", "build: no disk").await.0, Status::BuildError);
    assert_eq!(send(&harness, "3", "1/2", "ok - a").await.0, Status::Incomplete);
    assert_eq!(send(&harness, "4", "2/2", "ok - b").await.0, Status::Pass);
    assert_eq!(send(&harness, "5", "3/3", "ok - c").await.0, Status::Incomplete);
}
