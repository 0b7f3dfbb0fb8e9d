//! TAP 12 to 14: points, plans, directives, YAML blocks, subtests and several documents in a row.

use std::collections::HashSet;
use std::sync::LazyLock;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use regex::Regex;

use super::builder::{ReportBuilder, clean_name, milliseconds};
use super::limits::MAX_DEPTH;
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

const INDENT: usize = 4;

pub(super) struct Tap {
    builder: ReportBuilder,
    /// The document, and then each open subtest. Never empty.
    levels: Vec<Level>,
    /// The point just read, to which a YAML block or comments may be added.
    last: Option<LastPoint>,
    /// The indent of the YAML block that is open.
    yaml: Option<usize>,
    previous_end: u64,
    first_point: Option<u64>,
    first_plan: Option<u64>,
    skipped_all: bool,
    bailed_out: bool,
}

#[derive(Default)]
struct Level {
    plan: Option<Plan>,
    points: u64,
    numbers: HashSet<u64>,
    repeated: Option<u64>,
    first_case: usize,
    first_group: usize,
    from: u64,
    /// The name in a `# Subtest:` comment whose point has not come yet.
    announced: Option<String>,
    /// A point that ended in `{`, so that its subtests follow it.
    opened: Option<(Point, u64)>,
}

#[derive(Clone, Copy)]
struct Plan {
    count: u64,
    after_points: bool,
}

struct LastPoint {
    case: Option<usize>,
    indent: usize,
}

impl Level {
    fn problem(&self) -> Option<String> {
        let Some(Plan { count, .. }) = self.plan else { return Some("there is no plan (`1..N`)".to_owned()) };
        if self.points != count {
            return Some(format!("the plan is 1..{count}, but {} ran", self.points));
        }
        let stray = self.numbers.iter().filter(|number| !(1..=count).contains(number)).min();
        let stray = stray.map(|number| format!("test number {number} is outside the plan 1..{count}"));
        stray.or(self.repeated.map(|number| format!("test number {number} appears twice")))
    }

    fn is_unused(&self) -> bool {
        self.plan.is_none() && self.points == 0
    }
}

struct Point {
    number: Option<u64>,
    name: String,
    outcome: Outcome,
    reason: String,
    duration_ms: Option<u32>,
}

impl Point {
    fn parse(text: &str) -> Option<Self> {
        let (ok, rest) = text.strip_prefix("not ").map_or((true, text), |rest| (false, rest.trim_start()));
        let rest =
            rest.strip_prefix("ok").filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))?.trim_start();
        let (word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
        let number = word.parse().ok();
        let rest = if number.is_some() { after.trim_start() } else { rest };
        let rest = rest.strip_prefix('-').filter(|rest| rest.is_empty() || rest.starts_with(' ')).unwrap_or(rest);

        let outcome = if ok { Outcome::Pass } else { Outcome::Fail };
        let mut point = Self { number, name: String::new(), outcome, reason: String::new(), duration_ms: None };
        let mut chars = rest.char_indices().peekable();
        let mut comment_from = None;
        while let Some((at, c)) = chars.next() {
            let follows_space = at == 0 || rest[..at].ends_with([' ', '\t', '\\']);
            match c {
                '\\' => point.name.push(chars.next_if(|(_, c)| matches!(c, '#' | '\\')).map_or(c, |(_, c)| c)),
                '#' if follows_space && point.read_directive(rest[at + 1..].trim_start()) => break,
                // `# ` starts a comment, unlike the `#` in `issue #12`. A directive may still follow.
                '#' if follows_space && chars.peek().is_none_or(|(_, next)| matches!(next, ' ' | '\t')) => {
                    comment_from.get_or_insert(point.name.len());
                    point.name.push(c);
                }
                _ => point.name.push(c),
            }
        }
        if let Some(from) = comment_from {
            let comment = point.name.split_off(from);
            point.read_comment(comment[1..].trim());
        }
        Some(point)
    }

    /// Handles a trailing comment. It can differ between runs, so it is not part of the name.
    fn read_comment(&mut self, comment: &str) {
        if self.outcome != Outcome::Pass && self.reason.is_empty() {
            comment.clone_into(&mut self.reason);
        }
        // Linux's kselftest marks a timeout this way.
        if self.outcome == Outcome::Fail && comment.starts_with("TIMEOUT") {
            self.outcome = Outcome::Timeout;
        }
    }

    fn read_directive(&mut self, text: &str) -> bool {
        let (word, reason) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        let begins = |with: &str| word.get(..with.len()).is_some_and(|start| start.eq_ignore_ascii_case(with));
        // As in `SKIP:` or `TODO(bug)`, but not `skipping` or `todo_list`.
        let is = |name: &str| {
            begins(name) && {
                let rest = &word[name.len()..];
                rest.starts_with([':', '(']) || !rest.contains(char::is_alphanumeric)
            }
        };
        if let Some(time) = word.strip_prefix("time=") {
            let (number, scale) = time.strip_suffix("ms").map_or((time.trim_end_matches('s'), 1000.0), |ms| (ms, 1.0));
            self.duration_ms = number.parse::<f64>().ok().and_then(|number| milliseconds(number * scale));
            return true;
        } else if is("skip") || (begins("skip") && self.outcome == Outcome::Pass) {
            self.outcome = Outcome::Skip;
        } else if is("todo") {
            self.outcome = if self.outcome == Outcome::Pass { Outcome::XPass } else { Outcome::XFail };
        } else {
            return false;
        }
        self.reason = reason.to_owned();
        true
    }
}

fn parse_plan(text: &str) -> Option<u64> {
    let rest = text.strip_prefix("1..")?;
    let (count, comment) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let comment = comment.trim_start();
    (comment.is_empty() || comment.starts_with('#') || comment.starts_with("todo ")).then(|| count.parse().ok())?
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word)).map(|(_, rest)| rest)
}

impl Tap {
    pub fn new() -> Self {
        Self {
            builder: ReportBuilder::new(ReportFormat::Tap),
            levels: vec![Level::default()],
            last: None,
            yaml: None,
            previous_end: 0,
            first_point: None,
            first_plan: None,
            skipped_all: false,
            bailed_out: false,
        }
    }

    fn new_level(&self) -> Level {
        let first_case = self.builder.cases().len();
        let first_group = self.builder.failed_groups();
        Level { first_case, first_group, from: self.previous_end, ..Level::default() }
    }

    /// Opens or closes levels until `depth` is the innermost. A level closed here never got its parent's test point.
    fn set_depth(&mut self, depth: usize) {
        while self.levels.len() > depth + 1 {
            self.close_opened(self.levels.len() - 2);
            if self.levels.len() > depth + 1
                && let Some(orphans) = self.levels.pop()
            {
                let parent = self.levels.last().and_then(|level| level.announced.clone()).unwrap_or_default();
                self.prefix_children(&orphans, &parent, false);
            }
        }
        while self.levels.len() <= depth {
            self.levels.push(self.new_level());
        }
    }

    fn prefix_children(&mut self, children: &Level, parent: &str, failure_expected: bool) {
        self.builder.edit_since(children.first_case, children.first_group, |case| {
            if !parent.is_empty() {
                case.name = clean_name(&format!("{parent}/{}", case.name));
            }
            if failure_expected && case.outcome == Outcome::Fail {
                case.outcome = Outcome::XFail;
            }
        });
    }

    fn end_document(&mut self) {
        self.close_opened(0);
        self.set_depth(0);
        let fresh = self.new_level();
        let document = std::mem::replace(&mut self.levels[0], fresh);
        let has_subtests = document.first_case < self.builder.cases().len();
        if let Some(problem) = document.problem().filter(|_| !document.is_unused() || has_subtests) {
            self.builder.mark_incomplete(problem);
        }
    }

    fn close_opened(&mut self, depth: usize) {
        if let Some((point, end)) = self.levels.get_mut(depth).and_then(|level| level.opened.take()) {
            self.record(point, depth, end.max(self.previous_end));
        }
    }

    fn plan(&mut self, count: u64, depth: usize, line: &Line) {
        self.close_opened(depth);
        self.set_depth(depth);
        if depth == 0 {
            if self.levels[0].plan.is_some() {
                self.end_document();
            }
            self.builder.hint();
            self.first_plan.get_or_insert(line.span.start);
            self.skipped_all |= count == 0;
        }
        let level = &mut self.levels[depth];
        level.plan = Some(Plan { count, after_points: level.points > 0 });
        self.last = None;
        self.previous_end = line.span.end;
        self.recognise();
    }

    /// Recognises TAP once both a plan and a test point are seen. Either alone could be any program's output.
    fn recognise(&mut self) {
        let document = &self.levels[0];
        if let Some(start) = self.first_point.filter(|_| document.plan.is_some()) {
            self.builder.recognise(start.min(self.first_plan.unwrap_or(start)));
        }
    }

    fn point(&mut self, mut point: Point, depth: usize, line: &Line) {
        self.close_opened(depth);
        let document = &self.levels[0];
        let begins_another =
            |plan: Plan| plan.after_points || (document.points >= plan.count && point.number == Some(1));
        if depth == 0 && self.levels.len() == 1 && document.plan.is_some_and(begins_another) {
            self.end_document();
        }
        self.set_depth(depth.max((self.levels.len() - 1).min(depth + 1)));
        if point.number.is_some() || self.levels[0].plan.is_some() {
            self.first_point.get_or_insert(line.span.start);
        }
        self.recognise();
        let level = &mut self.levels[depth];
        level.points += 1;
        let number = point.number.unwrap_or(level.points);
        if !level.numbers.insert(number) {
            level.repeated.get_or_insert(number);
        }
        let announced = level.announced.take();
        if point.name.trim().is_empty() {
            point.name = announced.unwrap_or_else(|| number.to_string());
        }
        if line.text.ends_with(" {") && self.levels.len() == depth + 1 {
            point.name = point.name.trim_end_matches(" {").to_owned();
            self.levels[depth].opened = Some((point, line.span.end));
            self.last = Some(LastPoint { case: None, indent: depth * INDENT });
        } else {
            self.record(point, depth, line.span.end);
        }
    }

    /// Records a point as a case. If it has subtests, they are the cases, and its name becomes their prefix.
    fn record(&mut self, point: Point, depth: usize, end: u64) {
        if self.levels.len() > depth + 2 {
            self.set_depth(depth + 1);
        }
        let children = self.levels.drain(depth + 1..).next();
        let from = children.as_ref().map_or(self.previous_end, |children| children.from);
        let case = Case::new(&point.name, point.outcome, from..end).with_detail(&point.reason);
        let case = Case { duration_ms: point.duration_ms, ..case };
        self.previous_end = end;
        self.last = Some(LastPoint { case: None, indent: depth * INDENT });

        let problem = children.as_ref().and_then(Level::problem);
        if let Some(problem) = problem.as_ref().filter(|_| case.outcome == Outcome::Pass) {
            self.builder.mark_incomplete(format!("in subtest `{}`, {problem}", case.name));
        }
        let Some(children) = children.filter(|children| children.first_case < self.builder.cases().len()) else {
            self.last = Some(LastPoint { case: self.builder.push(case), indent: depth * INDENT });
            return;
        };
        self.prefix_children(&children, &case.name, case.outcome == Outcome::XFail);
        let explained = self.builder.failed_groups() > children.first_group
            || self.builder.cases()[children.first_case..].iter().any(|child| child.outcome.is_failure());
        if case.outcome.is_failure() && !explained {
            self.builder
                .push_failed_group(case.with_detail(problem.as_deref().unwrap_or("failed, though no subtest did")));
        }
    }

    /// Adds a line of YAML or a comment to the point before it.
    fn annotate(&mut self, text: &str, line: &Line) {
        self.previous_end = line.span.end;
        let Some(index) = self.last.as_ref().and_then(|last| last.case) else { return };
        self.builder.edit(index, |case| {
            case.span.end = line.span.end;
            match text.strip_prefix("duration_ms:") {
                Some(number) => case.duration_ms = number.trim().parse().ok().and_then(milliseconds),
                None if case.outcome.is_failure() => case.add_detail(text),
                None => {}
            }
        });
    }

    /// Whether the line belongs to a YAML block.
    fn read_yaml(&mut self, text: &str, indent: usize, line: &Line) -> bool {
        match self.yaml {
            Some(block) if indent < block => self.yaml = None,
            Some(block) if indent == block && text == "..." => {
                self.annotate("", line);
                self.yaml = None;
                return true;
            }
            Some(_) => self.annotate(text, line),
            None if text == "---" && self.last.as_ref().is_some_and(|last| indent > last.indent) => {
                self.yaml = Some(indent);
            }
            None => {}
        }
        self.yaml.is_some()
    }

    fn comment(&mut self, comment: &str, depth: usize, line: &Line) {
        if let Some(name) = comment.strip_prefix("Subtest:") {
            // Older producers indent the comment with the subtest that it announces.
            let innermost = self.levels.len() - 1;
            let is_nested = depth > innermost && self.levels[innermost].announced.is_none();
            let depth = if is_nested { innermost } else { depth.min(innermost + 1).min(MAX_DEPTH) };
            self.set_depth(depth);
            self.levels[depth].announced = Some(clean_name(name));
            self.last = None;
        } else if let Some(index) = self.last.as_ref().and_then(|last| last.case)
            && self.builder.cases()[index].outcome.is_failure()
        {
            self.annotate(comment, line);
        }
    }
}

impl Reader for Tap {
    fn line(&mut self, line: &Line) {
        // If a test's output does not end in a line break, the next test point is on the same line.
        static TRAILING_POINT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:not )?ok [0-9]+(?: .{0,200})?$").expect("a valid pattern"));

        let text = line.text.trim_start_matches([' ', '\t']);
        let indent = line.text.len() - text.len();
        if self.bailed_out || self.builder.is_refused() || self.read_yaml(text, indent, line) {
            return;
        }
        if !indent.is_multiple_of(INDENT) {
            return;
        }
        let depth = indent / INDENT;
        let point = Point::parse(text);
        let plan = parse_plan(text);
        if depth > MAX_DEPTH && (point.is_some() || plan.is_some()) {
            self.builder.hint();
            self.builder.refuse_depth(line.number);
        } else if let Some(point) = point {
            self.point(point, depth, line);
        } else if let Some(count) = plan {
            self.plan(count, depth, line);
        } else if let Some(reason) = strip_word(text, "Bail out!") {
            self.builder.recognise(line.span.start);
            self.builder.mark_incomplete(format!("line {}: Bail out!{reason}", line.number));
            self.bailed_out = true;
        } else if depth == 0 && strip_word(text, "TAP version ").is_some_and(|number| number.parse::<u8>().is_ok()) {
            self.builder.recognise(line.span.start);
            self.end_document();
            self.previous_end = line.span.end;
        } else if text == "}" {
            self.close_opened(depth);
        } else if line.cut
            && let Some(point) = TRAILING_POINT.find(text).and_then(|found| Point::parse(found.as_str()))
        {
            self.point(point, 0, line);
        } else if let Some(comment) = text.strip_prefix('#') {
            self.comment(comment.trim_start(), depth, line);
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        let open: Vec<&str> = self.levels.iter().filter_map(|level| level.announced.as_deref()).collect();
        if !open.is_empty() {
            self.builder.set_running(&open.join("/"), self.previous_end);
        }
        self.end_document();
        if self.skipped_all { self.builder.finish_allowing_empty() } else { self.builder.finish() }
    }
}
