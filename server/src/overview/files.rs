//! A port's files, and one of them annotated line by line.

use std::collections::BTreeMap;

use futures_util::future::{join, join_all};
use portbot_model::Sha;
use portbot_model::api::{AnnotatedBlock, AnnotatedFile, LackedChange, PortFile, TaskKind};
use portbot_model::text::printable;

use super::Overview;
use crate::base::{Deadline, Error, Partial, Result};
use crate::history::Blame;
use crate::tasks::Snapshot;

const MAX_FILE_BYTES: usize = 2 << 20;
const LACKS_WITH_HUNKS: usize = 20;

impl Overview {
    /// By path.
    pub async fn port_files(&self, port: &str) -> Result<Vec<PortFile>> {
        self.project.port(port)?;
        let snapshot = self.tasks.snapshot().await?;
        let tip = snapshot.history.tip(Some(port)).sha;
        let layout = snapshot.history.ledger.layout().clone();
        let paths = self
            .repository
            .mirror
            .read(move |repo| repo.files_within(tip, &|folder| layout.reaches(folder)))
            .await
            .map_err(Error::unavailable)?;
        let own = paths.into_iter().filter(|path| snapshot.history.ledger.layout().owners(path).contains(&port));
        let mut owed: BTreeMap<String, u32> = own.map(|path| (path, 0)).collect();
        for task in snapshot.queue(port) {
            let mut paths: Vec<&str> =
                task.entry.iter().flat_map(|entry| &entry.files).map(|file| file.path.as_str()).collect();
            paths.sort_unstable();
            paths.dedup();
            paths.into_iter().for_each(|path| _ = owed.get_mut(path).map(|count| *count += 1));
        }
        Ok(owed.into_iter().map(|(path, owed)| PortFile { path, owed }).collect())
    }

    pub async fn annotate(&self, (port, path): (&str, &str), deadline: Deadline) -> Result<Partial<AnnotatedFile>> {
        self.project.port(port)?;
        let snapshot = self.tasks.snapshot().await?;
        let history = &snapshot.history;
        let tip = snapshot.history.tip(Some(port)).sha;
        let wanted = path.to_owned();
        let unknown = || Error::not_found(format!("port {port} has no file `{path}`; its page lists them"));
        if !history.ledger.layout().owners(path).contains(&port) || path.contains('\0') {
            return Err(unknown());
        }
        let content = self
            .repository
            .mirror
            .read(move |repo| repo.blob(tip, &wanted))
            .await
            .map_err(Error::conflict)?
            .ok_or_else(unknown)?;
        if content.len() > MAX_FILE_BYTES {
            return Err(Error::too_large(format!("`{path}` is over {} MiB; use `git blame`", MAX_FILE_BYTES >> 20)));
        }
        let blame = self.repository.blames.of_file(history, tip, path, &content, deadline);
        let (blame, (lacks, has_diffs)) = join(blame, self.lacks(&snapshot, (port, path), deadline)).await;
        let blame = blame?;
        let blocks = blocks(&snapshot, port, &String::from_utf8_lossy(&content), blame.as_deref());
        let parts = [("the commit behind each line", blame.is_some()), ("the changes that it lacks", has_diffs)];
        Ok(Partial::new(AnnotatedFile { path: path.to_owned(), blocks, lacks }, parts))
    }

    /// The open tasks that owe the file a change, and whether their diffs were ready in time.
    async fn lacks(
        &self,
        snapshot: &Snapshot<'_>,
        (port, path): (&str, &str),
        deadline: Deadline,
    ) -> (Vec<LackedChange>, bool) {
        let mut lacks = Vec::new();
        let mut diffs = Vec::new();
        for task in snapshot.queue(port) {
            let files = task.entry.iter().flat_map(|entry| &entry.files).filter(|file| file.path == path);
            let siblings: Vec<&str> = files.map(|file| file.sibling.as_str()).collect();
            if let Some(origin) = task.commit.filter(|_| !siblings.is_empty()) {
                if lacks.len() < LACKS_WITH_HUNKS {
                    diffs.push(async move { self.repository.diffs.of_commit(origin, &siblings, deadline).await });
                }
                lacks.push(LackedChange { task: snapshot.describe(&task), diff: Vec::new() });
            }
        }
        let diffs = join_all(diffs).await;
        for (lack, diff) in lacks.iter_mut().zip(&diffs) {
            lack.diff = diff.as_deref().cloned().unwrap_or_default();
        }
        (lacks, diffs.iter().all(Option::is_some))
    }
}

/// Splits a file into blocks of lines by commit. Without a blame, the file is one block.
fn blocks(snapshot: &Snapshot<'_>, port: &str, text: &str, blame: Option<&Blame>) -> Vec<AnnotatedBlock> {
    let history = &snapshot.history;
    let index = snapshot.index();
    let lines = Vec::from_iter(text.lines());
    let ported_by = |commit: Sha| {
        let tasks = index.touched_by(commit).into_iter().filter_map(|id| snapshot.task(id).ok());
        let own = tasks.filter(|task| task.key.kind == TaskKind::Port && task.key.scope == port);
        own.filter(|task| task.closed_by().contains(&commit)).filter_map(|task| history.info(task.commit?)).collect()
    };
    let block = |first: usize, length, commit: Option<Sha>| AnnotatedBlock {
        first_line: first as u32,
        lines: lines.iter().skip(first.saturating_sub(1)).take(length).map(|line| printable(line)).collect(),
        commit: commit.and_then(|commit| history.info(commit)),
        ported: commit.map_or_else(Vec::new, ported_by),
    };
    match blame {
        Some(Blame { ranges, .. }) => {
            ranges.iter().map(|(&first, &(commit, length))| block(first, length, Some(commit))).collect()
        }
        None => Vec::from_iter((!lines.is_empty()).then(|| block(1, lines.len(), None))),
    }
}
