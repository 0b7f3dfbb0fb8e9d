//! Keeps ledgers in the user's cache, so that a command reads only the commits that are new.
//!
//! A file is named `KEY-TIP`. The key stands for the repository, the rules and the settings.

use std::collections::HashMap;
use std::fs::{DirEntry, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use portbot_git::Repo;
use portbot_ledger::{Ledger, Tips};
use portbot_model::Sha;
use portbot_model::config::Config;
use sha2::{Digest, Sha256};

use crate::cli::{home, output};

/// Enough for the branches of a few projects. Those that were used longest ago are deleted.
const KEPT_FILES: usize = 16;

/// The ledger at `tips`. A cache that cannot be read or written only makes this slower.
pub fn read(config: &Config, repo: &Repo, tips: &Tips) -> Result<Ledger> {
    let reading = output::spinner("Reading the history");
    let empty = Ledger::new(config);
    let key = Sha256::new().chain_update(empty.digest()).chain_update(repo.path().as_os_str().as_bytes());
    let prefix = format!("{}-", hex::encode(&key.finalize()[..8]));
    let folder = home::ledgers_folder().ok();
    let cached = folder.as_ref().and_then(|folder| load(&nearest(folder, &prefix, repo, tips.upstream)?));
    let mut ledger = cached.unwrap_or(empty);
    if !ledger.is_up_to_date(repo, tips)? {
        ledger.update_with_progress(repo, tips, &|done, total| {
            reading.set_message(format!("Reading the history: {done} of {total} landings"));
        })?;
        if let Some(folder) = folder {
            _ = home::write_private(&folder.join(format!("{prefix}{}", tips.upstream)), &ledger.save());
            prune(&folder);
        }
    }
    Ok(ledger)
}

fn files(folder: &Path) -> impl Iterator<Item = DirEntry> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// The file of the newest landing up to `tip` that has one.
fn nearest(folder: &Path, prefix: &str, repo: &Repo, tip: Sha) -> Option<PathBuf> {
    let with_tip = |file: DirEntry| Some((file.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?, file.path()));
    let mut by_tip: HashMap<Sha, PathBuf> = files(folder).filter_map(with_tip).collect();
    if by_tip.is_empty() {
        return None;
    }
    let (_, reached) = repo.first_parents(tip, |sha| by_tip.contains_key(&sha)).ok()?;
    by_tip.remove(&reached?)
}

fn load(path: &Path) -> Option<Ledger> {
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    Ledger::load(&std::fs::read(path).ok()?)
}

fn prune(folder: &Path) {
    let mut files = Vec::from_iter(files(folder));
    files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    files.iter().skip(KEPT_FILES).for_each(|file| _ = std::fs::remove_file(file.path()));
}
