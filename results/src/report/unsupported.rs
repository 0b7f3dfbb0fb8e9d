//! Recognises output that Portbot does not read, or not in the suite's format, so that it is refused and not misread.

use std::sync::LazyLock;

use portbot_model::config::ReportFormat;
use regex::RegexSet;

use super::stream::Line;

struct Runner {
    name: &'static str,
    /// Matches a line that only this runner prints.
    mark: &'static str,
    cure: Cure,
    /// Whether it quotes the output of the programs that it runs. Quoted output is not a report of the whole run.
    quotes: bool,
}

enum Cure {
    /// It has a reader, which was not asked for or found too little.
    Format(ReportFormat),
    Hint(&'static str),
}

const RUNNERS: &[Runner] = &[
    Runner {
        name: "lit's output",
        mark: r"^-- Testing: [0-9]+ .*--$|^[A-Z]+: .* :: .* \([0-9]+ of [0-9]+\)$|^Total Discovered Tests: [0-9]",
        cure: Cure::Format(ReportFormat::Lit),
        quotes: true,
    },
    Runner {
        name: "Automake's output",
        mark: r"^# TOTAL: +[0-9]+$|^Testsuite summary for ",
        cure: Cure::Hint("give the suite `patterns`, or a `list` of its tests"),
        quotes: true,
    },
    Runner {
        name: "CTest's output",
        mark: r"^ *Start +[0-9]+: [^ ]+$|^ *[0-9]+/[0-9]+ +Test +#[0-9]+: |^[0-9]+% tests passed, [0-9]+ tests failed",
        cure: Cure::Hint("write JUnit XML with `--output-junit FILE`"),
        quotes: true,
    },
    Runner {
        name: "Meson's output",
        mark: r"^ *[0-9]+/[0-9]+ .* (?:OK|FAIL|SKIP|TIMEOUT) +[0-9.]+s(?: |$)",
        cure: Cure::Hint("read `meson-logs/testlog.junit.xml`"),
        quotes: true,
    },
    Runner {
        name: "prove's summary",
        mark: r"^Files=[0-9]+, Tests=[0-9]+, ",
        cure: Cure::Hint("run the tests themselves, which print TAP"),
        quotes: false,
    },
    Runner {
        name: "the output of `go test`",
        mark: r#"^=== RUN +[^ ]|^--- (?:PASS|FAIL|SKIP): [^ ]+ \(|^(?:ok|FAIL) *\t[^ ]+\t|^\{"Time":.*"Action":"#,
        cure: Cure::Hint("write JUnit XML with gotestsum or go-junit-report"),
        quotes: false,
    },
    Runner {
        name: "the output of `cargo test`",
        mark: r"^test [^ ].* \.\.\. (?:ok|FAILED|ignored)|^test result: (?:ok|FAILED)\. ",
        cure: Cure::Format(ReportFormat::Libtest),
        quotes: false,
    },
    Runner {
        name: "pytest's output",
        mark: r"^=+ (?:test session starts|short test summary info) =+$",
        cure: Cure::Hint("write JUnit XML with `--junitxml FILE`"),
        quotes: true,
    },
    Runner {
        name: "GoogleTest's output",
        mark: r"^\[==========\] |^\[ RUN      \] ",
        cure: Cure::Format(ReportFormat::Gtest),
        quotes: false,
    },
    Runner {
        name: "jtreg's console output",
        mark: r"^Test results: (?:passed|failed|error): ",
        cure: Cure::Hint("read `JTreport/text/summary.txt`"),
        quotes: false,
    },
    Runner {
        name: "XML of another kind than JUnit's",
        mark: r"^(?:<\?xml[^>]*>)? *<(?:test-run|test-results|testng-results|TestRun|TestLog|assemblies|Site|Catch2TestRun)[ >]",
        cure: Cure::Hint("have the runner write JUnit XML"),
        quotes: false,
    },
];

#[derive(Default)]
pub(super) struct UnsupportedRunner {
    /// The first runner whose mark was seen, and the mark's offset.
    first: Option<(&'static Runner, u64)>,
    /// The name of the first one that has no reader.
    pub without_reader: Option<&'static str>,
}

impl UnsupportedRunner {
    pub fn line(&mut self, line: &Line) {
        static MARKS: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSet::new(RUNNERS.iter().map(|runner| runner.mark)).expect("valid patterns"));

        if self.without_reader.is_none()
            && MARKS.is_match(line.text)
            && let Some(runner) = MARKS.matches(line.text).iter().next().map(|index| &RUNNERS[index])
        {
            self.first.get_or_insert((runner, line.span.start));
            self.without_reader = matches!(runner.cure, Cure::Hint(_)).then_some(runner.name);
        }
    }

    /// Whether a report at this offset may only be one test's output, quoted by the runner.
    pub fn may_quote(&self, format: ReportFormat, offset: u64) -> bool {
        let is_printed_by_tests = matches!(format, ReportFormat::Tap | ReportFormat::Libtest | ReportFormat::Gtest);
        is_printed_by_tests && self.first.is_some_and(|(runner, mark)| runner.quotes && mark < offset)
    }

    pub fn refusal(&self) -> Option<String> {
        self.first.map(|(Runner { name, cure, .. }, _)| match cure {
            Cure::Format(format) => format!("this is {name}; read the whole of it with the format `{format}`"),
            Cure::Hint(hint) => format!("this is {name}, which Portbot does not read; {hint}"),
        })
    }
}
