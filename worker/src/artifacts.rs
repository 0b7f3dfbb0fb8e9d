//! Sends the files that are kept of a job, within their limits. A file that cannot be kept never fails the job.

use std::fs::File;

use parking_lot::Mutex;
use portbot_model::Status;
use portbot_model::api::{MAX_ARTIFACTS_PER_JOB, is_artifact_name};
use portbot_model::config::{ArtifactsConfig, KeepWhen, Size};

use crate::log::Log;
use crate::workdir::Tree;

/// Takes a file's name, the file and its size, and returns once it is stored. An error says why it is not.
pub type Upload<'a> = &'a (dyn Fn(&str, &File, u64) -> Result<(), String> + Sync);

pub struct Artifacts<'a> {
    config: &'a ArtifactsConfig,
    /// Without it, nothing is kept.
    upload: Option<Upload<'a>>,
    log: &'a Log,
    /// The names and sizes so far.
    kept: Mutex<Vec<(String, u64)>>,
}

impl<'a> Artifacts<'a> {
    pub fn new(config: &'a ArtifactsConfig, upload: Option<Upload<'a>>, log: &'a Log) -> Self {
        Self { config, upload, log, kept: Mutex::default() }
    }

    /// Returns whether the file was kept. If not, the log says why.
    pub fn keep(&self, name: &str, file: &File) -> bool {
        let Some(upload) = self.upload else { return false };
        let size = file.metadata().map_or(0, |file| file.len());
        let kept = self.reserve(name, size).and_then(|()| upload(name, file, size));
        self.log.note(&match &kept {
            Ok(()) => format!("kept {name} ({})", Size(size)),
            Err(why) => format!("cannot keep {name} ({}): {why}", Size(size)),
        });
        kept.is_ok()
    }

    fn reserve(&self, name: &str, size: u64) -> Result<(), String> {
        let mut kept = self.kept.lock();
        let max_size = self.config.max_size;
        if !is_artifact_name(name) || kept.iter().any(|(other, _)| other == name) {
            return Err("no artifact can have that name".to_owned());
        }
        if kept.iter().map(|(_, size)| size).sum::<u64>().saturating_add(size) > max_size.0 {
            return Err(format!("a job keeps at most {max_size}; `max_size` in [artifacts] sets that"));
        }
        kept.push((name.to_owned(), size));
        Ok(())
    }

    /// Whether the files that `[artifacts]` names are kept of a run with this status.
    pub fn wants_configured(&self, status: Status) -> bool {
        self.upload.is_some()
            && status != Status::Infra
            && (status != Status::Pass || self.config.when == KeepWhen::Always)
    }

    /// Keeps those files, but for any that came from a board already.
    pub fn keep_configured(&self, tree: &Tree, status: Status) {
        if !self.wants_configured(status) {
            return;
        }
        let mut paths = tree.find(&self.config.files).unwrap_or_default();
        paths.retain(|path| !self.kept.lock().iter().any(|(name, _)| path.as_os_str() == name.as_str()));
        let room = MAX_ARTIFACTS_PER_JOB.saturating_sub(self.kept.lock().len());
        for path in paths.iter().take(room) {
            match tree.open(path) {
                Ok(file) => _ = self.keep(&path.to_string_lossy(), &file),
                Err(error) => self.log.note(&format!("cannot keep {}: {error}", path.display())),
            }
        }
        if paths.len() > room {
            let left = paths.len() - room;
            self.log.note(&format!("cannot keep {left} more: a job keeps at most {MAX_ARTIFACTS_PER_JOB} files"));
        }
    }
}
