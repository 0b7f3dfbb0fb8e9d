//! A draft's commit message, from the port's template.

use portbot_git::CommitDetails;
use portbot_git::patch::TRAILER;
use portbot_ledger::message::Message;
use portbot_model::text::{one_line, printable};

pub fn message(template: Option<&str>, port: &str, origin: &CommitDetails, metadata: &Message) -> String {
    let usual = format!("{port}: {{title}}\n\nPort {{hash}}\n\nOriginal commit message:\n{{message}}");
    let mut template = printable(template.unwrap_or(&usual));
    if metadata.position.is_none() {
        template = template.replace(" ({position})", "");
    }
    let value = |field: &str| {
        Some(match field {
            "title" => one_line(&metadata.title),
            "hash" => origin.sha.to_string(),
            "short" => origin.sha.short(),
            "position" => metadata.position.map_or_else(|| origin.sha.short(), |position| format!("r{position}")),
            "bug" => metadata.bugs.first().map_or_else(|| origin.sha.short(), |bug| one_line(bug)),
            "message" => printable(origin.message.trim()).lines().map(|line| format!("  {line}\n")).collect(),
            _ => return None,
        })
    };
    // Substitute in one pass, so that braces in the origin's message are not taken for fields.
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(field, rest)| Some((value(field)?, rest))) {
            Some((value, rest)) => text.extend([&value, rest]),
            None => text.extend(["{", part]),
        }
    }
    let lines: Vec<String> = text.trim().lines().map(|line| escape_for_git_am(line.trim_end())).collect();
    format!("{}\n\n{TRAILER}\n", lines.join("\n"))
}

/// Indents a line that `git am` would take for the start of the diff, or of another mail.
pub fn escape_for_git_am(line: &str) -> String {
    let is_special = ["---", "diff -", "Index: ", "From "].iter().any(|start| line.starts_with(start));
    format!("{}{line}", if is_special { " " } else { "" })
}
