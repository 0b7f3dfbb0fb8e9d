//! Prints text, tables and JSON. Text from commits and logs is stripped of control characters here.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::eprintln;
use comfy_table::{Cell, Color, ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use portbot_model::Millis;
use portbot_model::text::{one_line, printable};
use serde::Serialize;

/// The `--json` flag.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Format {
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}

static STDOUT_IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Standard output that ignores a closed pipe, as after `| head`, so that the command still exits with its own code.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => STDOUT_IS_CLOSED.store(true, Ordering::Relaxed),
            written => written?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether the program that was reading standard output has closed it.
pub fn stdout_is_closed() -> bool {
    STDOUT_IS_CLOSED.load(Ordering::Relaxed)
}

/// Prints bytes as they are.
pub fn raw(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    Stdout.write_all(bytes.as_ref())
}

pub fn json_lines<T: Serialize>(items: impl IntoIterator<Item = T>) -> io::Result<()> {
    let mut out = BufWriter::new(Stdout);
    for item in items {
        serde_json::to_writer(&mut out, &item)?;
        out.write_all(b"\n")?;
    }
    out.flush()
}

/// Prints a table that fits the terminal.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    wide_table(&header, rows.into_iter().map(Vec::from))
}

/// Like [`table`], for columns that are known only at run time.
pub fn wide_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|text| cell(text)));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    raw(table.trim_fmt() + "\n")
}

/// A cell that holds a state is coloured by it, on a terminal.
fn cell(text: &str) -> Cell {
    let colour = match text.split(" (").next().unwrap_or_default() {
        "pass" | "done" | "ported" | "online" => Some(Color::Green),
        "fail" | "crash" | "timeout" | "build_error" => Some(Color::Red),
        "open" | "incomplete" | "infra" | "flaky" | "xpass" | "stale" => Some(Color::Yellow),
        _ => None,
    };
    let cell = Cell::new(one_line(text));
    match colour.filter(|_| std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())) {
        Some(colour) => cell.fg(colour),
        None => cell,
    }
}

/// Prints labelled lines, leaving out the empty ones.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> io::Result<()> {
    let filled = Vec::from_iter(fields.into_iter().filter(|(_, value)| !value.is_empty()));
    let width = filled.iter().map(|(label, _)| label.len() + 2).max().unwrap_or(0);
    let next_line = format!("\n{:width$}", "");
    filled.iter().try_for_each(|(label, value)| line(format!("{label:<width$}{}", value.replace('\n', &next_line))))
}

/// A time in the user's zone.
pub fn time(at: Millis) -> String {
    let zoned = jiff::Timestamp::from_millisecond(at).map(|at| at.to_zoned_datetime(jiff::tz::TimeZone::system()));
    zoned.map_or_else(|_| "-".to_owned(), |at| at.strftime("%Y-%m-%d %H:%M").to_string())
}

/// Prints text and a line break.
pub fn line(text: impl AsRef<str>) -> io::Result<()> {
    raw(printable(text.as_ref()) + "\n")
}

/// Prints a patch: byte for byte into a pipe, and as harmless text on a terminal.
pub fn patch(bytes: &[u8]) -> io::Result<()> {
    if io::stdout().is_terminal() { line(String::from_utf8_lossy(bytes)) } else { raw(bytes) }
}

/// Prints part of a log: byte for byte into a pipe, and without escape sequences on a terminal.
pub fn log(bytes: &[u8]) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return raw(bytes);
    }
    raw(printable(&String::from_utf8_lossy(&anstream::adapter::strip_bytes(bytes).into_vec())))
}

/// Shows a spinner on a terminal, until it is dropped.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_message(doing);
    spinner.enable_steady_tick(std::time::Duration::from_millis(200));
    spinner
}

pub fn warn(text: impl AsRef<str>) {
    eprintln!("warning: {}", printable(text.as_ref()));
}
