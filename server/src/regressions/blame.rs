//! Lets a person name the culprit of any regression, whether or not it has a task.

use portbot_model::api::{Action, GiveVerdict, NameCulprit, Task};

use super::Regressions;
use crate::auth::Caller;
use crate::base::{Error, Result};
use crate::tasks::{Derived, Fact, checked_text};

impl Regressions {
    /// The verdict is kept on the regression's task, so this opens one if there is none.
    pub async fn blame(&self, caller: &Caller, id: &str, request: &NameCulprit, key: Option<&str>) -> Result<Task> {
        let culprit = self.repository.require_history()?.lookup(&request.commit)?.sha;
        let text = checked_text(Action::Blame, &request.reason)?;
        let report = self.report.current().await;
        let tracked = self.find(&report, id).await?;
        let regression = &tracked.regression;
        let task = match (regression.task, &tracked.task_key) {
            (Some(task), _) => task,
            (None, Some(task_key)) => {
                let fact = Fact {
                    derived: Derived::of(regression.state),
                    title: regression.title.clone(),
                    reason: format!("{} named the culprit.", caller.name),
                    targets: vec![regression.target.clone()],
                    commit: Some(culprit),
                    closed_by: regression.ended_by.iter().map(|commit| commit.hash).collect(),
                };
                self.tasks.open(task_key, fact).await?
            }
            (None, None) => return Err(Error::internal("a regression has no key for a task")),
        };
        let verdict = GiveVerdict { tasks: vec![task], action: Action::Blame, text, commit: Some(culprit.to_string()) };
        Ok(self.tasks.give_verdict(caller, &verdict, key).await?.remove(0))
    }
}
