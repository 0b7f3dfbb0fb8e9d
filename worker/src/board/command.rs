//! One command on a board. `run.sh` supervises it there.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use portbot_model::Outcome;

use super::folder::{Board, SIGNAL_SH};
use crate::error::{JobError, OrInfra, Result};
use crate::process::{self, Ending, Finished, MonitoredCommand, Output, Relay, SpaceErrors};
use crate::programs::quoted;

/// What `run.sh` exits with for a command that failed. The command's own status could be ssh's 255.
const FAILED: i32 = 100;
/// The board stops a command by itself this long after its timeout.
const SPARE_SECONDS: u64 = 60;

struct BoardCommand {
    board: Arc<Board>,
    /// The start of the paths of its files there.
    prefix: String,
    script: String,
    variables: BTreeMap<String, String>,
    is_interactive: bool,
}

impl Board {
    /// `script` in the checkout's copy, with these variables and the board's `PATH`.
    pub fn command(self: &Arc<Self>, script: &str, variables: BTreeMap<String, String>) -> MonitoredCommand {
        let prefix = format!("{}/commands/{}.", self.folder, self.commands.fetch_add(1, Ordering::Relaxed));
        let script = script.to_owned();
        let command = BoardCommand { board: self.clone(), prefix, script, variables, is_interactive: false };
        MonitoredCommand { relay: Some(Box::new(command)), ..process::supervised().into() }
    }
}

impl BoardCommand {
    /// Writes the command's files there.
    fn upload(&self) -> Result<()> {
        let Self { board, prefix, .. } = self;
        let path = |name: &str| quoted(&format!("{prefix}{name}"));
        let write = |name: &str, text: &str| format!("printf %s {} >{} &&\n", quoted(text), path(name));
        let mut upload = String::new();
        let mut variables = String::new();
        for (index, (name, value)) in self.variables.iter().enumerate() {
            // The worker's own files, such as the names of the tests to run, go along.
            let file = Path::new(value);
            let value = if file.parent() == Some(&board.control) && file.is_file() {
                let text = std::fs::read_to_string(file).or_infra(format_args!("read {value}"))?;
                upload += &write(&index.to_string(), &text);
                &format!("{prefix}{index}")
            } else {
                value
            };
            variables += &format!(" {}", quoted(&format!("{name}={value}")));
        }
        let (source, pid, script) = (quoted(&board.source), path("pid"), quoted(&self.script));
        upload += &write("sh", &format!("cd {source} && echo $$ >{pid} && exec env{variables} /bin/sh -c {script}"));
        board.connection.ask("write to", &format!("{upload}mkfifo {}", path("pipe"))).map(drop)
    }

    /// Waits until nothing of the command is left. Returns the line that `run.sh` wrote.
    fn await_status(&self) -> Result<String> {
        let prefix = quoted(&self.prefix);
        // Dropbear does not hang up on a command whose session has closed, so stop it from here too.
        let script = format!(
            r#"{SIGNAL_SH}
            until [ -s {prefix}status ]; do
                [ -e {prefix}sh ] || {{ echo 'a command ended, and word of it did not come' >&2; exit 1; }}
                [ $((seconds += 1)) -le 30 ] || {{ echo 'a command does not end' >&2; exit 1; }}
                signal KILL {prefix}timer
                sleep 1
            done
            cat {prefix}status && rm -f {prefix}*"#
        );
        Ok(String::from_utf8_lossy(&self.board.connection.ask("go on with", &script)?).into_owned())
    }

    fn require_space(&self, space_errors: &SpaceErrors) -> Result<()> {
        let (connection, folder) = (&self.board.connection, quoted(&self.board.folder));
        let script =
            format!(r#"df -Pk {folder} | {{ read -r _; read -r _ size _ free _; [ "$size" = 0 ] || echo "$free"; }}"#);
        let free_kib = String::from_utf8_lossy(&connection.ask("go on with", &script)?).trim().parse::<u64>();
        if free_kib.is_ok_and(|free| space_errors.show_a_full_disk(free.saturating_mul(1024))) {
            return Err(JobError::Infra(format!("the disk of the board {} is full", connection.url)));
        }
        Ok(())
    }
}

impl Relay for BoardCommand {
    fn prepare(&mut self, command: &mut Command, output: &Output, timeout: Duration) -> Result<()> {
        self.upload()?;
        self.is_interactive = matches!(output, Output::Interactive);
        let Self { board, prefix, .. } = &*self;
        let connection = &board.connection;
        let seconds = timeout.as_secs().saturating_add(SPARE_SECONDS).min(i32::MAX as u64);
        // ssh's own words must not pass for the test's.
        let run = |mode: &str| {
            let remote = format!("exec sh {} {} {seconds} {mode}", quoted(&board.path("run.sh")), quoted(prefix));
            connection.ssh("-tt -q", &remote)
        };
        // A terminal carries one stream, so the other comes through a pipe and a session of its own.
        let both = |mode: &str, terminal_to: &str, pipe_to: &str| {
            let (mark, pipe) =
                (quoted(&format!("PORTBOT_COMMAND={}", board.path(""))), quoted(&format!("{prefix}pipe")));
            let pipe = connection.ssh("-T -q", &format!("exec env {mark} cat {pipe}"));
            format!(
                "{{ {pipe} {pipe_to} || kill $$; }} & {} {terminal_to}
                status=$?; case $status in 0 | {FAILED}) wait; esac; exit $status",
                run(mode)
            )
        };
        let script = match output {
            Output::Report(_) => both("stderr", "", ">&2"),
            Output::Capture(_) => both("stdout", ">&2", ""),
            Output::Interactive => format!("{} <&1", run("person")),
            _ => run("both"),
        };
        connection.add_script(command, &script)
    }

    fn conclude(&self, finished: &mut Finished, errors: &str) -> Result<()> {
        let connection = &self.board.connection;
        let has_timed_out = finished.ending.outcome() == Outcome::Timeout;
        let mut space_errors = SpaceErrors::default();
        space_errors.read(finished.output_tail.as_bytes());
        if self.is_interactive || finished.ok() && !space_errors.no_space {
            return Ok(());
        }
        if finished.ok() {
            // A runner can report what a full disk did, and exit with 0. It may also have passed, so the disk must
            // still be full.
            return self.require_space(&SpaceErrors::default());
        }
        if !has_timed_out && finished.ending != Ending::Exit(FAILED) {
            return Err(connection.lost("a command's session ended before the command"));
        }
        let answer = self.await_status()?;
        let mut words = answer.split_whitespace();
        let [ending, code, signal] = std::array::from_fn(|_| words.next().unwrap_or_default());
        self.require_space(&space_errors)?;
        match (has_timed_out, ending, code.parse()) {
            (true, _, Ok(_)) => {}
            (false, "ended", Ok(code)) => {
                finished.ending = Ending::of_relayed(code, signal, [&finished.output_tail, errors]);
            }
            _ => return Err(connection.lost("a command was stopped there")),
        }
        Ok(())
    }
}
