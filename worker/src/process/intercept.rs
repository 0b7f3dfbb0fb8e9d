//! Stops a command's processes whenever they start a program, and has a thread of the worker allow or refuse that.
//!
//! It uses seccomp's user notification. That is no barrier to hostile code, which the sandbox is for.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::LazyLock;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};

use super::start;

pub static CAN_INTERCEPT: LazyLock<bool> = LazyLock::new(|| {
    let mut sh = Command::new("/bin/sh");
    intercept_execs(&mut sh, |_| false);
    sh.args(["-c", ":"]).status().is_ok_and(|status| status.success())
});

/// `execve` fails with "Exec format error" in each process whose id `refuses` is true of.
pub fn intercept_execs(command: &mut Command, refuses: fn(u32) -> bool) {
    let socket = UnixStream::pair().and_then(|(ours, theirs)| {
        // The thread ends with the command's last process, or when the command is dropped without being started.
        let serve = move || start::receive_listener(&ours).and_then(|listener| answer_execs(&listener, refuses));
        std::thread::Builder::new().spawn(serve).map(|_| theirs)
    });
    start::send_listener(command, socket.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO)));
}

fn answer_execs(listener: &OwnedFd, refuses: fn(u32) -> bool) -> io::Result<()> {
    loop {
        let mut polled = [PollFd::new(listener, PollFlags::IN)];
        retry_on_intr(|| poll(&mut polled, None))?;
        if polled[0].revents().contains(PollFlags::HUP) {
            return Ok(());
        }
        match start::answer_exec(listener.as_fd(), refuses) {
            // The caller was killed meanwhile.
            Err(Errno::NOENT) => {}
            answered => answered?,
        }
    }
}
