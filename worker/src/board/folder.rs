//! A job's folder on a board, which lasts as long as its connection.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use portbot_model::config::{Address, Remote};
use portbot_model::text::{one_line, truncate};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use crate::error::{JobError, Result};
use crate::programs::quoted;
use crate::workdir::Tree;

pub(super) const SIGNAL_SH: &str = include_str!("signal.sh");

pub struct Board {
    pub(super) connection: Connection,
    pub(super) folder: String,
    /// The checkout's copy.
    pub(super) source: String,
    /// Where the worker has the files that it writes for the job's commands.
    pub(super) control: PathBuf,
    /// How many commands it has been given.
    pub(super) commands: AtomicU64,
    pub cores: usize,
    /// Its kernel, CPU and C library, for the fingerprint.
    pub identity: String,
}

pub(super) fn address(remote: &Remote) -> Result<Address> {
    Address::parse(&remote.url).map_err(|problem| JobError::Infra(problem.to_owned()))
}

impl Board {
    /// Connects, and makes an empty folder for a copy of `tree`. No step may be able to see `scratch`.
    pub fn open(remote: &Remote, tree: &Tree, scratch: &Path, abort: &CancellationToken) -> Result<Self> {
        let address = address(remote)?;
        let run = quoted(&[SIGNAL_SH, include_str!("run.sh")].concat());
        let script = format!("base={} run_sh={run}\n{SIGNAL_SH}{}", quoted(&address.folder), include_str!("keep.sh"));
        let (connection, answer) = Connection::open(&remote.url, address, &script, scratch, abort)?;
        // Anything more would also be in every list of tests and every file that comes back.
        let lines = Vec::from_iter(answer.lines());
        let Some(&[folder, cores, identity]) = lines.as_array::<3>().filter(|[folder, ..]| folder.starts_with('/'))
        else {
            let (url, first) = (&remote.url, one_line(&truncate(answer.lines().next().unwrap_or_default(), 100)));
            return Err(JobError::Infra(format!(
                "logging in to the board {url} prints `{first}`; have its shell's start-up files print nothing for a command"
            )));
        };
        let name = tree.source().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self {
            connection,
            folder: folder.to_owned(),
            source: format!("{folder}/work/{name}"),
            control: tree.control(),
            commands: AtomicU64::default(),
            cores: cores.parse().unwrap_or(1).max(1),
            identity: format!("board {}", one_line(&truncate(identity, 200))),
        })
    }

    /// The path there of `home` or `tmp`.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }
}
