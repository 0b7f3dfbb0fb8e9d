//! Keeps one id for each regression, for life.
//!
//! An id names a job and a check that failed in it. It is stored when the regression is first seen, and belongs to
//! whichever regression holds that failure. Where two turn out to be one, the older id stands.

use std::collections::HashMap;

use portbot_results::regress::Episode;
use portbot_store::{Reader, RegressionId, Store};

use super::catalog::check_number;
use super::culprit::Analysis;
use crate::base::Result;

/// A job's id and a check's number.
type Id = (i64, i64);

/// The stored ids, oldest first. Newer ones, which another server may have given, are read when one is lacking.
#[derive(Default)]
pub struct Ids(Vec<RegressionId>);

impl Ids {
    /// The id of each of `cases`.
    pub async fn of(&mut self, store: &Store, project: &str, cases: &[Analysis<'_>]) -> Result<Vec<String>> {
        let mut ids = self.known(cases);
        if ids.contains(&None) {
            let mut db = store.write().await?;
            db.lock_regression_ids(project).await?;
            self.refresh(&mut db, project).await?;
            ids = self.known(cases);
            let lacking = ids.iter().zip(cases).filter(|(id, _)| id.is_none());
            let new = Vec::from_iter(lacking.map(|(_, case)| new_id(case)));
            db.add_regression_ids(project, new).await?;
            self.refresh(&mut db, project).await?;
            db.commit().await?;
        }
        let ids = ids.into_iter().zip(cases).map(|(id, case)| id.unwrap_or_else(|| new_id(case)));
        Ok(ids.map(|(job, check)| format!("{job}-{check}")).collect())
    }

    async fn refresh(&mut self, db: &mut Reader, project: &str) -> Result<()> {
        let last = self.0.last().map_or(0, |row| row.id);
        self.0.extend(db.regression_ids_since(project, last).await?);
        Ok(())
    }

    fn known(&self, cases: &[Analysis<'_>]) -> Vec<Option<Id>> {
        let mut by_check: HashMap<(&str, i64), Vec<(usize, &Episode)>> = HashMap::new();
        for (index, case) in cases.iter().enumerate() {
            for episode in &case.group.episodes {
                for check in &episode.checks {
                    by_check.entry((case.name(), check_number(*check))).or_default().push((index, episode));
                }
            }
        }
        let mut ids = vec![None; cases.len()];
        let mut orphans = Vec::new();
        for row in &self.0 {
            let Some(episodes) = by_check.get(&(row.target.as_str(), row.test)) else { continue };
            let case = &cases[episodes[0].0];
            if !case.brought(row.landing).iter().any(|commit| commit.sha == row.sha) {
                orphans.push((row, episodes));
                continue;
            }
            // Failures with different causes can alternate, so that their landings overlap.
            let run = case.track.timeline.at(row.landing).iter().find(|run| run.job == row.job);
            let has_cause = |it: &Episode| {
                run.and_then(|run| run.failures.get(&it.check)).is_some_and(|failure| failure.cause == it.failure.cause)
            };
            let holding = episodes.iter().filter(|(_, it)| (it.onset.by..=it.last_bad).contains(&row.landing));
            if let Some((index, _)) = holding.min_by_key(|(_, it)| (!has_cause(it), it.last_bad - it.onset.by)) {
                ids[*index].get_or_insert((row.job, row.test));
            }
        }
        // A force push took the commit away. If the test fails on the new branch too, the id carries on there.
        for (row, episodes) in orphans {
            if let Some((index, _)) = episodes.iter().find(|(index, _)| ids[*index].is_none()) {
                ids[*index] = Some((row.job, row.test));
            }
        }
        ids
    }
}

fn new_id(case: &Analysis<'_>) -> Id {
    (case.group.first().job, check_number(case.group.first().check))
}
