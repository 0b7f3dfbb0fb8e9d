//! Follows the disabled-test lists through history: when each rule was added, and how many there were over time.
//!
//! A rule is identified by its test and its expectation on one platform, so it keeps its age when it is moved,
//! reformatted or split.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use portbot_git::{BlobId, CommitDetails, Repo, TreeId};
use portbot_model::config::ListConfig;
use portbot_model::text::truncate;
use portbot_model::{Millis, Sha};
use portbot_results::lists::{Expect, List, ListFinder, Platform, Rule};
use serde::Serialize;

use super::error::ListsError;
use super::read::{changed_lists, read_lists};

const MAX_MESSAGE_CHARS: usize = 1000;
/// How many parsed lists are cached. Merges bring in the same few versions repeatedly.
const VERSIONS_KEPT: usize = 256;

/// A rule in force, with the commit that added it. A rule with no comment has that commit's message as its reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DatedRule {
    #[serde(flatten)]
    pub rule: Rule,
    pub since: Sha,
    pub since_time: Millis,
}

/// The number of rules of each kind in force after a landing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct RuleCount {
    pub commit: Sha,
    pub time: Millis,
    pub skip: usize,
    pub fail: usize,
    pub flaky: usize,
}

type RuleKey = (String, Expect);

/// The rules that each list of one tree puts in force.
#[derive(Clone, Default)]
struct Snapshot {
    tree: Option<TreeId>,
    files: Arc<BTreeMap<String, Arc<BTreeSet<RuleKey>>>>,
}

impl Snapshot {
    fn contains(&self, key: &RuleKey) -> bool {
        self.files.values().any(|rules| rules.contains(key))
    }

    /// The rules that `other` lacks.
    fn rules_not_in(&self, other: &Self) -> BTreeSet<RuleKey> {
        let changed = self.files.iter().filter_map(|(path, rules)| match other.files.get(path) {
            Some(same) if Arc::ptr_eq(same, rules) => None,
            Some(old) => Some(rules.difference(old).collect::<Vec<_>>()),
            None => Some(rules.iter().collect()),
        });
        changed.flatten().filter(|key| !other.contains(key)).cloned().collect()
    }
}

/// The history of one platform's rules. [`Self::advance`] extends it to a newer tip.
pub struct ListHistory {
    configs: Vec<ListConfig>,
    finder: ListFinder,
    platform: Platform,
    tip: Option<Sha>,
    snapshot: Snapshot,
    since: HashMap<RuleKey, Sha>,
    removed_by: HashMap<RuleKey, Sha>,
    trend: Vec<RuleCount>,
    versions: HashMap<(String, BlobId), Arc<BTreeSet<RuleKey>>>,
}

impl ListHistory {
    pub fn new(configs: &[ListConfig], platform: Platform) -> Result<Self, ListsError> {
        Ok(Self {
            configs: configs.to_vec(),
            finder: ListFinder::new(configs)?,
            platform,
            tip: None,
            snapshot: Snapshot::default(),
            since: HashMap::new(),
            removed_by: HashMap::new(),
            trend: Vec::new(),
            versions: HashMap::new(),
        })
    }

    /// Reads the landings up to `tip`: only the new ones, unless history was rewritten.
    pub fn advance(&mut self, repo: &Repo, tip: Sha) -> Result<(), ListsError> {
        let mut landings = Vec::new();
        let mut next = Some(tip);
        while let Some(sha) = next.filter(|&sha| Some(sha) != self.tip) {
            let commit = CommitDetails { message: String::new(), ..repo.commit(sha)? };
            next = commit.parents.first().copied();
            landings.push(commit);
        }
        if next.is_none() {
            *self = Self::new(&self.configs, self.platform.clone())?;
        }
        let landed = landings.iter().rev().try_for_each(|landing| self.land(repo, landing));
        // Free the cache, since a server keeps one history for each target for as long as it runs.
        self.versions.clear();
        landed
    }

    fn land(&mut self, repo: &Repo, landing: &CommitDetails) -> Result<(), ListsError> {
        let before = self.snapshot.clone();
        let after = self.snapshot_at(repo, &before, landing)?;
        let (added, removed) = (after.rules_not_in(&before), before.rules_not_in(&after));
        let origins = self.find_origins(repo, landing, &after, added)?;
        if !origins.is_empty() || !removed.is_empty() {
            for key in removed {
                self.since.remove(&key);
                self.removed_by.insert(key, landing.sha);
            }
            for (key, origin) in origins {
                self.removed_by.remove(&key);
                self.since.insert(key, origin);
            }
            let [skip, fail, flaky] = [Expect::Skip, Expect::Fail, Expect::Flaky]
                .map(|wanted| self.since.keys().filter(|(_, expect)| *expect == wanted).count());
            if self.trend.last().map_or((0, 0, 0), |last| (last.skip, last.fail, last.flaky)) != (skip, fail, flaky) {
                self.trend.push(RuleCount { commit: landing.sha, time: landing.commit_time, skip, fail, flaky });
            }
        }
        self.tip = Some(landing.sha);
        self.snapshot = after;
        Ok(())
    }

    /// Finds the commit that wrote each rule that a landing added. For a merge, it searches the merged branches.
    fn find_origins(
        &mut self,
        repo: &Repo,
        landing: &CommitDetails,
        snapshot: &Snapshot,
        keys: BTreeSet<RuleKey>,
    ) -> Result<Vec<(RuleKey, Sha)>, ListsError> {
        let mut origins = Vec::new();
        // Skip the first parent, which is known to lack these rules.
        let merged = landing.parents.get(1..).unwrap_or_default().to_vec();
        let mut pending = vec![(landing.sha, merged, snapshot.clone(), keys)];
        while let Some((commit, parents, snapshot, mut keys)) = pending.pop() {
            for parent in parents {
                if keys.is_empty() {
                    break;
                }
                let parent = repo.commit(parent)?;
                let earlier = self.snapshot_at(repo, &snapshot, &parent)?;
                let mut inherited = std::mem::take(&mut keys);
                keys.extend(snapshot.rules_not_in(&earlier).into_iter().filter(|key| inherited.remove(key)));
                pending.push((parent.sha, parent.parents, earlier, inherited));
            }
            origins.extend(keys.into_iter().map(|key| (key, commit)));
        }
        Ok(origins)
    }

    /// The rules at a commit, found by reading only the lists that differ from a known snapshot.
    fn snapshot_at(&mut self, repo: &Repo, known: &Snapshot, commit: &CommitDetails) -> Result<Snapshot, ListsError> {
        let mut files = known.files.clone();
        for (path, config, blob) in changed_lists(repo, &self.finder, known.tree, commit)? {
            let Some(blob) = blob else {
                Arc::make_mut(&mut files).remove(&path);
                continue;
            };
            let version = (path, blob);
            let rules = self.versions.get(&version).cloned().or_else(|| {
                let list = List::parse(&version.0, config, &repo.read_blob(blob)?).ok()?;
                Some(Arc::new(list.in_force(&self.platform).into_iter().collect()))
            });
            // A list that does not parse keeps its previous rules, so that a brief syntax error does not reset their
            // age.
            if let Some(rules) = rules {
                if self.versions.len() >= VERSIONS_KEPT {
                    self.versions.clear();
                }
                Arc::make_mut(&mut files).insert(version.0.clone(), rules.clone());
                self.versions.insert(version, rules);
            }
        }
        Ok(Snapshot { tree: Some(commit.tree), files })
    }

    /// The commit since which a rule has been in force without a break.
    pub fn since(&self, test: &str, expect: Expect) -> Option<Sha> {
        self.since.get(&(test.to_owned(), expect)).copied()
    }

    /// The landing that removed a rule, if the rule is no longer in force.
    pub fn removed_by(&self, test: &str, expect: Expect) -> Option<Sha> {
        self.removed_by.get(&(test.to_owned(), expect)).copied()
    }

    /// The rule counts after each landing that changed them, oldest first.
    pub fn trend(&self) -> &[RuleCount] {
        &self.trend
    }

    /// The rules in force at the tip.
    pub fn rules(&self, repo: &Repo) -> Result<Vec<DatedRule>, ListsError> {
        let Some(tip) = self.tip else { return Ok(Vec::new()) };
        let lists = read_lists(repo, &self.configs, tip)?;
        let dated = lists.iter().flat_map(|list| list.rules(&self.platform)).map(|mut rule| {
            let commit = repo.commit(self.since(&rule.test, rule.expect).unwrap_or(tip))?;
            if rule.reason.is_empty() {
                rule.reason = truncate(commit.message.trim(), MAX_MESSAGE_CHARS).into_owned();
            }
            Ok(DatedRule { rule, since: commit.sha, since_time: commit.commit_time })
        });
        dated.collect()
    }
}
