//! DejaGnu's `.sum` and `.log` files.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

use super::cases::{Found, clean_name};
use super::stream::Line;
use super::{Case, Reader, Report};

pub(super) struct DejaGnu {
    found: Found,
    /// The board, where the schedule has several: each runs every test.
    board: String,
    boards_scheduled: usize,
    in_schedule: bool,
    summarised: bool,
    /// Failures that the latest summary block counts.
    failures_counted: usize,
    previous_end: u64,
}

impl DejaGnu {
    pub fn new() -> Self {
        Self {
            found: Found::new(ReportFormat::DejaGnu),
            board: String::new(),
            boards_scheduled: 0,
            in_schedule: false,
            summarised: false,
            failures_counted: 0,
            previous_end: 0,
        }
    }
}

fn outcome(word: &str) -> Option<Outcome> {
    Some(match word {
        "PASS" => Outcome::Pass,
        "FAIL" | "UNRESOLVED" => Outcome::Fail,
        "UNTESTED" | "UNSUPPORTED" => Outcome::Skip,
        "XFAIL" | "KFAIL" => Outcome::XFail,
        "XPASS" | "KPASS" => Outcome::XPass,
        _ => return None,
    })
}

impl Reader for DejaGnu {
    fn line(&mut self, line: &Line) {
        let text = line.text;
        self.in_schedule &= text.starts_with([' ', '\t']);
        self.boards_scheduled += usize::from(self.in_schedule);
        let heading = text.trim_start().strip_prefix("=== ").and_then(|text| text.strip_suffix(" ==="));
        if let Some((word, name)) = text.split_once(": ")
            && let Some(outcome) = outcome(word)
        {
            let case = Case::new(name, outcome, self.previous_end..line.span.end);
            let detail = if matches!(word, "PASS" | "FAIL") { "" } else { word };
            self.found.push(Case { variant: self.board.clone(), ..case.because(detail) });
            (self.summarised, self.previous_end) = (false, line.span.end);
        } else if text == "Schedule of variations:" {
            self.found.recognise(line.span.start);
            (self.in_schedule, self.boards_scheduled) = (true, 0);
        } else if ["Test run by ", "Test Run By "].iter().any(|start| text.starts_with(start)) {
            self.found.recognise(line.span.start);
            self.summarised = false;
        } else if let Some(board) = text.strip_prefix("Running target ") {
            self.board = if self.boards_scheduled > 1 { clean_name(board) } else { String::new() };
            self.summarised = false;
        } else if let Some(heading) = heading {
            // `Summary for BOARD` ends one board's part, and the whole run's summary follows.
            self.summarised = heading.ends_with("Summary") || (heading.contains("Summary") && self.board.is_empty());
        } else if let Some(number) = text.strip_prefix("# of unexpected failures") {
            self.failures_counted = number.trim().parse().unwrap_or(0);
        } else if text.starts_with("ERROR: tcl error sourcing ") {
            self.found.spoil(format!("line {}: {text}", line.number));
        }
    }

    fn found(&self) -> &Found {
        &self.found
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        let failures = self.found.cases().iter().filter(|case| case.outcome.is_failure()).count();
        if !self.summarised {
            self.found.spoil("there is no summary block, so the run was cut short");
        } else if failures < self.failures_counted {
            self.found
                .spoil(format!("the summary counts {} failures, but {failures} are named", self.failures_counted));
        }
        self.found.finish()
    }
}
