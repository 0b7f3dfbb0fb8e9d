//! Works out how a command ended, from its exit status and the end of its output.

use std::fmt;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use portbot_model::Outcome;
use portbot_model::api::crash_detail;
use portbot_model::config::Interval;
use portbot_model::text::{one_line, truncate};
use regex::Regex;
use rustix::process::Signal;

use super::assertion::assertion;
use super::bounds::Bound;

/// Each signal, its name, and what a shell or QEMU prints when a process dies of it.
const SIGNALS: &[(Signal, &str, &str)] = &[
    (Signal::HUP, "SIGHUP", "Hangup"),
    (Signal::QUIT, "SIGQUIT", "Quit"),
    (Signal::ILL, "SIGILL", "Illegal instruction"),
    (Signal::TRAP, "SIGTRAP", "Trace/breakpoint trap"),
    (Signal::ABORT, "SIGABRT", "Abort"),
    (Signal::BUS, "SIGBUS", "Bus error"),
    (Signal::FPE, "SIGFPE", "Floating point exception"),
    (Signal::KILL, "SIGKILL", "Killed"),
    (Signal::USR1, "SIGUSR1", "User defined signal 1"),
    (Signal::SEGV, "SIGSEGV", "Segmentation fault"),
    (Signal::USR2, "SIGUSR2", "User defined signal 2"),
    (Signal::ALARM, "SIGALRM", "Alarm clock"),
    (Signal::TERM, "SIGTERM", "Terminated"),
    (Signal::XCPU, "SIGXCPU", "CPU time limit exceeded"),
    (Signal::XFSZ, "SIGXFSZ", "File size limit exceeded"),
    (Signal::PROF, "SIGPROF", "Profiling timer expired"),
    (Signal::SYS, "SIGSYS", "Bad system call"),
];

/// How many of the last lines to search for a signal's message. A script may print more as it cleans up.
const NOTICE_LINES: usize = 5;
const ERROR_LINE_CHARS: usize = 300;
const QEMU_NOTICE: &str = "qemu: uncaught target signal";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exit(i32),
    /// With the signal's name.
    Crash(&'static str),
    Timeout(Duration),
    Silence(Duration),
    Bound(Bound),
}

fn signal(number: i32) -> Option<(&'static str, &'static str)> {
    SIGNALS.iter().find(|(signal, ..)| signal.as_raw() == number).map(|&(_, name, notice)| (name, notice))
}

pub fn signal_name(number: i32) -> &'static str {
    signal(number).map_or("a signal", |(name, _)| name)
}

fn last_lines(output: &str) -> impl Iterator<Item = &str> {
    output.lines().rev().filter(|line| !line.trim().is_empty()).take(NOTICE_LINES)
}

impl Ending {
    /// A shell reports signal N as status 128 + N, but a program can exit with that status too. So it is a crash only
    /// if the output also ends with the signal's message. The message alone is not enough: a passing test may print
    /// one.
    pub(super) fn of(status: ExitStatus, output_tail: &str) -> Self {
        let Some(code) = status.code() else {
            return Self::Crash(signal_name(status.signal().unwrap_or(0)));
        };
        match signal(code - 128) {
            Some((name, notice)) if last_lines(output_tail).any(|line| line.contains(notice)) => Self::Crash(name),
            _ => Self::Exit(code),
        }
    }

    /// The same for another machine, whose `kill -l` says `signal` of the status. Its two streams come in any order, so
    /// each of `tails` is searched.
    pub fn of_relayed(code: i32, signal: &str, tails: [&str; 2]) -> Self {
        let found = SIGNALS.iter().find(|(_, name, notice)| {
            name.strip_prefix("SIG") == Some(signal)
                && tails.into_iter().flat_map(last_lines).any(|it| it.contains(notice))
        });
        found.map_or(Self::Exit(code), |&(_, name, _)| Self::Crash(name))
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Exit(0) => Outcome::Pass,
            Self::Exit(_) => Outcome::Fail,
            Self::Crash(_) | Self::Bound(_) => Outcome::Crash,
            Self::Timeout(_) | Self::Silence(_) => Outcome::Timeout,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exit(code) => write!(f, "exit status {code}"),
            Self::Crash(signal) => f.write_str(signal),
            Self::Timeout(limit) => write!(f, "timed out after {}", Interval(limit)),
            Self::Bound(bound) => bound.fmt(f),
            Self::Silence(limit) => write!(f, "printed nothing for {}", Interval(limit)),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub ending: Ending,
    pub duration: Duration,
    /// The end of its output.
    pub output_tail: String,
    /// The sandbox's `/tmp`, if it may hold cores.
    pub tmp: Option<Arc<File>>,
}

impl Finished {
    pub fn ok(&self) -> bool {
        self.ending == Ending::Exit(0)
    }

    /// One line that says why the command failed.
    pub fn failure_reason(&self) -> String {
        match self.ending {
            Ending::Exit(_) => error_line(&self.output_tail).unwrap_or_else(|| format!("{}, no output", self.ending)),
            ending => self.detail(ending, usize::MAX),
        }
    }

    /// Words `ending`, with any assertion in the last `bytes` of the output if it is a crash.
    pub fn detail(&self, ending: Ending, bytes: usize) -> String {
        let Ending::Crash(signal) = ending else { return ending.to_string() };
        let tail = &self.output_tail.as_bytes()[self.output_tail.len().saturating_sub(bytes)..];
        let lines = Vec::from_iter(String::from_utf8_lossy(tail).lines().map(tidy));
        crash_detail(signal, "", &assertion(&lines).unwrap_or_default())
    }

    /// QEMU 7.2 may write a core and then not report the signal. This stands in for its report, if the exit status
    /// is that signal's. Otherwise the core may be of a child that was meant to die.
    pub fn restore_notice(&mut self, number: i32) {
        if let (Ending::Exit(code), Some((_, words))) = (self.ending, signal(number))
            && code == 128 + number
            && !self.output_tail.contains(QEMU_NOTICE)
        {
            self.output_tail += &format!("\n{QEMU_NOTICE} {number} ({words})\n");
            self.ending = Ending::of(ExitStatus::from_raw(code << 8), &self.output_tail);
        }
    }

    /// The signal that QEMU last reported, for when a pipeline or `make` has hidden the exit status. Trust it only with
    /// another sign of a crash, such as a truncated report.
    pub fn hidden_crash(&self) -> Option<Ending> {
        let notice = last_lines(&self.output_tail).find(|line| line.contains(QEMU_NOTICE))?;
        // Match the signal's description, since its number is the guest's.
        SIGNALS.iter().find(|(.., words)| notice.contains(words)).map(|&(_, name, _)| Ending::Crash(name))
    }

    /// The crash that a failing exit status may stand for, where a wrapper has dropped the notice or the status.
    pub fn possible_crash(&self) -> Option<Ending> {
        let Ending::Exit(code @ 1..) = self.ending else { return None };
        signal(code - 128).map(|(name, _)| Ending::Crash(name)).or_else(|| self.hidden_crash())
    }

    /// QEMU's error, if it could not load the program: the loader is missing, or the architecture is wrong.
    pub fn emulator_failure(&self) -> Option<String> {
        static LOAD_ERROR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^qemu-[\w-]+: .*(Could not open '|Invalid ELF image|Unable to reserve)").expect("it is valid")
        });
        let last = last_lines(&self.output_tail).next()?;
        (matches!(self.ending, Ending::Exit(1 | 255)) && LOAD_ERROR.is_match(last)).then(|| tidy(last))
    }
}

/// The line most likely to explain a failure: the first compiler or assertion error, else the first line that mentions
/// a failure, else the last line.
fn error_line(output: &str) -> Option<String> {
    static KINDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i-u)undefined reference|\berror(\[\w+\])?: |\bfatal: |(check|assertion)\b[ -~]*\bfailed|panicked at",
            r"(?i-u)\b(fail|failed|failure|not ok|error|expected|mismatch|not found|exception)\b",
        ]
        .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let lines: Vec<String> = output.lines().map(tidy).filter(|line| !line.is_empty()).collect();
    KINDS.iter().find_map(|kind| lines.iter().find(|line| kind.is_match(line))).or(lines.last()).cloned()
}

pub(super) fn tidy(line: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[A-Za-z]").expect("it is valid"));
    one_line(&truncate(COLOUR.replace_all(line, "").trim(), ERROR_LINE_CHARS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_makes_a_crash_only_of_its_signals_exit_status() {
        let after_a_core = |code| {
            let output_tail = "1 test failed".to_owned();
            let mut finished =
                Finished { ending: Ending::Exit(code), duration: Duration::ZERO, output_tail, tmp: None };
            finished.restore_notice(Signal::SEGV.as_raw());
            (finished.ending, finished.hidden_crash())
        };
        assert_eq!(after_a_core(139), (Ending::Crash("SIGSEGV"), Some(Ending::Crash("SIGSEGV"))));
        for code in [0, 1, 134] {
            assert_eq!(after_a_core(code), (Ending::Exit(code), None));
        }
    }

    #[test]
    fn the_error_line_is_the_first_cause() {
        let link = "a.c: warning: failed to inline\na.c:(.text+0x1): undefined reference to `f'\ncollect2: error: ld\n";
        assert_eq!(error_line(link).unwrap(), "a.c:(.text+0x1): undefined reference to `f'");
        assert_eq!(error_line("begin\n\x1b[31mcase 3 failed\x1b[0m\nend\n").unwrap(), "case 3 failed");
        assert_eq!(error_line("one\ntwo\n\n").unwrap(), "two");
        assert_eq!(error_line(" \n"), None);
    }
}
