//! Finds which backend each backend follows: the leader, or its twin.

use std::collections::HashSet;

use portbot_git::Repo;
use portbot_model::Sha;
use portbot_model::text::count;

use super::thresholds::TWIN_LINES;
use crate::hash::digest;
use crate::ports::{PortId, PortLayout, PortSet};

/// Shorter lines, such as `}` and `break;`, are in every backend.
const MIN_LINE_BYTES: usize = 12;

pub(super) struct Following {
    pub follows: Option<PortId>,
    pub evidence: String,
}

/// What each port follows, in the layout's order. `commits` has the source files that each commit changed, oldest first.
pub(super) fn find(
    repo: &Repo,
    layout: &PortLayout,
    tip: Sha,
    paths: &[String],
    commits: &[Vec<String>],
) -> Vec<Following> {
    let ports = 0..layout.ports.len();
    let mut with_shared = vec![0; ports.len()];
    let mut all = vec![0; ports.len()];
    let mut first = vec![usize::MAX; ports.len()];
    for (number, changed) in commits.iter().enumerate() {
        let owners: Vec<PortSet> = changed.iter().map(|path| layout.owner_ids(path)).collect();
        let changes_shared = owners.iter().any(|owners| owners.is_empty());
        for port in owners.iter().fold(PortSet::default(), |all, &owners| all | owners).iter() {
            with_shared[port] += usize::from(changes_shared);
            all[port] += 1;
            first[port] = first[port].min(number);
        }
    }
    let rank = |port: PortId| (with_shared[port], std::cmp::Reverse(first[port]), all[port], port);
    let Some(leader) = ports.clone().max_by_key(|&port| rank(port)) else { return Vec::new() };
    let lines = lines(repo, layout, tip, paths);
    let following = |port: PortId| {
        let own = count(with_shared[port], "recent commit");
        if port == leader {
            return Following {
                follows: None,
                evidence: format!("It leads: {own} changed it together with shared code."),
            };
        }
        let shared =
            |other: PortId| lines[port].intersection(&lines[other]).count() as f64 / lines[port].len().max(1) as f64;
        let ahead = ports.clone().filter(|&other| rank(other) > rank(port)).map(|other| (shared(other), other));
        let closest =
            ahead.max_by(|one, other| one.0.total_cmp(&other.0).then((one.1 == leader).cmp(&(other.1 == leader))));
        match closest.filter(|&(share, _)| share >= TWIN_LINES) {
            Some((share, twin)) => Following {
                follows: Some(twin),
                evidence: format!("{:.0}% of its lines are also {}'s.", share * 100.0, layout.ports[twin].name),
            },
            None => Following {
                follows: Some(leader),
                evidence: format!(
                    "{own} changed it together with shared code, against {} for {}.",
                    with_shared[leader], layout.ports[leader].name
                ),
            },
        }
    };
    ports.clone().map(following).collect()
}

/// Digests of each port's lines, with its name masked.
fn lines(repo: &Repo, layout: &PortLayout, tip: Sha, paths: &[String]) -> Vec<HashSet<u64>> {
    let mut lines = vec![HashSet::new(); layout.ports.len()];
    for path in paths {
        for port in layout.owner_ids(path).iter() {
            let bytes = repo.blob(tip, path).ok().flatten().unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let long = text.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES);
            lines[port].extend(long.map(|line| digest(layout.ports[port].mask_name(line))));
        }
    }
    lines
}
