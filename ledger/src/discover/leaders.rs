//! Infers which backend each backend follows, from the order of their changes and the lines that they share.

use std::collections::{HashMap, HashSet};

use portbot_git::{Repo, Result};
use portbot_model::Sha;
use portbot_model::text::count;

use crate::hash::digest;
use crate::ports::{PortId, PortLayout, PortSet};
use crate::thresholds::{HALF, MIN_FOLLOWING_COMMITS, SHARED_LINES_WEIGHT};

pub(super) struct Leader {
    pub leader: Option<PortId>,
    pub files: usize,
    pub evidence: String,
}

#[derive(Clone, Default)]
struct Activity {
    /// For each file name, with the port's name masked: the indexes of the first and last commits that changed it.
    changed: HashMap<String, (usize, usize)>,
    commits: usize,
    /// For each other port: how many of this port's commits changed a file together with that port, or after it.
    following: HashMap<PortId, usize>,
}

/// Returns a `Leader` for each port, in the layout's order.
pub(super) fn find(repo: &Repo, layout: &PortLayout, tip: Sha, paths: &[String]) -> Result<Vec<Leader>> {
    let activity = activity(repo, layout, tip)?;
    let mut lines = vec![HashSet::new(); layout.ports.len()];
    let mut files = vec![0; layout.ports.len()];
    for path in paths {
        for port in layout.owner_ids(path).iter() {
            files[port] += 1;
            let bytes = repo.blob(tip, path).ok().flatten().unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            lines[port].extend(text.lines().map(|line| digest(layout.ports[port].mask_name(line.trim()))));
        }
    }
    let leader_of = |port: PortId| {
        let own = &activity[port];
        let was_first = |one: &Activity, other: &Activity| {
            let is_earlier = |(name_key, (first, _)): &(&String, &(usize, usize))| {
                other.changed.get(*name_key).is_some_and(|(later, _)| first < later)
            };
            (one.changed.iter().filter(is_earlier).count(), one.commits)
        };
        let followed = |other| own.following.get(&other).copied().unwrap_or(0);
        let shared_percent =
            |other: PortId| lines[port].intersection(&lines[other]).count() * 100 / lines[port].len().max(1);
        let may_lead = |&other: &PortId| {
            was_first(&activity[other], own) > was_first(own, &activity[other])
                && HALF.is_reached(activity[other].commits, own.commits)
                && MIN_FOLLOWING_COMMITS.is_reached(followed(other), own.commits.max(1))
        };
        let score = |&other: &PortId| {
            (
                SHARED_LINES_WEIGHT * shared_percent(other) + followed(other) * 100 / own.commits.max(1),
                activity[other].commits,
            )
        };
        let leader = (0..activity.len()).filter(may_lead).max_by_key(score);
        let evidence = match leader {
            Some(other) => format!(
                "{} of its {} changed a file along with {} or after it, and {}% of its lines are there too.",
                followed(other),
                count(own.commits, "commit"),
                layout.ports[other].name,
                shared_percent(other)
            ),
            None => format!("Its {} do not follow the changes of any older backend.", count(own.commits, "commit")),
        };
        Leader { leader, files: files[port], evidence }
    };
    Ok((0..layout.ports.len()).map(leader_of).collect())
}

fn activity(repo: &Repo, layout: &PortLayout, tip: Sha) -> Result<Vec<Activity>> {
    let mut activity = vec![Activity::default(); layout.ports.len()];

    let mut trees = HashMap::new();
    for (number, commit) in repo.ancestors(tip, |_| false)?.into_iter().enumerate() {
        trees.insert(commit.sha, commit.tree);
        let parents: Vec<_> = commit.parents.iter().filter_map(|parent| trees.get(parent).copied()).collect();
        let mut changed = Vec::new();
        for file in repo.diff_trees(&parents, commit.tree, &|folder| layout.reaches(folder)).files {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            changed.extend(layout.owner_ids(&file.path).iter().map(|port| (layout.ports[port].mask_name(name), port)));
        }
        let follows = |port: PortId, other: PortId| {
            let last = |of: PortId, name_key| activity[of].changed.get(name_key).map(|&(_, last)| last);
            let mut name_keys = changed.iter().filter(|(_, owner)| *owner == port).map(|(name_key, _)| name_key);
            name_keys.any(|name_key| {
                last(other, name_key) > last(port, name_key) || changed.contains(&(name_key.clone(), other))
            })
        };
        let touched: PortSet = changed.iter().map(|&(_, port)| port).collect();
        let pairs = touched.iter().flat_map(|port| (0..layout.ports.len()).map(move |other| (port, other)));
        for (port, other) in pairs.filter(|&(port, other)| port != other && follows(port, other)).collect::<Vec<_>>() {
            *activity[port].following.entry(other).or_default() += 1;
        }
        touched.iter().for_each(|port| activity[port].commits += 1);
        for (name_key, port) in changed {
            activity[port].changed.entry(name_key).or_insert((number, number)).1 = number;
        }
    }
    Ok(activity)
}
