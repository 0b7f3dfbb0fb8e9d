//! Reads one target's rules at its tip, under each variant, with the commits that added and removed them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use parking_lot::Mutex;
use portbot_git::Repo;
use portbot_ledger::{DatedRule, ListHistory, ListsError, RuleCount, read_lists};
use portbot_model::Sha;
use portbot_model::api::ListWarning;
use portbot_model::config::Plan;
use portbot_results::lists::{BuildFlags, Expect, Expectations, List, ListEvaluator, Platform, Rule, Warning};

/// How many commits to go back for lists that parse, while those at the tip do not.
const BROKEN_LANDINGS: usize = 200;

/// What the lists say of one test or wildcard. Of several rules for it, the strongest wins.
pub struct TipRule {
    pub dated: DatedRule,
    /// Empty if it holds under all of the target's variants.
    pub variants: Vec<String>,
}

#[derive(Default)]
pub struct TargetLists {
    /// By test, as it is written. Rules that only call a test slow are left out.
    pub rules: BTreeMap<String, TipRule>,
    /// The commit that enabled each of the tests that were asked about.
    pub removed_by: HashMap<String, Sha>,
    /// Under its first variant.
    pub trend: Vec<RuleCount>,
    pub warnings: Vec<ListWarning>,
    pub lists: Vec<List>,
    /// By variant.
    pub platforms: Vec<(String, Platform, Expectations)>,
    /// Whether the tip has the source of each test that has been looked for.
    pub in_tree: Mutex<HashMap<String, bool>>,
    judge: Option<ListEvaluator>,
}

impl TargetLists {
    /// The rule that disables a test, under a variant that is configured or that a report names.
    pub fn rule_for(&self, test: &str, variant: &str) -> Option<Rule> {
        self.judge.as_ref()?.rule(test, variant)
    }
}

pub fn to_warning(Warning { file, line, message }: Warning) -> ListWarning {
    ListWarning { file, line: line as u32, message }
}

/// The variants that a target runs, with the unnamed one first if it is among them.
pub fn variants(plan: &Plan) -> Vec<&str> {
    let variants = plan.suites.iter().flat_map(|suite| &suite.variants);
    let names: BTreeSet<&str> = variants.map(|variant| variant.name.as_str()).collect();
    if names.is_empty() { vec![""] } else { names.into_iter().collect() }
}

/// Caches the history of one target's lists, so that only new commits are read when the tip moves.
#[derive(Default)]
pub struct ListReader {
    by_variant: HashMap<String, ListHistory>,
}

impl ListReader {
    /// `tasked` are the tests that have a task. Their rules may have been removed.
    pub fn read(&mut self, repo: &Repo, plan: &Plan, tip: Sha, tasked: &[String]) -> Result<TargetLists, ListsError> {
        let mut read = TargetLists::default();
        let Some((commit, lists)) = readable_lists(repo, plan, tip, &mut read.warnings)? else { return Ok(read) };
        let variants = variants(plan);
        for (index, &variant) in variants.iter().enumerate() {
            let platform = Platform::of_plan(plan, variant);
            let expectations = Expectations::new(&lists, &platform);
            let disabling: Vec<&Rule> = expectations.rules().iter().filter(|rule| rule.expect.disables()).collect();
            // Most variants have no rule of their own, and a long history takes seconds to read.
            if index == 0 || disabling.iter().any(|rule| is_stronger(rule, &read.rules)) {
                let history = self.history(repo, plan, variant, commit)?;
                for dated in history.rules(repo)?.into_iter().filter(|dated| dated.rule.expect.disables()) {
                    if is_stronger(&dated.rule, &read.rules) {
                        let variants = read.rules.remove(&dated.rule.test).map_or_else(Vec::new, |weak| weak.variants);
                        read.rules.insert(dated.rule.test.clone(), TipRule { dated, variants });
                    }
                }
                if index == 0 {
                    read.trend = history.trend().to_vec();
                }
            }
            for test in BTreeSet::from_iter(disabling.iter().map(|rule| &rule.test)) {
                read.rules.entry(test.clone()).and_modify(|rule| rule.variants.push(variant.to_owned()));
            }
            read.warnings.extend(lists.iter().flat_map(|list| list.warnings(&platform)).map(to_warning));
            read.platforms.push((variant.to_owned(), platform, expectations));
        }
        let general = read.rules.values_mut().filter(|rule| rule.variants.len() == variants.len());
        general.for_each(|rule| rule.variants.clear());
        for test in tasked.iter().filter(|test| !read.rules.contains_key(*test)) {
            if let Some(sha) = self.remover(repo, plan, commit, test)? {
                read.removed_by.insert(test.clone(), sha);
            }
        }
        Ok(TargetLists { judge: Some(ListEvaluator::new(lists.clone(), plan, BuildFlags::default())), lists, ..read })
    }

    fn history(&mut self, repo: &Repo, plan: &Plan, variant: &str, tip: Sha) -> Result<&ListHistory, ListsError> {
        let mut history = match self.by_variant.remove(variant) {
            Some(history) => history,
            None => ListHistory::new(&plan.lists, Platform::of_plan(plan, variant))?,
        };
        history.advance(repo, tip)?;
        Ok(self.by_variant.entry(variant.to_owned()).or_insert(history))
    }

    /// A test may have been skipped, then expected to fail, and then enabled. The last of these counts.
    fn remover(&mut self, repo: &Repo, plan: &Plan, tip: Sha, test: &str) -> Result<Option<Sha>, ListsError> {
        for variant in variants(plan) {
            let history = self.history(repo, plan, variant, tip)?;
            let removers = [Expect::Skip, Expect::Fail, Expect::Flaky].map(|expect| history.removed_by(test, expect));
            let order = |sha: &Sha| history.trend().iter().position(|count| count.commit == *sha);
            if let Some(sha) = removers.into_iter().flatten().max_by_key(order) {
                return Ok(Some(sha));
            }
        }
        Ok(None)
    }
}

fn is_stronger(rule: &Rule, known: &BTreeMap<String, TipRule>) -> bool {
    known.get(&rule.test).is_none_or(|known| known.dated.rule.expect < rule.expect)
}

/// The newest lists that all parse. A typo in one file must not look as if every test had been enabled.
fn readable_lists(
    repo: &Repo,
    plan: &Plan,
    tip: Sha,
    warnings: &mut Vec<ListWarning>,
) -> Result<Option<(Sha, Vec<List>)>, ListsError> {
    let mut next = Some(tip).filter(|_| !plan.lists.is_empty());
    for _ in 0..BROKEN_LANDINGS {
        let Some(commit) = next else { break };
        match read_lists(repo, &plan.lists, commit) {
            Ok(lists) => return Ok(Some((commit, lists))),
            Err(ListsError::Unreadable(error)) if commit == tip => {
                let message =
                    format!("{}; until that is mended, the last lists that could be read stand", error.message);
                warnings.push(ListWarning { file: error.file, line: error.line as u32, message });
            }
            Err(ListsError::Unreadable(_)) => {}
            Err(other) => return Err(other),
        }
        next = repo.commit(commit)?.parents.first().copied();
    }
    Ok(None)
}

/// A target's lists, with the reader that updates them.
#[derive(Default)]
pub struct CachedLists {
    pub reader: ListReader,
    /// The tip, and the tests with tasks, that `lists` was read for.
    pub inputs: Option<(Sha, Vec<String>)>,
    pub lists: TargetLists,
}
