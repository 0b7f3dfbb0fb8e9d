//! Shows a server's commands before they first run on this machine.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdin};

use anstream::{eprint, eprintln};
use anyhow::{Context, Result, ensure};
use portbot_model::api::Lease;
use portbot_model::config::Step;
use portbot_model::text::{one_line, printable};
use sha2::{Digest, Sha256};

use crate::cli::home;

/// Asks again whenever anything that it shows has changed.
pub fn require(server: &str, lease: &Lease, is_given: bool) -> Result<()> {
    let text = printable(&describe(server, lease));
    let folder = home::agreed_commands_folder()?;
    let record = folder.join(hex::encode(Sha256::digest(&text)));
    if record.exists() {
        return Ok(());
    }
    eprintln!("{text}");
    if !is_given {
        ensure!(stdin().is_terminal(), "nothing was run; read these commands, and add --yes to run them");
        eprint!("Run them? [y/N] ");
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was run");
    }
    let saved = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&record, ""));
    saved.with_context(|| format!("cannot write to {}", folder.display()))
}

/// Everything of the server's that decides what runs, and what it can reach.
fn describe(server: &str, Lease { project, plan, patch, .. }: &Lease) -> String {
    let target = &plan.target;
    let variables = |env: &BTreeMap<String, String>| {
        String::from_iter(env.iter().map(|(name, value)| format!("    {}\n", one_line(&format!("{name}={value}")))))
    };
    let command = |text: &str| format!("    $ {}\n", text.trim_end().replace('\n', "\n      "));
    let step = |name: &str, step: &Step| {
        let place = match (step.sandbox, step.network) {
            (false, _) => "WITHOUT A SANDBOX",
            (true, true) => "in the sandbox, with the network",
            (true, false) => "in the sandbox",
        };
        format!("  {name}, {place}\n{}{}", variables(&step.env), command(&step.run))
    };
    let tools = [("CC", &target.cc), ("CXX", &target.cxx), ("CFLAGS", &target.cflags), ("EMULATOR", &target.emulator)];
    let mut text = format!("{server} has these commands for {project} on {}:\n\n", target.name);
    text += &variables(&tools.map(|(name, value)| (name.to_owned(), value.clone())).into());
    text += &variables(&target.env);
    text.extend(target.check.iter().map(|check| format!("  check\n{}", command(check))));
    text.extend(plan.prepare.iter().map(|prepare| step("prepare", prepare)));
    text.extend(plan.build.iter().map(|build| step("build", build)));
    for suite in &plan.suites {
        text +=
            &step(&suite.name, &Step { sandbox: suite.step.sandbox && target.remote.is_none(), ..suite.step.clone() });
        text.extend(suite.list.as_deref().map(command));
        for variant in suite.variants.iter().filter(|variant| !variant.name.is_empty()) {
            text += &format!("    {}: FLAGS={}\n{}", variant.name, one_line(&variant.flags), variables(&variant.env));
        }
    }
    let on_board = |url| format!("  The check and the suites run WITHOUT A SANDBOX on {url}, by your own ssh.\n");
    text.extend(target.remote.iter().map(|remote| on_board(one_line(&remote.url))));
    text.extend(plan.readable.iter().map(|folder| format!("  The sandbox can read {folder}.\n")));
    text.extend(patch.as_ref().map(|_| "  They run a tried patch, which upstream has not accepted.\n"));
    text
}
