//! Keeps `docs/cli.md` equal to the commands' own help.

use clap::{Command, CommandFactory};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");
const INTRODUCTION: &str = "\
# Commands

This page is generated from `--help`; `UPDATE_DOCS=1 cargo test -p portbot --bin portbot` writes it again.

Every command that talks to a server also takes these. With `--json`, each prints one JSON object a line.

| Option | Variable | Without either |
| --- | --- | --- |
| `--server URL` | `PORTBOT_SERVER` | `git config portbot.server`, then the last `portbot login`, then the server that this user started last |
| `--token TOKEN` | `PORTBOT_TOKEN` | The admin token of the local server, or the one that `portbot login` saved for that server |
| `--data DIR` | `PORTBOT_DATA` | Names a local server by its data folder |
| `--project NAME` | `PORTBOT_PROJECT` | `git config portbot.project`, then `./portbot.toml`, then the server's only project |

`NO_COLOR` turns colours off. `PORTBOT_LOG=debug` makes the server and the worker log more.
";

fn leaves(command: &Command) -> Vec<Command> {
    let own = command.get_subcommands().filter(|child| child.get_name() != "help");
    own.flat_map(|child| if child.has_subcommands() { leaves(child) } else { vec![child.clone()] }).collect()
}

fn root() -> Command {
    let mut root = crate::Cli::command().term_width(110);
    root.build();
    root
}

fn section(command: Command) -> String {
    let name = command.get_bin_name().unwrap_or("portbot").to_owned();
    let is_common = |arg: &clap::Arg| arg.is_global_set() || arg.get_id() == "help";
    let help =
        command.mut_args(|arg| if is_common(&arg) { arg.hide(true) } else { arg.hide_env_values(true) }).render_help();
    format!(
        "\n## {name}\n\n```text\n{}\n```\n",
        help.to_string().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    )
}

#[test]
fn the_reference_is_up_to_date() {
    let sections: String = [root()].into_iter().chain(leaves(&root())).map(section).collect();
    let reference = format!("{INTRODUCTION}{sections}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PATH, &reference).unwrap();
    }
    assert!(
        std::fs::read_to_string(PATH).unwrap() == reference,
        "docs/cli.md is stale; run this test with UPDATE_DOCS=1"
    );
}

#[test]
fn every_command_has_an_example() {
    for command in leaves(&root()) {
        let (name, after) = (command.get_bin_name().unwrap(), command.get_after_help().map(ToString::to_string));
        assert!(after.is_some_and(|text| text.contains(name)), "`{name} --help` has no example");
    }
}
