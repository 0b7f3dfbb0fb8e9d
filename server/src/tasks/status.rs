//! A task's state, as a plain function of what was derived and what people said.

use portbot_model::Sha;
use portbot_model::api::{Action, EventKind, RegressionState, TaskState};
use portbot_store::NewVerdict;

/// What git and the test results say, before any verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Derived {
    /// The ledger has no such debt, or its origin has left the branch.
    Absent,
    Open,
    Done,
    Moot,
}

impl Derived {
    pub fn of(regression: RegressionState) -> Self {
        match regression {
            RegressionState::Fixed => Self::Done,
            _ if regression.is_open() => Self::Open,
            _ => Self::Moot,
        }
    }
}

/// What the history says about the commits that verdicts name.
pub trait Evidence {
    /// The identities of the commits that closed the task, where `Derived` says that it is closed.
    fn closers(&self) -> Vec<String>;
    /// The commit of a `link`, followed through a rebase, unless it was reverted or dropped.
    fn linked(&self, link: &NewVerdict) -> Option<Sha>;
    /// The commit that a review landed as, unless it was reverted.
    fn reviewed(&self, url: &str) -> Option<Sha>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskStatus<'a> {
    pub state: TaskState,
    pub assignee: Option<&'a str>,
    pub review_url: Option<&'a str>,
    /// The verdict that overrules the derived fact, if one does.
    pub because: Option<&'a NewVerdict>,
    /// The commit that `because` closed it with.
    pub closed_by: Option<Sha>,
}

/// `verdicts` are in the order that they were given.
pub fn status<'a>(derived: Derived, verdicts: &'a [NewVerdict], evidence: &impl Evidence) -> TaskStatus<'a> {
    let mut assignee = None;
    let mut opened = None;
    let mut waiver = None;
    let mut review = None;
    let mut links = Vec::new();
    for verdict in verdicts {
        match verdict.action {
            Action::File => opened = Some(verdict),
            Action::Reopen => (opened, waiver, review, links) = (Some(verdict), None, None, Vec::new()),
            Action::Claim => assignee = Some(verdict.actor.as_str()),
            Action::Release => assignee = None,
            Action::Waive => waiver = Some(verdict),
            Action::Link => links.push(verdict),
            Action::Review => review = Some(verdict),
            Action::Note | Action::Blame => {}
        }
    }
    let review_url = review.map(|review| review.text.as_str());
    let status = |state, because, closed_by| TaskStatus { state, assignee, review_url, because, closed_by };

    let linked = links.iter().rev().find_map(|link| Some((*link, evidence.linked(link)?)));
    if let Some((verdict, commit)) = linked.or_else(|| Some((review?, evidence.reviewed(review_url?)?))) {
        return status(TaskState::Done, Some(verdict), Some(commit));
    }
    if waiver.is_some() {
        return status(TaskState::Waived, waiver, None);
    }
    // Reopening a task rejects only the evidence known at that time. Newer evidence closes it again.
    let overruling =
        || opened.filter(|opened| evidence.closers().iter().all(|closer| opened.identities.contains(closer)));
    let because = match derived {
        Derived::Open => None,
        Derived::Done | Derived::Moot if overruling().is_some() => opened,
        Derived::Absent if opened.is_some() || assignee.is_some() || review.is_some() => opened,
        Derived::Done => return status(TaskState::Done, None, None),
        Derived::Moot | Derived::Absent => return status(TaskState::Moot, None, None),
    };
    let state = match (review, assignee) {
        (Some(_), _) => TaskState::InReview,
        (None, Some(_)) => TaskState::Claimed,
        (None, None) => TaskState::Open,
    };
    status(state, because, None)
}

pub(super) fn event_kind(before: Option<TaskState>, after: TaskState) -> EventKind {
    match (before.is_some_and(TaskState::is_open), after.is_open()) {
        (false, true) => EventKind::TaskOpened,
        (true, false) => EventKind::TaskClosed,
        _ => EventKind::TaskChanged,
    }
}

#[cfg(test)]
mod tests {
    use Action::*;

    use super::*;

    /// A history in which `closer` closed the task, and either all linked commits are on the branch or none is.
    struct Past {
        closer: &'static str,
        commits_stand: bool,
    }

    impl Evidence for Past {
        fn closers(&self) -> Vec<String> {
            vec![self.closer.to_owned()]
        }

        fn linked(&self, _: &NewVerdict) -> Option<Sha> {
            self.commits_stand.then_some(Sha([1; 20]))
        }

        fn reviewed(&self, _: &str) -> Option<Sha> {
            self.commits_stand.then_some(Sha([2; 20]))
        }
    }

    const SAME: Past = Past { closer: "first port", commits_stand: false };
    const LATER: Past = Past { closer: "second port", commits_stand: true };

    fn state(derived: Derived, actions: &[Action], past: Past) -> TaskState {
        let verdict = |&action| NewVerdict {
            task: 1,
            uid: String::new(),
            action,
            actor: "porter".into(),
            at: 0,
            text: String::new(),
            commit: None,
            identities: vec![SAME.closer.into()],
        };
        status(derived, &actions.iter().map(verdict).collect::<Vec<_>>(), &past).state
    }

    #[test]
    fn a_claim_lasts_until_it_is_released_or_the_port_lands() {
        assert_eq!(state(Derived::Open, &[Claim], SAME), TaskState::Claimed);
        assert_eq!(state(Derived::Open, &[Claim, Release], SAME), TaskState::Open);
        assert_eq!(state(Derived::Done, &[Claim], SAME), TaskState::Done);
        assert_eq!(state(Derived::Absent, &[Claim], SAME), TaskState::Claimed);
    }

    #[test]
    fn a_reverted_port_opens_the_task_again_unless_it_is_waived() {
        assert_eq!(state(Derived::Open, &[Link], LATER), TaskState::Done);
        assert_eq!(state(Derived::Open, &[Link], SAME), TaskState::Open);
        assert_eq!(state(Derived::Open, &[Link, Waive], SAME), TaskState::Waived);
    }

    #[test]
    fn reopening_rejects_old_evidence_but_not_new() {
        assert_eq!(state(Derived::Done, &[Waive, Reopen], SAME), TaskState::Open);
        assert_eq!(state(Derived::Done, &[Link, Reopen], LATER), TaskState::Done);
    }

    #[test]
    fn a_review_holds_until_its_commit_lands() {
        assert_eq!(state(Derived::Open, &[Claim, Review], SAME), TaskState::InReview);
        assert_eq!(state(Derived::Open, &[Review], LATER), TaskState::Done);
    }

    #[test]
    fn only_a_person_opens_what_nothing_foresaw() {
        assert_eq!(state(Derived::Absent, &[Note], SAME), TaskState::Moot);
        assert_eq!(state(Derived::Absent, &[File], SAME), TaskState::Open);
    }
}
