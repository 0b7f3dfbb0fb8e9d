//! Runs gdb on a core. A step wrote the core and the program, so gdb gets that step's sandbox.

use std::path::Path;
use std::time::Duration;

use portbot_model::config::Step;
use tokio_util::sync::CancellationToken;

use super::listing::{Listing, commands};
use crate::error::Result;
use crate::exec::{Shell, Variables};
use crate::process::{self, Limits, Output};
use crate::programs::script_text;

pub const GDB: &str = "gdb-multiarch";
const TIMEOUT: Duration = Duration::from_secs(180);

/// Why this shell cannot run gdb, if it cannot.
pub fn problem_with_gdb(shell: &Shell, step: &Step) -> Option<String> {
    match shell.find(GDB).and_then(|path| path.canonicalize().ok()) {
        None => Some(format!("{GDB} is not installed; install the package {GDB}")),
        Some(path) if shell.is_sandboxed(step) && !shell.sandbox.shows(&path) => {
            Some(format!("the sandbox does not show {}; add its folder to `read` in [sandbox]", path.display()))
        }
        Some(_) => None,
    }
}

/// Where the emulator finds the target's libraries.
pub fn sysroot(shell: &Shell, step: &Step, variables: &Variables) -> String {
    let emulator = shell.value("EMULATOR", step, variables).unwrap_or_default();
    let wrapper = shell.find(emulator).and_then(|program| script_text(&program)).unwrap_or_default();
    let option = emulator.split_whitespace().chain(wrapper.split_whitespace()).skip_while(|word| *word != "-L").nth(1);
    option.or(shell.value("QEMU_LD_PREFIX", step, variables)).unwrap_or("/").trim_matches(['"', '\'']).to_owned()
}

pub struct Gdb<'a> {
    pub shell: &'a Shell,
    pub step: &'a Step,
    pub sysroot: String,
    pub abort: &'a CancellationToken,
}

impl Gdb<'_> {
    /// The inner error says why gdb found nothing.
    pub fn examine(
        &self,
        core: &Path,
        program: Option<&Path>,
        all_threads: bool,
    ) -> Result<std::result::Result<Listing, String>> {
        // A library that is not under the sysroot is looked for at its own path.
        let settings = r#"-iex "set sysroot $SYSROOT" -iex 'set solib-search-path /:.' -iex 'set auto-load off'"#;
        let commands = String::from_iter(commands(all_threads).map(|command| format!(" -ex '{command}'")));
        let script = format!(r#"{GDB} -nx -batch {settings} ${{PROGRAM:+--se "$PROGRAM"}} --core "$CORE"{commands}"#);
        let paths =
            [("CORE", core), ("PROGRAM", program.unwrap_or(Path::new(""))), ("SYSROOT", Path::new(&self.sysroot))];
        let variables = Variables::from(paths.map(|(name, path)| (name.to_owned(), path.display().to_string())));
        let step = Step { network: false, env: Variables::new(), ..self.step.clone() };
        let command = self.shell.command(&step, &script, &variables);
        let mut printed = Vec::new();
        let finished =
            process::run(command, Output::Capture(&mut printed), Limits::total(TIMEOUT), self.abort, &mut |_| {})?;
        let listing = Listing::parse(&String::from_utf8_lossy(&printed), program.is_some());
        Ok(listing.ok_or_else(|| {
            format!("there is no backtrace, since {GDB} cannot read the core: {}", finished.failure_reason())
        }))
    }
}
