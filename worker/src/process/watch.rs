//! What the worker keeps an eye on while a step runs: its sandbox's start, its bounds and its disk.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use tokio_util::sync::CancellationToken;

use super::bounds::{Bound, Bounds, Gauge};
use super::disk::{Complaints, Disk, UNSEEN_BYTES};
use super::{Finished, start};

/// A sandbox runs this before anything else. It says that it has started, and waits to be let go.
pub const ANNOUNCE_START: &str = "echo >&9; read -r _ <&9; exec 9>&-";
const START_DESCRIPTOR: i32 = 9;
const LONGEST_START: Duration = Duration::from_secs(120);

/// A [`supervised`](super::supervised) command, and what to watch while it runs.
pub struct Watched {
    pub command: Command,
    /// For a command in the sandbox.
    pub bounds: Option<Bounds>,
    pub disk: Option<Arc<Disk>>,
}

impl From<Command> for Watched {
    fn from(command: Command) -> Self {
        Self { command, bounds: None, disk: None }
    }
}

pub struct Watch {
    sandbox: Option<(UnixStream, Gauge)>,
    disk: Option<Arc<Disk>>,
}

impl Watch {
    pub fn set_up(Watched { mut command, bounds, disk }: Watched) -> io::Result<(Self, Command)> {
        let mut sandbox = None;
        if let Some(bounds) = bounds {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(Duration::from_millis(50)))?;
            sandbox = Some((ours, Gauge::new(&mut command, bounds)?));
            start::pass_as(&mut command, theirs.into(), START_DESCRIPTOR);
        }
        Ok((Self { sandbox, disk }, command))
    }

    /// False if there is a sandbox, and it did not start. No step can fake that, as it could bubblewrap's words.
    pub fn await_start(&mut self, supervisor: Pid, abort: &CancellationToken) -> bool {
        let (Some((socket, gauge)), began) = (&mut self.sandbox, Instant::now()) else { return true };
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
            gauge.attach(supervisor);
            _ = socket.shutdown(Shutdown::Both);
        }
        has_started
    }

    /// The bound that the running command has hit, if any.
    pub fn check(&mut self) -> Option<Bound> {
        self.disk.iter().for_each(|disk| disk.look());
        self.sandbox.as_mut()?.1.check()
    }

    /// The bound that the command turns out to have hit. A lack of space is put down to `/tmp` or to the disk,
    /// whichever came nearer to being full.
    pub fn conclude(&mut self, complaints: &Complaints, has_failed: bool) -> Option<Bound> {
        if let Some((_, gauge)) = &mut self.sandbox {
            if let Some(hit) = gauge.check_last() {
                return Some(hit);
            }
            let (bound, most) = gauge.tmp();
            let on_disk = self.disk.as_ref().map_or(u64::MAX, |disk| disk.least_free());
            if complaints.no_space && bound - most < on_disk.min(UNSEEN_BYTES) && (has_failed || most > bound / 2) {
                return Some(Bound::Tmp(bound));
            }
        }
        self.disk.iter().for_each(|disk| disk.hear(complaints));
        None
    }
}

/// The last words of a sandbox that did not start, and the cure.
pub fn why_no_sandbox(finished: &Finished) -> String {
    let why = finished.why();
    // What bubblewrap says in a user namespace where AppArmor has left it no rights.
    let is_apparmor =
        ["uid map: Permission denied", "RTM_NEWADDR: Operation not permitted"].iter().any(|it| why.contains(it));
    let cure = match is_apparmor {
        true => {
            "AppArmor restricts user namespaces, as on Ubuntu 24.04: as root, put `abi <abi/4.0>, profile bwrap \
             /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap and load it with `apparmor_parser \
             --replace`, or run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
        }
        false => "allow this user or container to create user, mount, process and network namespaces",
    };
    format!("{why}; {cure}")
}
