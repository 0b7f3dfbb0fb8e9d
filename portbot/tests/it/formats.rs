//! `portbot results parse`, `disabled`, `disable` and `enable`, on real files and repositories.

use std::fs;
use std::process::Output;

use portbot_testkit::Repository;
use serde_json::Value;

use crate::user::{User, json_lines, printed};

const STATUS: &str = "test/unit/unit.status";

/// A user whose home folder is a repository.
struct Checkout {
    user: User,
    repository: Repository,
}

impl Checkout {
    fn new() -> Self {
        let user = User::new();
        Self { repository: Repository::init(&user.path(".")), user }
    }

    fn commit(&self, path: &str, content: impl AsRef<[u8]>, message: &str) -> String {
        self.repository.write(path, content);
        self.repository.commit(message, &[]).to_string()
    }

    fn portbot(&self, args: &str) -> Output {
        self.user.command(&args.split(' ').collect::<Vec<_>>()).output().unwrap()
    }

    fn json(&self, args: &str) -> Vec<Value> {
        json_lines(&printed(&self.portbot(&format!("{args} --json")), 0))
    }

    fn apply(&self, args: &str) {
        self.user.write("patch", printed(&self.portbot(args), 0));
        self.repository.git(["am", "patch"]);
    }
}

#[test]
fn parsing_exits_by_whether_the_report_is_whole() {
    let checkout = Checkout::new();
    for (report, code, words) in [
        ("1..1\nnot ok 1 a\n", 0, ""),
        ("1..2\nok 1 a\n", 1, "the plan is 1..2"),
        ("", 1, "empty"),
        ("<testsuite><testcase name='a'/>", 1, "cut off"),
        ("Dear reader\n", 2, "known format"),
    ] {
        checkout.user.write("report", report);
        let output = checkout.portbot("results parse report");
        assert_eq!(output.status.code(), Some(code), "{report}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{output:?}");
    }
}

#[test]
fn since_survives_moves_breakage_and_merges() {
    let checkout = Checkout::new();
    let added = checkout.commit(STATUS, "[['arch == x87', {'a': [SKIP]}]]", "Skip a");
    checkout.commit(STATUS, "[[", "Break the list");
    let moved = "[\n['arch in (x87, ia32)', {\n  \"a\": SKIP,\n}],\n]\n";
    let widened = checkout.commit(STATUS, moved, "Reformat, and skip on ia32 too");
    checkout.repository.git(["switch", "--quiet", "--create", "side"]);
    let on_side =
        checkout.commit(STATUS, moved.replace("SKIP,", "SKIP,\n  # Why.\n  'b': [FAIL],"), "Expect b to fail");
    checkout.commit("other", "", "Go on");
    checkout.repository.git(["switch", "--quiet", "main"]);
    checkout.repository.git(["merge", "--quiet", "--no-ff", "--no-edit", "side"]);

    let rules = checkout.json("disabled --preset v8 --target x87");
    let brief = |rule: &Value| ["test", "since", "reason"].map(|key| rule[key].as_str().unwrap().to_owned());
    assert_eq!(
        rules.iter().map(brief).collect::<Vec<_>>(),
        [["unit/a", &added, "Skip a"], ["unit/b", &on_side, "Why."]]
    );
    assert_eq!(checkout.json("disabled --preset v8 --target ia32")[0]["since"], widened);
    let trend = checkout.json("disabled --preset v8 --target x87 --trend");
    let counts: Vec<_> = trend.iter().map(|count| format!("{} {}", count["skip"], count["fail"])).collect();
    assert_eq!(counts, ["1 0", "1 1"]);
}

#[test]
fn patches_apply_with_git_am_and_undo_each_other() {
    let text = "[\r\n['arch == x87', {\r\n  'a': [FAIL],\r\n}],\r\n]\r\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [[b"# caf\xe9\r\n", text.as_bytes()].concat(), utf16] {
        let checkout = Checkout::new();
        checkout.commit(STATUS, &content, "Add the list");
        checkout.apply("disable unit/b --target x87 --preset v8 --reason Hangs.");
        assert_eq!(checkout.repository.git(["log", "-1", "--format=%s"]), "Skip unit/b on x87");
        assert_eq!(checkout.json("disabled --preset v8 --target x87")[1]["reason"], "Hangs.");
        checkout.apply("enable unit/b --target x87 --preset v8");
        assert_eq!(fs::read(checkout.user.path(STATUS)).unwrap(), content);
        assert_eq!(checkout.portbot("enable unit/b --target x87 --preset v8").status.code(), Some(2));
    }
}

#[test]
fn a_test_goes_into_the_problem_list_beside_it() {
    let checkout = Checkout::new();
    for path in ["test/jdk/ProblemList.txt", "test/hotspot/ProblemList.txt", "test/jdk/util/A.java"] {
        checkout.commit(path, "", "Add a file");
    }
    checkout.apply("disable tier1/util/A.java --target ppc64le --bug 12 --preset hotspot");
    assert_eq!(checkout.repository.git(["show", "HEAD:test/jdk/ProblemList.txt"]), "util/A.java 12 linux-ppc64le");
}

#[test]
fn a_reader_that_has_left_changes_no_exit_code() {
    let user = User::new();
    for (report, code) in [("1..1\nok 1\n", 0), ("1..2\nok 1\n", 1), ("Dear reader\n", 2)] {
        user.write("report", report);
        for args in [&["results", "parse", "report"][..], &["results", "parse", "report", "--json"]] {
            let (_, closed) = std::io::pipe().unwrap();
            let status = user.command(args).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
            assert_eq!(status.code(), Some(code), "{report}");
        }
    }
}

#[test]
fn each_problem_list_counts_under_its_own_variant_or_flag() {
    let checkout = Checkout::new();
    for name in ["", "-zgc", "-Virtual", "-StaticJdk"] {
        checkout.commit(&format!("test/jdk/ProblemList{name}.txt"), format!("A{name}.java 1 generic-all\n"), "Add");
    }
    let config = "[project]\nname = 'jdk'\nrepo = '.'\npreset = 'hotspot'\n[targets.ppc64le]\n\
        [variants.z]\nflags = '-Xmx1g -XX:+UseZGC'\n[[tests]]\nname = 'tier1'\nrun = 'make test'\nvariants = ['z']\n";
    checkout.user.write("portbot.toml", config);
    for (variant, added) in
        [("default", ""), ("zgc", "A-zgc.java"), ("z", "A-zgc.java"), ("StaticJdk", "A-StaticJdk.java")]
    {
        let rules = checkout.json(&format!("disabled --config portbot.toml --target ppc64le --variant {variant}"));
        let tests = rules.iter().map(|rule| rule["test"].as_str().unwrap());
        assert_eq!(tests.filter(|test| *test != "A.java").collect::<String>(), added);
    }
}

#[test]
fn build_flags_are_off_until_a_build_is_named() {
    let checkout = Checkout::new();
    checkout.commit(STATUS, "[['not i18n', {'intl': SKIP}], ['asan', {'big': SKIP}]]", "Add the list");
    checkout.user.write("flags.json", r#"{"asan": true}"#);
    for (options, skipped) in
        [("", "unit/intl"), (" --build-flags stock", ""), (" --build-flags flags.json", "unit/big")]
    {
        let rules = checkout.json(&format!("disabled --preset v8 --target x87{options}"));
        assert_eq!(rules.iter().map(|rule| rule["test"].as_str().unwrap()).collect::<String>(), skipped);
    }
}
