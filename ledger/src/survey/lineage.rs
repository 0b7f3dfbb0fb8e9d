//! Works out which backend each one follows, from when its files change and how alike they are.

use std::collections::{HashMap, HashSet};

use portbot_model::Sha;
use portbot_model::text::count;

use crate::error::Result;
use crate::history::digest;
use crate::layout::{Layout, PortId, PortSet};
use crate::repo::Repo;
use crate::walk::ancestors;

pub(super) struct Lead {
    pub leader: Option<PortId>,
    pub files: usize,
    pub evidence: String,
}

#[derive(Clone, Default)]
struct Activity {
    /// By file name without the port's: the numbers of the first commit that changed it, and of the last.
    changed: HashMap<String, (usize, usize)>,
    commits: usize,
    /// By other port: the commits that changed a file with that port, or that it had changed in the meantime.
    keeping_up: HashMap<PortId, usize>,
}

/// One for each of the layout's ports.
pub(super) fn find(repo: &Repo, layout: &Layout, tip: Sha, paths: &[String]) -> Result<Vec<Lead>> {
    let activity = activity(repo, layout, tip)?;
    let mut lines = vec![HashSet::new(); layout.ports.len()];
    let mut files = vec![0; layout.ports.len()];
    for path in paths {
        for port in layout.owner_ids(path).iter() {
            files[port] += 1;
            let bytes = repo.blob(tip, path).ok().flatten().unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            lines[port].extend(text.lines().map(|line| digest(layout.ports[port].role(line.trim()))));
        }
    }
    let lead = |port: PortId| {
        let own = &activity[port];
        let was_first = |one: &Activity, other: &Activity| {
            let is_earlier = |(role, (first, _)): &(&String, &(usize, usize))| {
                other.changed.get(*role).is_some_and(|(later, _)| first < later)
            };
            (one.changed.iter().filter(is_earlier).count(), one.commits)
        };
        let kept_up = |other| own.keeping_up.get(&other).copied().unwrap_or(0);
        let alike = |other: PortId| lines[port].intersection(&lines[other]).count() * 100 / lines[port].len().max(1);
        let may_lead = |&other: &PortId| {
            was_first(&activity[other], own) > was_first(own, &activity[other])
                && activity[other].commits * 2 >= own.commits
                && kept_up(other) * 5 >= own.commits.max(1)
        };
        let score =
            |&other: &PortId| (2 * alike(other) + kept_up(other) * 100 / own.commits.max(1), activity[other].commits);
        let leader = (0..activity.len()).filter(may_lead).max_by_key(score);
        let evidence = match leader {
            Some(other) => format!(
                "{} of its {} changed a file along with {} or after it, and {}% of its lines are there too.",
                kept_up(other),
                count(own.commits, "commit"),
                layout.ports[other].name,
                alike(other)
            ),
            None => format!("In {} it keeps up with no older backend.", count(own.commits, "commit")),
        };
        Lead { leader, files: files[port], evidence }
    };
    Ok((0..layout.ports.len()).map(lead).collect())
}

fn activity(repo: &Repo, layout: &Layout, tip: Sha) -> Result<Vec<Activity>> {
    let mut activity = vec![Activity::default(); layout.ports.len()];

    let mut trees = HashMap::new();
    for (number, commit) in ancestors(repo, tip, |_| false)?.into_iter().enumerate() {
        trees.insert(commit.sha, commit.tree);
        let parents: Vec<_> = commit.parents.iter().filter_map(|parent| trees.get(parent).copied()).collect();
        let mut changed = Vec::new();
        for file in repo.compare(&parents, commit.tree, &|folder| layout.reaches(folder)).files {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            changed.extend(layout.owner_ids(&file.path).iter().map(|port| (layout.ports[port].role(name), port)));
        }
        let keeps_up = |port: PortId, other: PortId| {
            let last = |of: PortId, role| activity[of].changed.get(role).map(|&(_, last)| last);
            let mut roles = changed.iter().filter(|(_, owner)| *owner == port).map(|(role, _)| role);
            roles.any(|role| last(other, role) > last(port, role) || changed.contains(&(role.clone(), other)))
        };
        let touched: PortSet = changed.iter().map(|&(_, port)| port).collect();
        let pairs = touched.iter().flat_map(|port| (0..layout.ports.len()).map(move |other| (port, other)));
        for (port, other) in pairs.filter(|&(port, other)| port != other && keeps_up(port, other)).collect::<Vec<_>>() {
            *activity[port].keeping_up.entry(other).or_default() += 1;
        }
        touched.iter().for_each(|port| activity[port].commits += 1);
        for (role, port) in changed {
            activity[port].changed.entry(role).or_insert((number, number)).1 = number;
        }
    }
    Ok(activity)
}
