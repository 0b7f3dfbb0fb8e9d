//! Which tests belong to one shard of a job. Each worker works that out alone, so a digest shows that they agree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fs::File;

use bytes::Bytes;
use parking_lot::Mutex;
use portbot_model::api::{Lease, ShardState, SharedBuild, step_in_shard, test_id};
use portbot_model::config::{Suite, Variant};
use portbot_model::text::one_line;
use sha2::{Digest, Sha256};

/// The server's side of the shards of one lease. Each call blocks, and an error says why it failed.
pub trait ShardServer: Sync {
    /// Sends the build, and has the other shards queued.
    fn offer(&self, archive: &File, size: u64, build: &SharedBuild) -> Result<(), String>;
    /// Writes the build that a shard is to test.
    fn download(&self, archive: &File) -> Result<(), String>;
    fn collect(&self, number: u32) -> Result<ShardState, String>;
    /// A part of a shard's log. It is empty at the end.
    fn log(&self, number: u32, start: u64) -> Result<Bytes, String>;
}

pub struct Shard<'a> {
    pub number: u32,
    /// `None` if the job is not split.
    durations: Option<&'a BTreeMap<String, u32>>,
    /// For each list that has been split: into how many shards, and a digest of all of them.
    lists: Mutex<Vec<(u32, String)>>,
}

impl<'a> Shard<'a> {
    /// All of a job's tests.
    pub fn whole() -> Self {
        Self { number: 1, durations: None, lists: Mutex::default() }
    }

    pub fn new(number: u32, durations: &'a BTreeMap<String, u32>) -> Self {
        Self { number, durations: Some(durations), lists: Mutex::default() }
    }

    /// A suite that is not split belongs to the first shard.
    pub fn includes(&self, suite: &Suite) -> bool {
        self.number <= suite.shards.unwrap_or(1)
    }

    pub fn step_name(&self, name: &str) -> String {
        step_in_shard(name, self.number)
    }

    /// The variant, with the variables that tell a suite's own runner its part.
    pub fn variant(&self, suite: &Suite, variant: &Variant) -> Variant {
        let mut variant = variant.clone();
        if let Some(count) = suite.shards.filter(|_| self.durations.is_some() && suite.list.is_none()) {
            variant
                .env
                .extend([("SHARD", self.number), ("SHARDS", count)].map(|(name, n)| (name.into(), n.to_string())));
        }
        variant
    }

    /// Leaves this shard's tests of a list.
    pub fn select(&self, suite: &Suite, variant: &str, names: &mut Vec<String>) {
        let Some((count, durations)) = suite.shards.zip(self.durations) else { return };
        let parts = split(names, count, |name| durations.get(&test_id(&suite.name, &one_line(name))).copied());
        self.lists.lock().push((count, digest(&(&suite.name, variant, &parts))));
        let own: HashSet<String> = parts[self.number as usize - 1].iter().map(|name| name.to_string()).collect();
        names.retain(|name| own.contains(name));
    }

    /// Shard `number` ran the tests that this one left to it only if it gives the same digest.
    pub fn digest(&self, number: u32, lease: &Lease, fingerprint: &str) -> String {
        let lists = self.lists.lock();
        let lists = Vec::from_iter(lists.iter().filter(|(count, _)| number <= *count));
        digest(&(number, lease.plan.digest(), fingerprint, lists))
    }
}

fn digest(value: &impl serde::Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).expect("plain data"))[..16])
}

/// Gives the longest test to the part that has the least so far, and so on. A new test counts as an average one.
fn split(names: &[String], count: u32, duration: impl Fn(&str) -> Option<u32>) -> Vec<Vec<&str>> {
    let durations = Vec::from_iter(names.iter().map(|name| duration(name).map(u64::from)));
    let known = durations.iter().flatten();
    let mean = known.clone().sum::<u64>().checked_div(known.count() as u64).unwrap_or(0);
    let weights = durations.iter().map(|duration| Reverse(duration.unwrap_or(mean).max(1)));
    let mut tests = Vec::from_iter(weights.zip(names));
    tests.sort();
    let mut parts = vec![(0, Vec::new()); count as usize];
    for (Reverse(weight), name) in tests {
        let (total, part) = parts.iter_mut().min_by_key(|(total, _)| *total).expect("there is a shard");
        *total += weight;
        part.push(name.as_str());
    }
    parts.into_iter().map(|(_, part)| part).collect()
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn parts_take_equally_long_whatever_the_order_of_the_list() {
        let mut names = ["a", "b", "c", "d", "long"].map(str::to_owned);
        let recorded = |name: &str| Some(if name == "long" { 40 } else { 10 });
        assert_eq!(split(&names, 2, recorded), [vec!["long"], vec!["a", "b", "c", "d"]]);
        names.reverse();
        assert_eq!(split(&names, 2, |_| None), [vec!["a", "c", "long"], vec!["b", "d"]]);
        assert_eq!(split(&names[..1], 2, recorded), [vec!["long"], vec![]]);
    }
}
