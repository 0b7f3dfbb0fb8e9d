//! Monitors a running step: whether its sandbox starts, its bounds, and its disk.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use tokio_util::sync::CancellationToken;

use super::bounds::{Bound, Bounds, BoundsMeter};
use super::cores::{CoreLimits, forbid_cores};
use super::disk::{Disk, MAX_BYTES_BETWEEN_SAMPLES, SpaceErrors};
use super::nice::Niceness;
use super::relay::Relay;
use super::{Finished, start};

/// A sandbox runs this first. It tells the worker that it has started, and waits for the worker to close the socket.
pub const ANNOUNCE_START: &str = "echo >&9; read -r _ <&9; exec 9>&-";
const START_DESCRIPTOR: i32 = 9;
const LONGEST_START: Duration = Duration::from_secs(120);

/// A [`supervised`](super::supervised) command, and what to watch while it runs.
pub struct MonitoredCommand {
    pub command: Command,
    /// For a command in the sandbox.
    pub bounds: Option<Bounds>,
    pub disk: Option<Arc<Disk>>,
    /// If set, a crash leaves a core, and so does an emulator that times out.
    pub cores: Option<CoreLimits>,
    /// For a command that runs on another machine.
    pub relay: Option<Box<dyn Relay>>,
}

impl From<Command> for MonitoredCommand {
    fn from(command: Command) -> Self {
        Self { command, bounds: None, disk: None, cores: None, relay: None }
    }
}

pub struct Monitor {
    sandbox: Option<(UnixStream, BoundsMeter)>,
    disk: Option<Arc<Disk>>,
    niceness: Niceness,
    /// Unset once cores have taken too much room.
    pub cores: Option<CoreLimits>,
}

impl Monitor {
    pub fn set_up(
        MonitoredCommand { mut command, bounds, disk, cores, .. }: MonitoredCommand,
    ) -> io::Result<(Self, Command)> {
        let mut sandbox = None;
        if let Some(bounds) = bounds {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(Duration::from_millis(50)))?;
            sandbox = Some((ours, BoundsMeter::new(&mut command, bounds)?));
            start::pass_as(&mut command, theirs.into(), START_DESCRIPTOR);
        }
        if let Some(cores) = cores {
            start::allow_cores(&mut command, cores.max_bytes);
        }
        Ok((Self { sandbox, disk, niceness: Niceness::of_worker(), cores }, command))
    }

    /// Returns false if the sandbox did not start. This uses a socket because a step could print bubblewrap's error
    /// messages itself.
    pub fn await_start(&mut self, supervisor: Pid, abort: &CancellationToken) -> bool {
        let Some((socket, meter)) = &mut self.sandbox else {
            self.niceness.apply(supervisor);
            return true;
        };
        let began = Instant::now();
        let has_started = loop {
            match socket.read(&mut [0]) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    if abort.is_cancelled() || began.elapsed() > LONGEST_START {
                        break false;
                    }
                }
                read => break read.is_ok_and(|count| count == 1),
            }
        };
        if has_started {
            meter.attach(supervisor);
            self.niceness.apply(supervisor);
            _ = socket.shutdown(Shutdown::Both);
        }
        has_started
    }

    /// The bound that the running command has hit, if any.
    pub fn check(&mut self, supervisor: Pid) -> Option<Bound> {
        self.niceness.apply(supervisor);
        let free = self.disk.as_ref().map_or(u64::MAX, |disk| disk.sample());
        let fills_tmp =
            self.sandbox.as_ref().map(|(_, meter)| meter.tmp()).is_some_and(|(bound, most)| most > bound / 2);
        if self.cores.take_if(|cores| free < cores.min_free || fills_tmp).is_some() {
            forbid_cores(supervisor);
        }
        self.sandbox.as_mut()?.1.check()
    }

    /// The sandbox's `/tmp`, if it may hold cores.
    pub fn tmp_with_cores(&self) -> Option<Arc<File>> {
        self.cores.and(self.sandbox.as_ref())?.1.open_tmp().map(Arc::new)
    }

    /// The bound that the finished command hit, if any. An out-of-space error is attributed to `/tmp` or to the disk,
    /// whichever came closer to being full.
    pub fn conclude(&mut self, space_errors: &SpaceErrors, has_failed: bool) -> Option<Bound> {
        if let Some((_, meter)) = &mut self.sandbox {
            if let Some(hit) = meter.check_last() {
                return Some(hit);
            }
            let (bound, most) = meter.tmp();
            let on_disk = self.disk.as_ref().map_or(u64::MAX, |disk| disk.least_free());
            if space_errors.no_space
                && bound - most < on_disk.min(MAX_BYTES_BETWEEN_SAMPLES)
                && (has_failed || most > bound / 2)
            {
                return Some(Bound::Tmp(bound));
            }
        }
        self.disk.iter().for_each(|disk| disk.record_errors(space_errors));
        None
    }
}

/// The error of a sandbox that did not start, with a hint.
pub fn why_no_sandbox(finished: &Finished) -> String {
    let why = finished.failure_reason();
    // What bubblewrap says in a user namespace where AppArmor has left it no rights.
    let is_apparmor =
        ["uid map: Permission denied", "RTM_NEWADDR: Operation not permitted"].iter().any(|it| why.contains(it));
    let hint = match is_apparmor {
        true => {
            "AppArmor restricts user namespaces, as on Ubuntu 24.04: as root, put `abi <abi/4.0>, profile bwrap \
             /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap and load it with `apparmor_parser \
             --replace`, or run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
        }
        false => "allow this user or container to create user, mount, process and network namespaces",
    };
    format!("{why}; {hint}")
}
