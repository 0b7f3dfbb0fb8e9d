//! A draft's commit message, from the port's template.

use portbot_model::text::{one_line, printable};

use crate::message::Message;
use crate::repo::CommitDetails;

/// The last line of every draft's message.
pub const TRAILER: &str = "Drafted-by: portbot";

pub fn message(template: Option<&str>, port: &str, origin: &CommitDetails, labels: &Message) -> String {
    let usual = format!("{port}: {{title}}\n\nPort {{hash}}\n\nOriginal commit message:\n{{message}}");
    let mut template = printable(template.unwrap_or(&usual));
    if labels.position.is_none() {
        template = template.replace(" ({position})", "");
    }
    let value = |field: &str| {
        Some(match field {
            "title" => one_line(&labels.title),
            "hash" => origin.sha.to_string(),
            "short" => origin.sha.short(),
            "position" => labels.position.map_or_else(|| origin.sha.short(), |position| format!("r{position}")),
            "bug" => labels.bugs.first().map_or_else(|| origin.sha.short(), |bug| one_line(bug)),
            "message" => printable(origin.message.trim()).lines().map(|line| format!("  {line}\n")).collect(),
            _ => return None,
        })
    };
    // In one pass, so that braces in the origin's own words stay as they are.
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(field, rest)| Some((value(field)?, rest))) {
            Some((value, rest)) => text.extend([&value, rest]),
            None => text.extend(["{", part]),
        }
    }
    let lines: Vec<String> = text.trim().lines().map(|line| harmless(line.trim_end())).collect();
    format!("{}\n\n{TRAILER}\n", lines.join("\n"))
}

/// Indents a line that `git am` would take for the start of the diff, or of another mail.
fn harmless(line: &str) -> String {
    let is_special = ["---", "diff -", "Index: ", "From "].iter().any(|start| line.starts_with(start));
    format!("{}{line}", if is_special { " " } else { "" })
}
