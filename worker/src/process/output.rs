//! The ways in which a command's output is read.

use super::descendants::OpenFiles;

/// Where a command's output goes on its way to the sink.
pub enum Output<'a> {
    Pipe,
    /// A pipe, for a command whose files are kept. If it is stopped, this gets those that it had open for writing. An
    /// abort too gives it time to clean up, as make does.
    Build(&'a mut Option<OpenFiles>),
    /// Programs flush each line to a terminal, so a crash loses nothing that was printed.
    Terminal,
    /// A terminal that also gets this process's standard input, for a person to work in.
    Interactive,
    /// Standard output is collected here. Only standard error reaches the sink.
    Capture(&'a mut Vec<u8>),
    /// Standard output is a test report, on its own terminal. Both streams reach the sink, and this callback gets them
    /// separately.
    Report(&'a mut dyn FnMut(&Burst)),
}

/// The output that was ready to read at one time. The order of its two streams is unknown.
#[derive(Default)]
pub struct Burst {
    pub stdout: Vec<u8>,
    /// Includes standard output, unless that has its own stream.
    pub stderr: Vec<u8>,
}
