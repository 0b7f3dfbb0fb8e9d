//! Runs one command within its limits, and leaves none of its processes behind.
//!
//! Every command runs under `supervise.sh`, which does the killing, so that it is done even when the worker
//! itself has been killed.

mod assertion;
mod bounds;
pub mod cgroup;
mod cores;
mod descendants;
mod disk;
mod ending;
mod errors;
mod interactive;
mod intercept;
mod monitor;
mod nice;
mod output;
mod relay;
pub mod start;

use std::collections::VecDeque;
use std::fs;
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use rustix::pty::OpenptFlags;
use rustix::termios::{OptionalActions, OutputModes};
use tokio_util::sync::CancellationToken;

pub use bounds::Bounds;
use cores::Dump;
pub use cores::{CoreLimits, DUMP_SIGNAL};
pub use descendants::OpenFiles;
pub use disk::{Disk, SpaceErrors};
pub use ending::{Ending, Finished, signal_name};
pub use errors::{ErrorLines, unplaced};
pub use interactive::RawInput;
pub use intercept::{CAN_INTERCEPT, intercept_execs};
pub use monitor::{ANNOUNCE_START, MonitoredCommand};
use monitor::{Monitor, why_no_sandbox};
pub use output::{Burst, Output};
pub use relay::Relay;
pub use start::supervised;

use crate::error::{JobError, OrInfra, Result, no_sandbox};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long to wait for processes that were killed, and for their output.
const KILL_TIMEOUT: Duration = Duration::from_secs(15);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// More than a terminal and a pipe can buffer, so a burst is split only if the command keeps printing.
const BURST_BYTES: usize = 256 << 10;
const OUTPUT_TAIL_BYTES: usize = 16 << 10;
pub const MAX_CAPTURED_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub total: Duration,
    pub silence: Duration,
}

impl Limits {
    pub const fn total(total: Duration) -> Self {
        Self { total, silence: total }
    }
}

/// Runs a [`supervised`] command to its end, passing its output to `sink` as it comes.
pub fn run(
    command: impl Into<MonitoredCommand>,
    mut output: Output,
    limits: Limits,
    abort: &CancellationToken,
    sink: &mut dyn FnMut(&[u8]),
) -> Result<Finished> {
    if abort.is_cancelled() {
        return Err(JobError::Aborted);
    }
    let mut command = command.into();
    let mut relay = command.relay.take();
    relay.iter_mut().try_for_each(|relay| relay.prepare(&mut command.command, &output, limits.total))?;
    let mut error_tail = VecDeque::new();
    let started = Instant::now();
    let (mut monitor, command) = Monitor::set_up(command).or_infra("set up a command")?;
    let mut running = Running::spawn(command, &output).or_infra("start a command")?;
    let supervisor = Pid::from_child(&running.supervisor);
    let has_started = monitor.await_start(supervisor, abort);
    if !has_started {
        running.kill_pipe = None;
    }
    let mut output_tail = VecDeque::new();
    let mut last_output = Instant::now();
    let mut space_errors = SpaceErrors::default();
    let mut stopped: Option<(Ending, Instant)> = None;
    let is_build = matches!(output, Output::Build(_));
    let mut open_files = None;
    let mut receive = |burst: &Burst| {
        let mut stdout = &burst.stdout[..];
        match &mut output {
            // Keep one byte over the limit, so that the caller can tell that it was exceeded.
            Output::Capture(answer) => {
                answer.extend(&stdout[..stdout.len().min(MAX_CAPTURED_BYTES + 1 - answer.len())]);
                stdout = &[];
            }
            Output::Report(read) => read(burst),
            Output::Pipe | Output::Build(_) | Output::Terminal | Output::Interactive => {}
        }
        // Standard error goes last, so that a signal's message is at the end of the output.
        for bytes in [stdout, &burst.stderr] {
            sink(bytes);
            output_tail.extend(bytes);
            space_errors.read(bytes);
        }
        error_tail.extend(&burst.stderr);
        for tail in [&mut output_tail, &mut error_tail] {
            tail.drain(..tail.len().saturating_sub(OUTPUT_TAIL_BYTES));
        }
    };
    while !running.streams.is_empty() {
        if running.read(&mut receive).or_infra("read a command's output")? {
            last_output = Instant::now();
        } else if running.has_exited() {
            // Something that could not be killed holds the output open.
            let exited = Instant::now();
            while running.read(&mut receive).or_infra("read a command's output")? && exited.elapsed() < KILL_TIMEOUT {}
            break;
        }
        if abort.is_cancelled() && !is_build {
            return Err(JobError::Aborted);
        }
        if let Some(bound) = monitor.check(supervisor) {
            // Kill it with no grace period, in which it could use even more.
            running.kill_pipe = None;
            stopped.get_or_insert((Ending::Bound(bound), Instant::now()));
        }
        let is_late = started.elapsed() > limits.total;
        match &stopped {
            None if is_late || last_output.elapsed() > limits.silence || abort.is_cancelled() && is_build => {
                let processes = descendants::descendants(supervisor);
                open_files = is_build.then(|| processes.flat_map(|it| it.files_open_for_writing()).collect());
                let dump = monitor.cores.map(|cores| Dump::begin(supervisor, cores));
                while dump.as_ref().is_some_and(Dump::is_under_way) && !abort.is_cancelled() {
                    running.read(&mut receive).or_infra("read a command's output")?;
                    if monitor.check(supervisor).is_some() || monitor.cores.is_none() {
                        break;
                    }
                }
                let why = if is_late { Ending::Timeout(limits.total) } else { Ending::Silence(limits.silence) };
                stopped = Some(running.stop(why));
            }
            Some((_, since)) if since.elapsed() > KILL_TIMEOUT => break,
            Some((_, since)) if since.elapsed() > GRACE => running.kill_pipe = None,
            _ => {}
        }
    }
    let status = running.reap().or_infra("wait for a command")?;
    if let (Output::Build(open), Some(_)) = (output, &open_files) {
        *open = open_files;
        if abort.is_cancelled() {
            return Err(JobError::Aborted);
        }
    }
    let output_tail = String::from_utf8_lossy(output_tail.make_contiguous()).into_owned();
    let ending = Ending::of(status, &output_tail);
    let mut finished = Finished { ending, duration: started.elapsed(), output_tail, tmp: monitor.tmp_with_cores() };
    if !has_started {
        return Err(if abort.is_cancelled() { JobError::Aborted } else { no_sandbox(&why_no_sandbox(&finished)) });
    }
    let hit = monitor.conclude(&space_errors, !finished.ok()).map(Ending::Bound);
    finished.ending = stopped.map(|(ending, _)| ending).or(hit).unwrap_or(finished.ending);
    if let Some(relay) = relay {
        relay.conclude(&mut finished, &String::from_utf8_lossy(error_tail.make_contiguous()))?;
    }
    Ok(finished)
}

/// A supervisor and the open ends of its output. Dropping it kills the command and waits for that.
struct Running {
    supervisor: Child,
    /// Closing it tells the supervisor to kill everything.
    kill_pipe: Option<PipeWriter>,
    /// The flag is true for a stream that carries only standard output.
    streams: Vec<(OwnedFd, bool)>,
    buffer: Vec<u8>,
}

impl Running {
    /// Takes the command by value, because it holds the write ends, which must close for the output to end.
    fn spawn(mut command: Command, output: &Output) -> io::Result<Self> {
        let pipe = || io::pipe().map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer)));
        let (reader, writer) = match output {
            Output::Terminal => terminal()?,
            Output::Interactive => terminal().and_then(interactive::attach)?,
            _ => pipe()?,
        };
        let mut streams = vec![(reader, false)];
        if matches!(output, Output::Capture(_) | Output::Report(_)) {
            let (reader, writer) = if matches!(output, Output::Report(_)) { terminal()? } else { pipe()? };
            streams.push((reader, true));
            command.stdout(writer);
        } else {
            command.stdout(writer.try_clone()?);
        }
        let (watched, kill_pipe) = io::pipe()?;
        let supervisor = command.stdin(watched).stderr(writer).spawn()?;
        Ok(Self { supervisor, kill_pipe: Some(kill_pipe), streams, buffer: vec![0; 64 << 10] })
    }

    /// Waits up to one tick. Returns whether any stream had output or was closed.
    fn read(&mut self, receive: &mut impl FnMut(&Burst)) -> io::Result<bool> {
        let mut burst = Burst::default();
        let mut had_output = false;
        while burst.stdout.len() + burst.stderr.len() < BURST_BYTES {
            let mut polled: Vec<_> = self.streams.iter().map(|(fd, _)| PollFd::new(fd, PollFlags::IN)).collect();
            let wait = if had_output { Timespec::default() } else { TICK };
            rustix::io::retry_on_intr(|| poll(&mut polled, Some(&wait)))?;
            let Some(ready) = polled.iter().rposition(|stream| !stream.revents().is_empty()) else { break };
            let (stream, is_stdout) = &self.streams[ready];
            match rustix::io::retry_on_intr(|| rustix::io::read(stream, &mut self.buffer[..])) {
                // A terminal reports its end as an error.
                Ok(0) | Err(Errno::IO) => drop(self.streams.remove(ready)),
                Ok(count) if *is_stdout => burst.stdout.extend(&self.buffer[..count]),
                Ok(count) => burst.stderr.extend(&self.buffer[..count]),
                Err(error) => return Err(error.into()),
            }
            had_output = true;
        }
        receive(&burst);
        Ok(had_output)
    }

    fn has_exited(&mut self) -> bool {
        !matches!(self.supervisor.try_wait(), Ok(None))
    }

    /// Sends SIGTERM to every process of the command.
    fn stop(&mut self, why: Ending) -> (Ending, Instant) {
        if !self.has_exited() {
            // Spare bubblewrap, which would exit at once and kill the whole sandbox.
            let is_spared =
                |process: &descendants::Process| fs::read(process.path("comm")).is_ok_and(|it| it == b"bwrap\n");
            for process in
                descendants::descendants(Pid::from_child(&self.supervisor)).filter(|process| !is_spared(process))
            {
                _ = rustix::process::kill_process(process.pid, Signal::TERM);
            }
        }
        (why, Instant::now())
    }

    /// Tells the supervisor to kill what is left, and waits for it.
    fn reap(&mut self) -> io::Result<ExitStatus> {
        self.kill_pipe = None;
        // A full pipe would block the supervisor's own last line.
        self.streams.clear();
        let began = Instant::now();
        loop {
            if let Some(status) = self.supervisor.try_wait()? {
                return Ok(status);
            }
            if began.elapsed() > KILL_TIMEOUT {
                _ = rustix::process::kill_process_group(Pid::from_child(&self.supervisor), Signal::KILL);
                return self.supervisor.wait();
            }
            std::thread::sleep((began.elapsed() / 4).max(Duration::from_micros(100)));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.reap();
    }
}

/// The two ends of a terminal that passes bytes unchanged.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&reader)?;
    let writer = rustix::pty::ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = rustix::termios::tcgetattr(&writer)?;
    modes.output_modes.remove(OutputModes::OPOST);
    rustix::termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
    Ok((reader, writer))
}
