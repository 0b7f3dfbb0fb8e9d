//! Keeps `docs/cli.md` equal to the commands' own help.

use clap::{Arg, Command, CommandFactory};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");
const INTRODUCTION: &str = "\
# Commands

This page is generated from `--help`; `UPDATE_DOCS=1 scripts/test up_to_date` writes it again.

The commands that talk to a server share these options. A line under each command names those that it takes.

| Option | Variable | Without either |
| --- | --- | --- |
| `--server URL` | `PORTBOT_SERVER` | `git config portbot.server`, then the last `portbot login`, then the server that this user started last |
| `--token TOKEN` | `PORTBOT_TOKEN` | The admin token of the local server, or the one that `portbot login` saved for that server |
| `--token-file FILE` | `PORTBOT_TOKEN_FILE` | As for `--token`, which wins if both are given |
| `--data DIR` | `PORTBOT_DATA` | Names a local server by its data folder |
| `--project NAME` | `PORTBOT_PROJECT` | `git config portbot.project`, then `./portbot.toml`, then the server's only project |
| `--branch NAME` | | The project's default [branch](branches.md) |

A word such as `in_review` may be typed in any letter case, and with `-` for `_`. `NO_COLOR` turns colours off. `PORTBOT_LOG=debug` makes the server and the worker log more.
";

/// A command and all those below it.
fn with_descendants(command: &Command) -> Vec<Command> {
    let children = command.get_subcommands().filter(|child| child.get_name() != "help");
    [command.clone()].into_iter().chain(children.flat_map(with_descendants)).collect()
}

fn root() -> Command {
    let mut root = crate::commands::Cli::command().term_width(110);
    root.build();
    root
}

fn is_in_introduction(arg: &Arg) -> bool {
    arg.is_global_set() && arg.get_long().is_some_and(|long| INTRODUCTION.contains(&format!("| `--{long} ")))
}

/// The whole text of `--help`, in the tighter layout of `-h`.
fn section(command: Command) -> String {
    let name = command.get_bin_name().unwrap_or("portbot").to_owned();
    let shared = command.get_arguments().filter(|arg| is_in_introduction(arg));
    let shared: Vec<String> = shared.filter_map(|arg| Some(format!("`--{}`", arg.get_long()?))).collect();
    let also = if shared.is_empty() { String::new() } else { format!("\nAlso takes {}.\n", shared.join(", ")) };

    let about = command.get_long_about().or(command.get_about()).cloned().unwrap_or_default();
    let in_full = |arg: Arg| {
        let is_hidden = is_in_introduction(&arg) || arg.get_id() == "help";
        let help = arg.get_long_help().or(arg.get_help()).cloned().unwrap_or_default();
        arg.help(help).hide(is_hidden).hide_env_values(true)
    };
    let help = command.about(about).mut_args(in_full).render_help().to_string();
    let help = help.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    format!("\n## {name}\n\n```text\n{help}\n```\n{also}")
}

#[test]
fn the_reference_is_up_to_date() {
    let sections: String = with_descendants(&root()).into_iter().map(section).collect();
    let reference = format!("{INTRODUCTION}{sections}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PATH, &reference).unwrap();
    }
    assert!(
        std::fs::read_to_string(PATH).unwrap() == reference,
        "docs/cli.md is stale; run `UPDATE_DOCS=1 scripts/test up_to_date`"
    );
}

#[test]
fn the_reference_has_every_option_and_all_of_the_description() {
    let words = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for command in with_descendants(&root()) {
        let section = words(section(command.clone()));
        let flags = command.get_arguments().filter_map(Arg::get_long).filter(|long| *long != "help");
        let about = command.get_long_about().or(command.get_about()).map(ToString::to_string);
        for part in flags.map(|long| format!("--{long}")).chain(about.map(words)) {
            assert!(section.contains(&part), "`{part}` is missing from: {section}");
        }
    }
}

#[test]
fn every_command_has_an_example() {
    for command in with_descendants(&root()).iter().filter(|command| !command.has_subcommands()) {
        let name = command.get_bin_name().unwrap();
        let after = command.get_after_help().map(ToString::to_string);
        assert!(after.is_some_and(|text| text.contains(name)), "`{name} --help` has no example");
    }
}
