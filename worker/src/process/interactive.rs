//! Connects a person's terminal to a command's own, so that the sandbox never holds the real one.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::termios::{OptionalActions, OutputModes, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

const END_OF_FILE: u8 = 4;

/// Passes on every key as it is typed, Ctrl-C too, until it is dropped.
pub struct RawInput(Termios);

impl RawInput {
    /// `None` if standard input is no terminal.
    pub fn begin() -> Option<Self> {
        let usual = tcgetattr(io::stdin()).ok()?;
        let mut raw = usual.clone();
        raw.make_raw();
        raw.output_modes = usual.output_modes;
        tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok().map(|()| Self(usual))
    }
}

impl Drop for RawInput {
    fn drop(&mut self) {
        _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// Copies this process's standard input to a new terminal, for as long as either lasts.
pub(super) fn attach((ours, theirs): (OwnedFd, OwnedFd)) -> io::Result<(OwnedFd, OwnedFd)> {
    if let Ok(size) = tcgetwinsize(io::stdout()) {
        tcsetwinsize(&ours, size)?;
        let mut modes = tcgetattr(&theirs)?;
        modes.output_modes.insert(OutputModes::OPOST);
        tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    }
    let mut keyboard = File::from(ours.try_clone()?);
    std::thread::Builder::new().spawn(move || {
        _ = io::copy(&mut io::stdin(), &mut keyboard);
        // A terminal has no lasting end of file, and a line editor loses one that was typed before it asked.
        while keyboard.write_all(&[END_OF_FILE]).is_ok() {
            std::thread::sleep(Duration::from_millis(200));
        }
    })?;
    Ok((ours, theirs))
}
