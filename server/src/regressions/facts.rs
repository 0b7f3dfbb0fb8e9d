//! What a task says of the regressions that it stands for, on one target or several.

use std::collections::HashMap;

use portbot_model::api::Regression;
use portbot_store::TaskKey;

use super::culprit::Analysis;
use super::wording;
use crate::tasks::{Derived, Fact, Facts};

struct Member<'a> {
    regression: &'a Regression,
    derived: Derived,
}

pub fn facts(found: &[(Analysis<'_>, Regression)]) -> Facts {
    let mut facts = Facts::default();
    let mut by_task: HashMap<&TaskKey, Vec<Member<'_>>> = HashMap::new();
    for (case, regression) in found {
        let derived = if case.debt.is_some() { Derived::Moot } else { Derived::of(regression.state) };
        for key in &case.tasks {
            by_task.entry(key).or_default().push(Member { regression, derived });
        }
        if let Some(debt) = case.debt.as_ref().filter(|_| regression.state.is_open()) {
            let targets = facts.breaks.entry(debt.key.clone()).or_default();
            if !targets.contains(&regression.target) {
                targets.push(regression.target.clone());
            }
        }
    }
    for (key, mut members) in by_task {
        members.sort_by_key(|member| member.regression.target != key.scope);
        facts.by_task.insert(key.clone(), fact(&members));
    }
    for (case, _) in found {
        let Some(first) = case.tasks.first().and_then(|key| case.snapshot.table.find(key)) else { continue };
        for key in &case.tasks[1..] {
            facts.by_task.entry(key.clone()).and_modify(|fact| {
                (fact.derived, fact.reason) = (Derived::Moot, format!("It is the same as task {}.", first.row.id));
            });
        }
    }
    facts
}

fn targets<'a>(members: impl Iterator<Item = &'a Member<'a>>) -> Vec<String> {
    let mut targets = Vec::from_iter(members.map(|member| member.regression.target.clone()));
    targets.dedup();
    targets
}

/// The task is open while any target fails, and done only if every one was fixed.
fn fact(members: &[Member<'_>]) -> Fact {
    let having = |derived| members.iter().filter(move |member| member.derived == derived);
    let ended_at = |member: &&Member<'_>| member.regression.ended_by.as_ref().map(|commit| commit.landing);
    let deciding = (having(Derived::Open).min_by_key(|member| member.regression.culprit.is_none()))
        .or_else(|| having(Derived::Moot).next())
        .or_else(|| members.iter().max_by_key(ended_at))
        .expect("a task has a member");
    let all = targets(members.iter());
    let failing = targets(having(Derived::Open));
    let mut reason = deciding.regression.reason.clone();
    if !failing.is_empty() && failing.len() < all.len() {
        reason += &format!(" It still fails on {}.", failing.join(", "));
    }
    let mut ended_by = Vec::from_iter(members.iter().filter_map(|member| member.regression.ended_by.as_ref()));
    ended_by.sort_by_key(|commit| commit.landing);
    ended_by.dedup();
    Fact {
        derived: deciding.derived,
        title: wording::title(deciding.regression, &all),
        reason,
        commit: members.iter().find_map(|member| Some(member.regression.culprit.as_ref()?.hash)),
        closed_by: ended_by.into_iter().map(|commit| commit.hash).collect(),
        targets: all,
    }
}
