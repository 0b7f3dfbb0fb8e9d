//! Runs one command within its limits, and leaves none of its processes behind.
//!
//! Every command runs under `supervise.sh`, which does the killing, so that it is done even when the worker
//! itself has been killed.

mod bounds;
pub mod cgroup;
mod disk;
mod ending;
mod family;
pub mod start;
mod watch;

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
pub use disk::{Complaints, Disk};
pub use ending::{Ending, Finished};
pub use start::supervised;
pub use watch::{ANNOUNCE_START, Watched};
use watch::{Watch, why_no_sandbox};

use crate::error::{OrInfra, Result, Stop, no_sandbox};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long to wait for processes that were killed, and for their output.
const PATIENCE: Duration = Duration::from_secs(15);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// More than a terminal and a pipe hold, so that only a command that goes on printing has its burst cut.
const BURST_BYTES: usize = 256 << 10;
const LAST_WORDS_BYTES: usize = 16 << 10;
pub const MAX_ANSWER_BYTES: usize = 64 << 20;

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

/// Where a command's output goes on its way to the sink.
pub enum Output<'a> {
    Pipe,
    /// Programs flush each line to a terminal, so a crash loses nothing that was printed.
    Terminal,
    /// Standard output is an answer, and is collected here. Only standard error reaches the sink.
    Answer(&'a mut Vec<u8>),
    /// Standard output is a report, on a terminal of its own. Both streams reach the sink, and this gets them apart.
    Report(&'a mut dyn FnMut(&Burst)),
}

/// What a command printed between two moments at which all had been read. The order of its two parts is unknown.
#[derive(Default)]
pub struct Burst {
    pub stdout: Vec<u8>,
    /// With standard output in it, where the two are one stream.
    pub stderr: Vec<u8>,
}

/// Runs a [`supervised`] command to its end, passing its output to `sink` as it comes.
pub fn run(
    command: impl Into<Watched>,
    mut output: Output,
    limits: Limits,
    abort: &CancellationToken,
    sink: &mut dyn FnMut(&[u8]),
) -> Result<Finished> {
    if abort.is_cancelled() {
        return Err(Stop::Aborted);
    }
    let started = Instant::now();
    let (mut watch, command) = Watch::set_up(command.into()).or_infra("set up a command")?;
    let mut running = Running::spawn(command, &output).or_infra("start a command")?;
    let has_started = watch.await_start(Pid::from_child(&running.supervisor), abort);
    if !has_started {
        running.lifeline = None;
    }
    let (mut last_words, mut last_heard, mut complaints) = (VecDeque::new(), Instant::now(), Complaints::default());
    let mut stopped: Option<(Ending, Instant)> = None;
    let mut receive = |burst: &Burst| {
        let mut stdout = &burst.stdout[..];
        match &mut output {
            // One byte over the limit shows the caller that it was passed.
            Output::Answer(answer) => {
                answer.extend(&stdout[..stdout.len().min(MAX_ANSWER_BYTES + 1 - answer.len())]);
                stdout = &[];
            }
            Output::Report(read) => read(burst),
            Output::Pipe | Output::Terminal => {}
        }
        // Standard error goes last, so that the notice of a death is among the last words.
        for bytes in [stdout, &burst.stderr] {
            sink(bytes);
            last_words.extend(bytes);
            complaints.read(bytes);
        }
        last_words.drain(..last_words.len().saturating_sub(LAST_WORDS_BYTES));
    };
    while !running.streams.is_empty() {
        if running.read(&mut receive).or_infra("read a command's output")? {
            last_heard = Instant::now();
        } else if running.has_exited() {
            // Something that could not be killed holds the output open.
            let exited = Instant::now();
            while running.read(&mut receive).or_infra("read a command's output")? && exited.elapsed() < PATIENCE {}
            break;
        }
        if abort.is_cancelled() {
            return Err(Stop::Aborted);
        }
        if let Some(bound) = watch.check() {
            // What has hit a bound gets no time to take more.
            running.lifeline = None;
            stopped.get_or_insert((Ending::Bound(bound), Instant::now()));
        }
        match &stopped {
            None if started.elapsed() > limits.total => stopped = Some(running.stop(Ending::Timeout(limits.total))),
            None if last_heard.elapsed() > limits.silence => {
                stopped = Some(running.stop(Ending::Silence(limits.silence)));
            }
            Some((_, since)) if since.elapsed() > PATIENCE => break,
            Some((_, since)) if since.elapsed() > GRACE => running.lifeline = None,
            _ => {}
        }
    }
    let status = running.reap().or_infra("wait for a command")?;
    let last_words = String::from_utf8_lossy(last_words.make_contiguous()).into_owned();
    let mut finished = Finished { ending: Ending::of(status, &last_words), duration: started.elapsed(), last_words };
    if !has_started {
        return Err(if abort.is_cancelled() { Stop::Aborted } else { no_sandbox(&why_no_sandbox(&finished)) });
    }
    let hit = watch.conclude(&complaints, !finished.ok()).map(Ending::Bound);
    finished.ending = stopped.map(|(ending, _)| ending).or(hit).unwrap_or(finished.ending);
    Ok(finished)
}

/// A supervisor and the open ends of its output. Dropping it kills the command and waits for that.
struct Running {
    supervisor: Child,
    /// Closing it tells the supervisor to kill everything.
    lifeline: Option<PipeWriter>,
    /// Each with whether it is standard output alone.
    streams: Vec<(OwnedFd, bool)>,
    buffer: Vec<u8>,
}

impl Running {
    /// Takes the command by value, because it holds the write ends, which must close for the output to end.
    fn spawn(mut command: Command, output: &Output) -> io::Result<Self> {
        let pipe = || io::pipe().map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer)));
        let (reader, writer) = if matches!(output, Output::Terminal) { terminal()? } else { pipe()? };
        let mut streams = vec![(reader, false)];
        if matches!(output, Output::Answer(_) | Output::Report(_)) {
            let (reader, writer) = if matches!(output, Output::Report(_)) { terminal()? } else { pipe()? };
            streams.push((reader, true));
            command.stdout(writer);
        } else {
            command.stdout(writer.try_clone()?);
        }
        let (watched, lifeline) = io::pipe()?;
        let supervisor = command.stdin(watched).stderr(writer).spawn()?;
        Ok(Self { supervisor, lifeline: Some(lifeline), streams, buffer: vec![0; 64 << 10] })
    }

    /// Waits one tick at most, and says whether any stream had output or ended.
    fn read(&mut self, receive: &mut impl FnMut(&Burst)) -> io::Result<bool> {
        let (mut burst, mut was_heard) = (Burst::default(), false);
        while burst.stdout.len() + burst.stderr.len() < BURST_BYTES {
            let mut polled: Vec<_> = self.streams.iter().map(|(fd, _)| PollFd::new(fd, PollFlags::IN)).collect();
            let wait = if was_heard { Timespec::default() } else { TICK };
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
            was_heard = true;
        }
        receive(&burst);
        Ok(was_heard)
    }

    fn has_exited(&mut self) -> bool {
        !matches!(self.supervisor.try_wait(), Ok(None))
    }

    /// Asks every process of the command to end.
    fn stop(&mut self, why: Ending) -> (Ending, Instant) {
        if !self.has_exited() {
            // bubblewrap would die at once, and take the sandbox with it.
            let is_spared = |process: &family::Process| fs::read(process.path("comm")).is_ok_and(|it| it == b"bwrap\n");
            for process in family::family(Pid::from_child(&self.supervisor)).filter(|process| !is_spared(process)) {
                _ = rustix::process::kill_process(process.pid, Signal::TERM);
            }
        }
        (why, Instant::now())
    }

    /// Has whatever still runs killed, and waits for the supervisor.
    fn reap(&mut self) -> io::Result<ExitStatus> {
        self.lifeline = None;
        // A full pipe would block the supervisor's own last line.
        self.streams.clear();
        let began = Instant::now();
        loop {
            if let Some(status) = self.supervisor.try_wait()? {
                return Ok(status);
            }
            if began.elapsed() > PATIENCE {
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
