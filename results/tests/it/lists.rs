//! Reading lists of disabled tests.

use portbot_model::config::{ListConfig, ListFormat, Target};
use portbot_results::lists::{
    BuildFlags, Expect, Expectations, List, ListFinder, MAX_LIST_BYTES, MAX_RULES, Platform, unmatched,
};

pub fn on(target: &str) -> Platform {
    Platform::new(&Target::built_in(target).unwrap(), "")
}

pub fn config(format: ListFormat) -> ListConfig {
    ListConfig { files: vec![], format, suite: None, variant: None, flag: None }
}

fn in_force(list: &List, platform: &Platform) -> Vec<String> {
    list.in_force(platform).iter().map(|(test, expect)| format!("{test} {expect}")).collect()
}

fn warnings(list: &List) -> Vec<String> {
    list.warnings(&on("x87")).iter().map(ToString::to_string).collect()
}

const STATUS: &str = "\
# Licence.
[
[ALWAYS, {
  # BUG(v8:12): Both wait
  # for the collector.
  'gc/a': [PASS, FAIL],
  'gc/b': [PASS, SLOW, ['mode == debug or asan == True', SKIP]],

  'bugs/*': FAIL,
}],
['arch in (x87, \"arm64\") and not asan and ' 'system != windows', {
  'inline': [SKIP],  # A fix-up follows each call.
  'bugs/worst': [SKIP],
}],
['byteorder == big and variant == stress', {'frames': [CRASH]}]
]
";

fn status() -> List {
    List::detect("test/unit/unit.status", STATUS.as_bytes()).unwrap()
}

#[test]
fn conditions_follow_the_target_the_variant_and_the_flags() {
    let common = ["unit/gc/a flaky", "unit/gc/b slow", "unit/bugs/* fail"];
    assert_eq!(in_force(&status(), &on("ia32")), common);
    assert_eq!(in_force(&status(), &on("aarch64"))[3..], ["unit/inline skip", "unit/bugs/worst skip"]);
    assert_eq!(in_force(&status(), &on("x87").with("asan", "true"))[1..], ["unit/gc/b skip", "unit/bugs/* fail"]);
    assert_eq!(in_force(&status(), &on("ppc64").with("variant", "stress"))[3..], ["unit/frames fail"]);
    assert_eq!(in_force(&status(), &on("ppc64le").with("variant", "stress")), common);
}

#[test]
fn a_rule_knows_its_comment_its_bug_and_its_architectures() {
    let rules = status().rules(&on("x87"));
    assert_eq!(
        (&*rules[1].reason, rules[1].bug.as_deref()),
        ("BUG(v8:12): Both wait for the collector.", Some("v8:12"))
    );
    assert_eq!((&*rules[2].reason, rules[2].specific), ("", false));
    assert_eq!(
        (&*rules[3].reason, rules[3].line, &*rules[3].targets),
        ("A fix-up follows each call.", 12, &["x87", "aarch64"][..])
    );
}

#[test]
fn ids_meet_rules_with_or_without_the_suite() {
    let problems = List::detect("ProblemList.txt", b"gc/A.java 1 generic-all\n").unwrap();
    let expectations = Expectations::new(&[status(), problems], &on("x87"));
    let of = |id| expectations.of(id).map(|rule| rule.expect);
    assert_eq!(
        [of("unit/bugs/1"), of("unit/bugs/worst"), of("all/unit/inline")],
        [Some(Expect::Fail), Some(Expect::Skip), Some(Expect::Skip)]
    );
    assert_eq!(
        [of("tier1/GC/a.java"), of("tier1/gc/A.java#id0"), of("other/inline")],
        [Some(Expect::Skip), None, None]
    );
}

#[test]
fn problem_lists_match_as_jtreg_does() {
    let text = "A.java 1 linux-ppc64\nB.java linux-i586,aix-all\nC.java 3\nD.java 4 linux-x86_64,Linux-PPC64LE slow\n\
                E.java 5 generic-all\ne.java 6 solaris-all, linux-all\n";
    let list = List::detect("any", text.as_bytes()).unwrap();
    assert_eq!(in_force(&list, &on("ppc64le")), ["C.java skip", "D.java skip"]);
    assert_eq!(in_force(&list, &on("ia32")), ["B.java skip", "C.java skip"]);
    assert_eq!(in_force(&list, &on("x64")), ["C.java skip"]);
    let rule = &list.rules(&on("ppc64le"))[1];
    assert_eq!((rule.bug.as_deref(), &*rule.reason, rule.specific), (Some("4"), "slow", true));
}

#[test]
fn a_list_can_belong_to_one_variant() {
    let config = ListConfig { variant: Some("Xcomp".into()), ..config(ListFormat::ProblemList) };
    let list = List::parse("ProblemList-Xcomp.txt", &config, b"A.java 1 generic-all").unwrap();
    assert_eq!([list.in_force(&on("x64")).len(), list.in_force(&on("x64").with("variant", "Xcomp")).len()], [0, 1]);
}

#[test]
fn a_misspelt_platform_is_a_warning_and_never_means_all() {
    let problems = List::detect("P.txt", b"\nA.java 1 linux-ppc64el\nB.java 2 linux-x86\n").unwrap();
    let status = List::detect("s.status", b"[\n['arch == ia23', {'a': [SKIP]}],\n[ALWAYS, {'b': [SKPI]}]]").unwrap();
    assert!(
        ["ia32", "ppc64le"]
            .iter()
            .all(|target| problems.in_force(&on(target)).is_empty() && status.in_force(&on(target)).is_empty())
    );
    assert!(warnings(&problems)[0].starts_with("P.txt:2: the platform `linux-ppc64el` matches nothing; did you mean"));
    assert!(warnings(&problems)[1].contains("linux-i586"));
    assert_eq!(
        warnings(&status),
        [
            "s.status:2: unknown arch `ia23`; did you mean `ia32`?",
            "s.status:3: unknown outcome `SKPI`; did you mean `SKIP`?"
        ]
    );
}

#[test]
fn a_rule_for_a_deleted_test_is_a_warning() {
    let found = unmatched(&[status()], &on("ia32"), ["unit/gc/a", "unit/bugs/1"]);
    assert_eq!(
        found.iter().map(|(warning, _)| (&*warning.file, warning.line)).collect::<Vec<_>>(),
        [("test/unit/unit.status", 7)]
    );
    assert_eq!(unmatched(&[status()], &on("ia32"), ["other/a"]), []);
}

#[test]
fn code_and_excess_are_refused_with_the_line() {
    let deep = format!("[\n['{}x87{}', {{}}]]", "(".repeat(40), ")".repeat(40));
    for (text, words) in [
        ("[\n['__import__(\"os\")', {}]]", "s.status:2: in the condition"),
        ("[[ALWAYS, {\n'a': [SKIP]\n'b': [SKIP]}]]", "s.status:3: expected `,` or `}`"),
        ("[[ALWAYS, {'a': [SKIP],", "found the end"),
        (&format!("[[ALWAYS, {{{}", "'':A,".repeat(MAX_RULES + 1)), "more than 100000 rules"),
        (&deep, "deeper than 32"),
        (&"#".repeat(MAX_LIST_BYTES + 1), "larger than 8 MiB"),
    ] {
        let error = List::detect("s.status", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_finder_leaves_out_folders_that_hold_no_list() {
    let files = ["test/*/*.status", "{jdk,a/b}/List.txt", "deep/**/List.txt"];
    let finder = |glob: &str| {
        ListFinder::new(&[ListConfig { files: vec![glob.into()], ..config(ListFormat::V8Status) }]).unwrap()
    };
    assert_eq!(
        ["test", "test/unit", "test/unit/gc", "src"].map(|folder| finder(files[0]).may_hold(folder)),
        [true, true, false, false]
    );
    assert_eq!(
        ["test/unit/unit.status", "test/a/b/c.status"].map(|path| finder(files[0]).config_of(path).is_some()),
        [true, false]
    );
    assert!(finder(files[1]).may_hold("a/b") && finder(files[2]).may_hold("deep/a/b/c"));
}

#[test]
fn flags_come_from_the_build_under_old_and_new_keys_and_else_from_a_stock_one() {
    let text = "[['not has_webassembly', {'wasm': SKIP}], ['no_i18n or not i18n', {'intl': SKIP}],
        ['not has_maglev', {'maglev': SKIP}], ['asan and mode == debug and simulator_run', {'slow': SKIP}]]";
    let list = List::detect("list", text.as_bytes()).unwrap();
    let skipped = |platform: Platform, json: &str| {
        let build = BuildFlags::parse("v8_build_config.json", json.as_bytes()).unwrap();
        in_force(&list, &platform.with_build(build.into())).join(", ").replace(" skip", "")
    };
    assert_eq!([skipped(on("s390x"), "{}"), skipped(on("ppc64le"), "\u{feff}{}\r\n")], ["", "maglev"]);
    for json in [
        r#"{"has_webassembly": false, "i18n": false, "asan": true, "dcheck_always_on": true, "simulator_run": true}"#,
        r#"{"v8_enable_webassembly": false, "v8_enable_i18n_support": false, "is_asan": true, "is_debug": true,
            "target_cpu": "x64", "v8_target_cpu": "s390x"}"#,
    ] {
        assert_eq!(skipped(on("s390x"), json), "wasm, intl, slow");
        assert_eq!(skipped(on("s390x").with("mode", "release"), json), "wasm, intl");
    }
    assert_eq!(BuildFlags::parse("v8_build_config.json", b"{\n\"asan\": tr").unwrap_err().line, 2);
}
