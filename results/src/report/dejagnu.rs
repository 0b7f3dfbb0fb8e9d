//! DejaGnu's `.sum` and `.log` files.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

use super::builder::{ReportBuilder, clean_name};
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

/// Each verdict, and what the summary calls it.
const VERDICTS: [(&str, Outcome, &str); 9] = [
    ("PASS", Outcome::Pass, "expected passes"),
    ("FAIL", Outcome::Fail, "unexpected failures"),
    ("UNRESOLVED", Outcome::Fail, "unresolved testcases"),
    ("UNTESTED", Outcome::Skip, "untested testcases"),
    ("UNSUPPORTED", Outcome::Skip, "unsupported tests"),
    ("XFAIL", Outcome::XFail, "expected failures"),
    ("KFAIL", Outcome::XFail, "known failures"),
    ("XPASS", Outcome::XPass, "unexpected successes"),
    ("KPASS", Outcome::XPass, "unknown successes"),
];

pub(super) struct DejaGnu {
    builder: ReportBuilder,
    /// The current board, if the schedule has several. Each board runs every test.
    board: String,
    boards_scheduled: usize,
    in_schedule: bool,
    summarised: bool,
    /// The number of result lines seen so far for each of `VERDICTS`.
    named: [usize; VERDICTS.len()],
    /// Whether a summary line with a count has been seen.
    is_counted: bool,
    previous_end: u64,
}

impl DejaGnu {
    pub fn new() -> Self {
        Self {
            builder: ReportBuilder::new(ReportFormat::DejaGnu),
            board: String::new(),
            boards_scheduled: 0,
            in_schedule: false,
            summarised: false,
            named: Default::default(),
            is_counted: false,
            previous_end: 0,
        }
    }

    /// Reads a line of the summary, such as `expected passes 12`.
    fn check_count(&mut self, text: &str, line: &Line) {
        for ((.., label), named) in VERDICTS.iter().zip(self.named) {
            let Some(count) = text.strip_prefix(label).and_then(|it| it.trim().parse::<usize>().ok()) else { continue };
            self.is_counted = true;
            self.builder.recognise(line.span.start);
            if count > named {
                self.builder.mark_incomplete(format!(
                    "the summary counts {count} {label}, but the report names {named}; read the whole `.sum` file"
                ));
            }
        }
    }
}

/// Whether this line says that a script or the whole run aborted. DejaGnu still prints its summary then.
fn is_abort(text: &str) -> bool {
    ["ERROR: tcl error sourcing ", "ERROR: (DejaGnu) "].iter().any(|start| text.starts_with(start))
        || (text.starts_with("got a ") && text.contains(" signal, "))
}

impl Reader for DejaGnu {
    fn line(&mut self, line: &Line) {
        let text = line.text;
        self.in_schedule &= text.starts_with([' ', '\t']);
        self.boards_scheduled += usize::from(self.in_schedule);
        let heading = text.trim_start().strip_prefix("=== ").and_then(|text| text.strip_suffix(" ==="));
        if let Some((word, name)) = text.split_once(": ").or(text.strip_suffix(':').map(|word| (word, "")))
            && let Some(verdict) = VERDICTS.iter().position(|(known, ..)| *known == word)
        {
            self.named[verdict] += 1;
            let case = Case::new(name, VERDICTS[verdict].1, self.previous_end..line.span.end);
            let detail = if matches!(word, "PASS" | "FAIL") { "" } else { word };
            self.builder.push(Case { variant: self.board.clone(), ..case.with_detail(detail) });
            self.summarised = false;
            self.previous_end = line.span.end;
        } else if text == "Schedule of variations:" {
            self.builder.recognise(line.span.start);
            self.in_schedule = true;
            self.boards_scheduled = 0;
        } else if ["Test run by ", "Test Run By "].iter().any(|start| text.starts_with(start)) {
            self.builder.recognise(line.span.start);
            self.summarised = false;
        } else if let Some(board) = text.strip_prefix("Running target ") {
            self.board = if self.boards_scheduled > 1 { clean_name(board) } else { String::new() };
            self.summarised = false;
        } else if let Some(heading) = heading {
            // `Summary for BOARD` ends one board's part, and the whole run's summary follows.
            self.summarised = heading.ends_with("Summary") || (heading.contains("Summary") && self.board.is_empty());
        } else if let Some(count) = text.strip_prefix("# of ") {
            self.check_count(count, line);
        } else if text.starts_with("Running ") && text.ends_with(".exp ...") {
            self.builder.recognise(line.span.start);
        } else if is_abort(text) {
            self.builder.mark_incomplete(format!("line {}: {text}", line.number));
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        if !self.summarised {
            self.builder.mark_incomplete("there is no summary block, so the run was cut short");
        } else if !self.is_counted && !self.builder.cases().is_empty() {
            self.builder.mark_incomplete("the summary block has no counts, so the file was cut short");
        }
        self.builder.finish()
    }
}
