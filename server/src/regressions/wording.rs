//! A regression's title, and the sentences that say what is known of it.

use portbot_model::Outcome;
use portbot_model::api::{Regression, RegressionKind};
use portbot_model::text::{count, truncate};
use portbot_results::regress::{End, Ending, SearchState};

use super::culprit::Analysis;

const MAX_TITLE_CHARS: usize = 200;

pub fn title(regression: &Regression) -> String {
    let target = &regression.target;
    let cause = &regression.causes[0];
    let only = if regression.only_here == Some(true) { " only" } else { "" };
    let new = if regression.kind == RegressionKind::NewTest { "new " } else { "" };
    let (one, many) = match cause.outcome {
        Outcome::Crash if regression.causes.len() == 1 => ("crashes", "crash"),
        Outcome::Timeout if regression.causes.len() == 1 => ("times out", "time out"),
        _ => ("fails", "fail"),
    };
    let mut title = match (regression.kind, regression.test_count, cause.tests.first()) {
        (RegressionKind::Environment, ..) => format!("{target} fails since its environment changed"),
        (RegressionKind::Build, ..) => format!("{target} does not build"),
        (RegressionKind::Incomplete, ..) => format!("A report is incomplete on {target}{only}"),
        (_, 1, Some(test)) if new.is_empty() => format!("{} {one} on {target}{only}", test.test),
        (_, 1, Some(test)) => format!("New test {} {one} on {target}{only}", test.test),
        (_, tests, _) => format!("{tests} {new}tests {many} on {target}{only}"),
    };
    if !regression.passing_variants.is_empty() && !regression.variants.is_empty() {
        title += &format!(" ({} only)", regression.variants.join(", "));
    }
    if !cause.detail.is_empty() {
        title += &format!(": {}", cause.detail.strip_prefix("build: ").unwrap_or(&cause.detail));
    }
    truncate(&title, MAX_TITLE_CHARS).into_owned()
}

pub fn reason(case: &Analysis<'_>, regression: &Regression) -> String {
    let end = match case.group.end() {
        Some(end) => Some(ending(case, end)),
        None => {
            case.group.may_have_ended().then(|| "A later commit does not fail; that is being confirmed.".to_owned())
        }
    };
    [Some(beginning(case, regression)), debt(case), end].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn beginning(case: &Analysis<'_>, regression: &Regression) -> String {
    let first_bad = regression.first_bad.label();
    if let Some(change) = &regression.environment {
        let passed = &change.passed_with;
        let fails = &change.fails_with;
        return match passed == fails {
            true => format!(
                "No commit is to blame: one that passed now fails. The toolchain still reads {fails}, \
                 so something else on the workers has changed."
            ),
            false => format!("No commit is to blame: one that passed with {passed} fails with {fails}."),
        };
    }
    if let Some(culprit) = case.culprit {
        let merged = if culprit.is_landing { case.brought(culprit.landing).len().saturating_sub(1) } else { 0 };
        let named = match merged {
            0 => culprit.label(),
            _ => format!("the merge {}, which brought {}", culprit.label(), count(merged, "commit")),
        };
        return match case.blamed_by {
            Some(person) => format!("{person} blamed {named}."),
            None if regression.confirmed => format!("It began with {named}."),
            None => format!("It began with {named}, by results that no worker can confirm."),
        };
    }
    if !case.is_reportable() {
        return format!("It failed at {first_bad}, and is unconfirmed until it fails again on a clean build.");
    }
    if case.onset.state == SearchState::Unconfirmed {
        return format!(
            "It fails at {first_bad}, but where it began is unconfirmed: the clean builds that would tell have \
             given no result. `portbot job list` shows why."
        );
    }
    let is_settled = case.onset.state == SearchState::Finished;
    let Some(last_good) = regression.last_good.as_ref().map(|commit| commit.label()) else {
        let outlook =
            if is_settled { "no earlier commit has been seen to pass" } else { "looking for an earlier pass" };
        return format!("It fails at {first_bad}; {outlook}.");
    };
    match (regression.suspect_count, is_settled) {
        (1, _) => format!("It seems to begin with {first_bad}; that is being confirmed."),
        (suspects, true) => format!(
            "It began in one of the {suspects} commits after {last_good}, up to {first_bad}; no result tells them apart."
        ),
        (suspects, false) => format!("Bisecting the {suspects} commits after {last_good}, up to {first_bad}."),
    }
}

fn debt(case: &Analysis<'_>) -> Option<String> {
    let task = case.debt.as_ref()?;
    let origin = case.snapshot.history.info(task.commit?)?.label();
    let state = if task.state().is_open() { "is still owed" } else { "was owed then" };
    Some(format!("The {} port of {origin} {state} (task {}).", task.key.scope, task.id))
}

fn ending(case: &Analysis<'_>, end: End) -> String {
    let label = |landing| case.landing(landing).map(|commit| commit.label()).unwrap_or_default();
    let by = match (end.edge.exact(), end.edge.after) {
        (None, Some(after)) if after + 1 < end.edge.by => {
            format!("a commit after {}, up to {}", label(after), label(end.edge.by))
        }
        _ => label(end.edge.by),
    };
    match end.how {
        _ if end.by_environment => "It went away with a change of toolchain, configuration or worker.".to_owned(),
        Ending::Fixed => format!("Fixed by {by}."),
        Ending::Skipped => format!("Not fixed, but disabled by {by}."),
        Ending::Removed => format!("Not fixed, but removed by {by}."),
    }
}
