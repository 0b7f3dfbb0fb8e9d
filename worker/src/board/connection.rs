//! One connection to a board, by the system's ssh, which all of a job's commands share.
//!
//! ssh runs outside the sandbox with the worker's own configuration. Its socket is in a folder that no step sees.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use portbot_model::config::Address;
use portbot_model::text::{one_line, truncate};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::{NamedTempFile, TempDir};
use tokio_util::sync::CancellationToken;

use crate::error::{JobError, OrInfra, Result};
use crate::process::{self, Ending, Limits, Output};
use crate::programs::{find_program, quoted, worker_path};

/// They win over ssh's configuration. Nothing is asked or forwarded, and a silent board is noticed within a minute.
const OPTIONS: &str = "-a -k -x -e none -S socket -o BatchMode=yes -o ClearAllForwardings=yes -o ControlPersist=no \
    -o PermitLocalCommand=no -o RemoteCommand=none -o ConnectTimeout=20 -o ServerAliveInterval=10 \
    -o ServerAliveCountMax=3";
/// For all but copying, on a board that answers ssh but is stuck.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
/// The board goes on removing the folder after that.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(10);
const READY: &str = "portbot-ready\n";

pub struct Connection {
    pub url: String,
    pub abort: CancellationToken,
    address: Address,
    /// Every ssh runs here, since a socket's whole path may be too long.
    local: TempDir,
    master: Mutex<Child>,
}

fn ssh(Address { user, host, port, .. }: &Address, options: &str, remote: &str) -> String {
    let user = user.as_ref().map(|user| format!("-l {}", quoted(user))).unwrap_or_default();
    let port = port.map(|port| format!("-p {port}")).unwrap_or_default();
    format!("ssh {options} {OPTIONS} {user} {port} -- {} {}", quoted(host), quoted(remote))
}

fn set_up(command: &mut Command, folder: &Path) {
    // ssh may send these on. A locale that the board lacks makes its shell complain.
    let is_kept_back = |name: &str| ["LANG", "LC_", "PORTBOT_", "TAR_"].iter().any(|start| name.starts_with(start));
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| !is_kept_back(&name.to_string_lossy())));
    command.current_dir(folder);
}

/// The last of what ssh or the board said.
fn last_words(errors: &str) -> Option<String> {
    // ssh says this of each command, whose input is no terminal.
    let lines = Vec::from_iter(errors.lines().map(str::trim).filter(|it| !it.is_empty() && !it.contains("tcgetattr")));
    (!lines.is_empty()).then(|| one_line(&truncate(&lines[lines.len().saturating_sub(2)..].join(" "), 400)))
}

impl Connection {
    /// Runs `script` there for as long as the connection lasts. Returns what it prints before it is ready.
    pub fn open(
        url: &str,
        address: Address,
        script: &str,
        scratch: &Path,
        abort: &CancellationToken,
    ) -> Result<(Self, String)> {
        if find_program("ssh", &worker_path()).is_none() {
            return Err(JobError::Infra("ssh is not installed; install the package openssh-client".to_owned()));
        }
        let local = fs::create_dir_all(scratch).and_then(|()| tempfile::tempdir_in(scratch));
        let local = local.or_infra(format_args!("write to {}", scratch.display()))?;
        let line = ssh(&address, "-T -o ControlMaster=yes -o LogLevel=ERROR", "sh");
        let mut master = Command::new("/bin/sh");
        set_up(&mut master, local.path());
        master.args(["-c", &format!("exec {line} >answer 2>errors")]).stdin(Stdio::piped()).process_group(0);
        let mut master = master.spawn().or_infra("start ssh")?;
        // With the braces, the shell reads all of it before it runs any. If ssh has ended already, its errors say why.
        master.stdin.iter_mut().for_each(|input| _ = input.write_all(format!("{{ {script}\nexit; }}\n").as_bytes()));
        let connection = Self { url: url.to_owned(), abort: abort.clone(), address, local, master: master.into() };
        connection.await_answer().map(|answer| (connection, answer))
    }

    fn await_answer(&self) -> Result<String> {
        let began = Instant::now();
        while self.is_open() && began.elapsed() < ANSWER_TIMEOUT {
            if let Some(answer) = self.read("answer").strip_suffix(READY) {
                return Ok(answer.to_owned());
            }
            if self.abort.is_cancelled() {
                return Err(JobError::Aborted);
            }
            std::thread::sleep(TICK);
        }
        let why = last_words(&self.read("errors")).unwrap_or_else(|| "it does not answer".to_owned());
        let has_failed_itself =
            self.master.lock().try_wait().is_ok_and(|it| it.is_some_and(|it| it.code() == Some(255)));
        let hint = if has_failed_itself { "; the worker's user must be able to log in with no prompt" } else { "" };
        Err(JobError::Infra(format!("cannot use the board {}: {}{hint}", self.url, why.trim_end_matches('.'))))
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join(name)).unwrap_or_default()).into_owned()
    }

    fn is_open(&self) -> bool {
        matches!(self.master.lock().try_wait(), Ok(None))
    }

    pub fn folder(&self) -> &Path {
        self.local.path()
    }

    pub fn lost(&self, otherwise: &str) -> JobError {
        let why = last_words(&self.read("errors")).filter(|_| !self.is_open());
        JobError::Infra(format!("lost the board {}: {}", self.url, why.as_deref().unwrap_or(otherwise)))
    }

    /// A shell command that runs `remote` there. The board's login shell reads that, so keep it plain.
    pub fn ssh(&self, options: &str, remote: &str) -> String {
        ssh(&self.address, &format!("{options} -o ControlMaster=no"), remote)
    }

    /// Has a supervised command run a script here that calls [`Self::ssh`].
    pub fn add_script(&self, command: &mut Command, script: &str) -> Result<()> {
        // Otherwise ssh would connect anew, perhaps to a board that has restarted.
        if !self.is_open() {
            return Err(self.lost("the connection has closed"));
        }
        set_up(command, self.folder());
        command.args(["/bin/sh", "-c", script]);
        Ok(())
    }

    /// Runs such a script, and returns its output. `action` goes between "cannot" and "the board".
    pub fn run(&self, action: &str, script: &str, limit: Duration) -> Result<Vec<u8>> {
        let mut command = process::supervised();
        self.add_script(&mut command, script)?;
        let mut answer = Vec::new();
        let finished =
            process::run(command, Output::Capture(&mut answer), Limits::total(limit), &self.abort, &mut |_| {})?;
        let why = last_words(&finished.output_tail).unwrap_or_else(|| finished.ending.to_string());
        match finished.ending {
            Ending::Exit(0) => Ok(answer),
            Ending::Exit(255) => Err(self.lost(&why)),
            _ => Err(JobError::Infra(format!("cannot {action} the board {}: {why}", self.url))),
        }
    }

    /// A shell command that runs `script` there, for as long as the file is kept. A script may hold secrets, so it is on
    /// no command line.
    pub fn feed(&self, script: &str) -> Result<(String, NamedTempFile)> {
        let file = NamedTempFile::new_in(self.folder());
        let file = file.and_then(|mut file| writeln!(file, "{{ {script}\n}} </dev/null").map(|()| file));
        let file = file.or_infra("write a script for the board")?;
        Ok((format!("{} <{}", self.ssh("-T -o LogLevel=ERROR", "sh"), quoted(&file.path().to_string_lossy())), file))
    }

    /// Runs `script` there, and returns its output.
    pub fn ask(&self, action: &str, script: &str) -> Result<Vec<u8>> {
        let (line, _file) = self.feed(script)?;
        self.run(action, &line, ANSWER_TIMEOUT)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.master.get_mut().stdin = None;
        let began = Instant::now();
        while self.is_open() && began.elapsed() < CLOSE_TIMEOUT {
            std::thread::sleep(TICK);
        }
        if self.is_open() {
            _ = kill_process_group(Pid::from_child(self.master.get_mut()), Signal::KILL);
            _ = self.master.get_mut().wait();
        }
    }
}
