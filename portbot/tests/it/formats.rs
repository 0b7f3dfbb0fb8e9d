//! `portbot results parse`, `disabled`, `disable` and `enable`, on real files and repositories.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const STATUS: &str = "test/unit/unit.status";

struct Checkout(TempDir);

impl Checkout {
    fn new() -> Self {
        let checkout = Self(TempDir::new().unwrap());
        checkout.git(&["init", "--quiet", "--initial-branch=main"]);
        checkout
    }

    fn run(&self, program: &str, args: &[&str]) -> Output {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.0).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.0.path()).env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap()
    }

    fn git(&self, args: &[&str]) -> String {
        let identity = ["-c", "user.name=x87 maintainer", "-c", "user.email=x87@example.org"];
        let output = self.run("git", &[&identity, args].concat());
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn commit(&self, path: &str, content: impl AsRef<[u8]>, message: &str) -> String {
        self.write(path, content);
        self.git(&["add", path]);
        self.git(&["commit", "--quiet", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn portbot(&self, args: &str) -> Output {
        self.run(env!("CARGO_BIN_EXE_portbot"), &args.split(' ').collect::<Vec<_>>())
    }

    fn json(&self, args: &str) -> Vec<Value> {
        let output = self.portbot(&format!("{args} --json"));
        assert!(output.status.success(), "{output:?}");
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
    }

    fn apply(&self, args: &str) {
        let output = self.portbot(args);
        assert!(output.status.success(), "{output:?}");
        self.write("patch", output.stdout);
        self.git(&["am", "patch"]);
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
        checkout.write("report", report);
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
    checkout.git(&["switch", "--quiet", "--create", "side"]);
    let on_side =
        checkout.commit(STATUS, moved.replace("SKIP,", "SKIP,\n  # Why.\n  'b': [FAIL],"), "Expect b to fail");
    checkout.commit("other", "", "Go on");
    checkout.git(&["switch", "--quiet", "main"]);
    checkout.git(&["merge", "--quiet", "--no-ff", "--no-edit", "side"]);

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
fn a_history_moves_with_the_tip_and_starts_over_when_it_is_rewritten() {
    use portbot_results::lists::{Expect, Platform};

    let checkout = Checkout::new();
    let commits =
        ["'a': SKIP", "", "'a': SKIP"].map(|rule| checkout.commit(STATUS, format!("[[ALWAYS, {{{rule}}}]]"), "Edit"));
    let [first, second, third] = commits.map(|commit| commit.parse().unwrap());
    let repo = portbot_ledger::Repo::open(&checkout.0).unwrap();
    let lists = portbot_model::config::Config::preset("v8").unwrap().lists;
    let mut history = portbot_ledger::ListHistory::new(&lists, Platform::of_arch("x87", "").unwrap()).unwrap();
    for (tip, since, removed_by, steps) in
        [(second, None, Some(second), 2), (third, Some(third), None, 3), (first, Some(first), None, 1)]
    {
        history.advance(&repo, tip).unwrap();
        let found = (history.since("unit/a", Expect::Skip), history.removed_by("unit/a", Expect::Skip));
        assert_eq!((found, history.trend().len()), ((since, removed_by), steps));
    }
}

#[test]
fn patches_apply_with_git_am_and_undo_each_other() {
    let text = "[\r\n['arch == x87', {\r\n  'a': [FAIL],\r\n}],\r\n]\r\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [[b"# caf\xe9\r\n", text.as_bytes()].concat(), utf16] {
        let checkout = Checkout::new();
        checkout.commit(STATUS, &content, "Add the list");
        checkout.apply("disable unit/b --target x87 --preset v8 --reason Hangs.");
        assert_eq!(checkout.git(&["log", "-1", "--format=%s"]), "Skip unit/b on x87");
        assert_eq!(checkout.json("disabled --preset v8 --target x87")[1]["reason"], "Hangs.");
        checkout.apply("enable unit/b --target x87 --preset v8");
        assert_eq!(fs::read(checkout.0.path().join(STATUS)).unwrap(), content);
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
    assert_eq!(checkout.git(&["show", "HEAD:test/jdk/ProblemList.txt"]), "util/A.java 12 linux-ppc64le");
}
