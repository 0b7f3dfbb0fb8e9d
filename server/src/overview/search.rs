//! One search for everything: a position, a hash, a bug id, a task's number, a test, or words.

use std::collections::BTreeSet;

use portbot_model::api::Found;
use portbot_store::TestKey;

use super::Overview;
use crate::base::{Error, Result, SearchQuery};
use crate::history::to_info;
use crate::tasks::ResolvedTask;

const MAX_FOUND: usize = 30;
const MAX_QUERY_BYTES: usize = 1000;

impl Overview {
    pub async fn search(&self, query: &str) -> Result<Found> {
        let query = query.trim();
        if query.len() > MAX_QUERY_BYTES {
            return Err(Error::invalid(format!("`q` holds at most {MAX_QUERY_BYTES} bytes")));
        }
        if query.is_empty() {
            return Ok(Found::default());
        }
        let snapshot = self.tasks.snapshot().await?;
        let history = &snapshot.history;
        let words = SearchQuery::new(&Some(query));
        let number = query.strip_prefix('#').and_then(|number| number.parse().ok());
        let (named, exact) = match history.ledger.lookup(query) {
            _ if number.is_some() => (Vec::new(), false),
            Err(portbot_ledger::LookupError::Ambiguous { candidates, .. }) => (history.infos(&candidates), false),
            _ => self.repository.find_commit(query).await.map_or((Vec::new(), false), |commit| (vec![commit], true)),
        };
        let mut commits = named.clone();
        if !exact {
            let (all, titles) = (history.ledger.commits(), self.commit_titles.of(history));
            commits.extend(titles.find_all(&words).take(MAX_FOUND).map(|back| to_info(&all[all.len() - 1 - back])));
        }
        commits.truncate(MAX_FOUND);

        let index = snapshot.index();
        let is_named = |task: &ResolvedTask<'_>| named.iter().any(|commit| Some(commit.hash) == task.commit);
        let touched =
            named.iter().flat_map(|commit| index.touched_by(commit.hash)).filter_map(|id| snapshot.task(id).ok());
        let open = index.search(&words).take(MAX_FOUND).filter_map(|it| snapshot.listed(it));
        let mut tasks: Vec<_> = (number.and_then(|id| snapshot.task(id).ok()).into_iter())
            .chain(touched.filter(is_named))
            .chain(open)
            .collect();
        tasks.sort_by_key(|task| (Some(task.id) != number, !task.state().is_open(), std::cmp::Reverse(task.id)));
        tasks.dedup_by_key(|task| task.id);
        let tasks = tasks.iter().take(MAX_FOUND).map(|task| snapshot.describe(task)).collect();

        Ok(Found { exact, commits, tasks, tests: self.tests_matching(query, &words).await? })
    }

    /// The test with this id, and then the others by id.
    async fn tests_matching(&self, id: &str, words: &SearchQuery) -> Result<Vec<String>> {
        let mut found = BTreeSet::new();
        let keep = |_, key: TestKey<'_>| {
            let own = key.id();
            if words.matches(&own) && found.insert((own != id, own)) && found.len() > MAX_FOUND {
                found.pop_last();
            }
        };
        self.store.runs().for_each_test(self.project.name(), keep).await?;
        Ok(found.into_iter().map(|(_, id)| id).collect())
    }
}
