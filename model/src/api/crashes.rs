//! What a debugger found where a test crashed or hung.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Outcome;
use crate::text::{one_line, printable, truncate};

/// A run explains its first crashes and timeouts, up to this many.
pub const MAX_CRASHES_PER_RUN: usize = 20;
const MAX_LISTING_CHARS: usize = 50_000;
const MAX_LINE_CHARS: usize = 2000;
const MAX_LINES: usize = 10;

/// One crash or timeout under QEMU. A part that could not be found is empty, and `notes` says why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Crash {
    /// `suite/name`, or the suite alone where the test is not known.
    pub test: String,
    pub variant: String,
    pub outcome: Outcome,
    /// The signal, where it came, and the assertion that was printed before it.
    pub detail: String,
    /// The start of the program's command line.
    pub command: String,
    /// The faulting instruction.
    pub instruction: String,
    /// That instruction, marked with `=>`, among its neighbours.
    pub disassembly: String,
    /// Of the thread that crashed, or for a timeout of every thread.
    pub backtrace: String,
    pub registers: String,
    /// The names of its core and its program among the job's artifacts.
    pub artifacts: Vec<String>,
    /// What the worker lacks, and any known fault of its emulator.
    pub notes: Vec<String>,
}

impl Crash {
    /// A crash of which nothing more is known yet.
    pub fn new(test: String, variant: String, outcome: Outcome, detail: String) -> Self {
        let (command, instruction, disassembly, backtrace, registers, artifacts, notes) = Default::default();
        Self {
            test,
            variant,
            outcome,
            detail,
            command,
            instruction,
            disassembly,
            backtrace,
            registers,
            artifacts,
            notes,
        }
    }

    /// Cuts every text to its limit, and replaces its control characters.
    pub fn tidy(&mut self) {
        self.artifacts.truncate(MAX_LINES);
        self.notes.truncate(MAX_LINES);
        let lines = [&mut self.test, &mut self.variant, &mut self.detail, &mut self.command, &mut self.instruction];
        for line in lines.into_iter().chain(&mut self.artifacts).chain(&mut self.notes) {
            *line = one_line(&truncate(line, MAX_LINE_CHARS));
        }
        for listing in [&mut self.disassembly, &mut self.backtrace, &mut self.registers] {
            *listing = printable(&truncate(listing, MAX_LISTING_CHARS));
        }
    }
}

/// A crash's detail: `SIGABRT in function: assertion`. Either of the last two parts may be empty.
pub fn crash_detail(signal: &str, place: &str, assertion: &str) -> String {
    let part = |separator: &str, text: &str| if text.is_empty() { String::new() } else { format!("{separator}{text}") };
    format!("{signal}{}{}", part(" in ", &place.replace(": ", ":")), part(": ", assertion))
}

/// The signal, the place and the assertion, if `detail` is a [`crash_detail`].
pub fn split_crash_detail(detail: &str) -> Option<(&str, &str, &str)> {
    let (head, assertion) = detail.split_once(": ").unwrap_or((detail, ""));
    let (signal, place) = head.split_once(" in ").unwrap_or((head, ""));
    let is_signal = signal.starts_with("SIG") && signal.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_signal.then_some((signal, place, assertion))
}
