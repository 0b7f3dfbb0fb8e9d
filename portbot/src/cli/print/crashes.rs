//! What a debugger found in a crash or a timeout.

use std::io::Result;

use portbot_model::Outcome;
use portbot_model::api::Crash;

use crate::cli::output;
use crate::cli::wording::with_variant;

pub fn print_crash(crash: &Crash) -> Result<()> {
    output::line(format!("\n{}: {}", with_variant(&crash.test, &crash.variant), crash.detail))?;
    output::fields([
        ("Note", crash.notes.join("\n")),
        ("Command", crash.command.clone()),
        ("Instructions", crash.disassembly.clone()),
        (if crash.outcome == Outcome::Timeout { "Threads" } else { "Backtrace" }, crash.backtrace.clone()),
        ("Registers", crash.registers.clone()),
        ("Artifacts", crash.artifacts.join(", ")),
    ])
}
