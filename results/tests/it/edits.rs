//! Disabling and enabling a test in a list.

use portbot_model::config::{BUILT_IN_TARGETS, ListFormat};
use portbot_results::lists::{Change, EditError, Expect, Expectations, List, edit};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::lists::{config, on};

const DISABLE: Change = Change::Disable { reason: "Too slow.", bug: Some("7") };

fn status(text: &str, test: &str, target: &str, change: Change) -> Result<String, EditError> {
    let edited = edit("u.status", &config(ListFormat::V8Status), text.as_bytes(), test, &on(target), change)?;
    Ok(String::from_utf8(edited).unwrap())
}

fn problems(text: &str, test: &str, change: Change) -> String {
    let edited = edit("P.txt", &config(ListFormat::ProblemList), text.as_bytes(), test, &on("ppc64le"), change);
    String::from_utf8(edited.unwrap()).unwrap()
}

#[test]
fn disabling_uses_the_architectures_own_section_and_enabling_undoes_it() {
    let text = "[\n['arch in (x87, arm)', {\n}],\n['arch == x87', {\n  'a': [FAIL],\n}],\n]\n";
    let disabled = status(text, "u/b", "x87", DISABLE).unwrap();
    assert_eq!(disabled, text.replace("[FAIL],\n", "[FAIL],\n\n  # BUG(7): Too slow.\n  'b': [SKIP],\n"));
    assert_eq!(status(&disabled, "u/b", "x87", Change::Enable).unwrap(), text);
}

#[test]
fn a_shared_rule_is_split_and_a_wildcard_is_left_to_a_person() {
    let text = "[[ALWAYS, {'a': [FAIL], 'b/*': SKIP}]]";
    assert_eq!(status(text, "u/a", "x87", Change::Enable).unwrap(), text.replace("[FAIL]", "[['arch != x87', FAIL]]"));
    assert!(matches!(status(text, "u/b/c", "x87", Change::Enable), Err(EditError::Wildcard(_))));
    assert!(matches!(status(text, "u/b/c", "x87", DISABLE), Err(EditError::AlreadySkipped(_))));
}

#[test]
fn a_problem_list_keeps_one_line_for_each_test() {
    let text = "gc/A.java 1 aix-all why\nrt/B.java 2 generic-ppc64le\n";
    assert_eq!(problems(text, "gc/A.java", DISABLE), text.replace("1 aix-all", "1,7 aix-all,linux-ppc64le"));
    assert_eq!(
        problems(text, "gc/C.java", DISABLE),
        text.replace("why\n", "why\ngc/C.java 7 linux-ppc64le Too slow.\n")
    );
    assert_eq!(problems(text, "rt/B.java", Change::Enable), "gc/A.java 1 aix-all why\n");
    let narrowed = problems("A.java 1 generic-all", "A.java", Change::Enable);
    assert!(narrowed.contains("linux-ppc64,linux-s390x") && narrowed.contains("windows-all"), "{narrowed}");
}

const TESTS: [&str; 4] = ["a", "b", "gc/c", "it's"];

fn status_text() -> impl Strategy<Value = String> {
    let condition = select(vec![
        "ALWAYS",
        "'arch == x87'",
        "'arch in (x87, ppc64)'",
        "'byteorder == big'",
        "'arch != arm or asan'",
    ]);
    let value = select(vec![
        "SKIP",
        "[FAIL]",
        "[PASS, FAIL]",
        "[PASS, SLOW]",
        "[['arch == x87', SKIP], SLOW]",
        "[PASS, ['not asan', CRASH]]",
        "[]",
    ]);
    let entry = (select(TESTS.to_vec()), value, select(vec!["\n  ", " ", "\n\n  # Why.\n  "]));
    let entries = prop::collection::vec(entry.prop_map(|(test, value, gap)| format!("{gap}\"{test}\": {value}")), 0..4);
    let section = (condition, entries, select(vec!["", "\n"]))
        .prop_map(|(condition, entries, end)| format!("\n[{condition}, {{{}{end}}}]", entries.join(",")));
    prop::collection::vec(section, 0..4).prop_map(|sections| format!("[{}]\n", sections.join(",")))
}

fn problem_text() -> impl Strategy<Value = String> {
    let rest = select(vec![
        "",
        " 1",
        " 1 generic-all x",
        " linux-all",
        "\t2 linux-i586,aix-all",
        " 3 generic-ppc64",
        " 4 linux-x64",
    ]);
    let line = (select(TESTS.to_vec()), rest).prop_map(|(test, rest)| format!("{test}{rest}"));
    prop::collection::vec(line, 0..5).prop_map(|lines| lines.join("\n"))
}

/// The text below a comment that is not ASCII, in one of the ways that editors save it.
fn save(text: &str, way: usize) -> (Vec<u8>, usize) {
    let encode = |text: String| match way {
        0 => text.into_bytes(),
        1 => format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        2 => text.chars().map(|c| c as u8).collect(),
        _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    };
    (encode(format!("# café\n{text}")), encode("# café\n".into()).len())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_edit_changes_one_test_on_one_architecture(
        (format, text) in prop_oneof![(Just(ListFormat::V8Status), status_text()), (Just(ListFormat::ProblemList), problem_text())],
        test in select(TESTS.to_vec()),
        target in select(vec!["x87", "ppc64", "x64"]),
        way in 0..4usize,
        enable: bool,
    ) {
        let (bytes, header) = save(&text, way);
        let expect = |bytes: &[u8], test: &str, target: &str| {
            let list = List::parse("list", &config(format), bytes).unwrap();
            Expectations::new(&[list], &on(target)).of(test).map(|rule| rule.expect).filter(|expect| expect.disables())
        };
        let wanted = (!enable).then_some(Expect::Skip);
        let edited = edit("list", &config(format), &bytes, test, &on(target), if enable { Change::Enable } else { DISABLE });
        if expect(&bytes, test, target) == wanted {
            prop_assert!(matches!(edited, Err(EditError::AlreadySkipped(_) | EditError::NotDisabled(_))));
            return Ok(());
        }
        let edited = edited.unwrap();
        prop_assert_eq!(&edited[..header], &bytes[..header]);
        prop_assert!(way != 1 || !String::from_utf8_lossy(&edited).replace("\r\n", "").contains(['\r', '\n']));
        // OpenJDK has no port to MIPS, so `generic-all` is spelt out without it.
        for other in BUILT_IN_TARGETS.iter().filter(|it| format != ListFormat::ProblemList || !it.starts_with("mips")) {
            let is_target = *other == target || (format == ListFormat::ProblemList && (target, *other) == ("x87", "ia32"));
            prop_assert_eq!(expect(&edited, test, other), if is_target { wanted } else { expect(&bytes, test, other) });
        }
        for other in TESTS.into_iter().filter(|other| *other != test) {
            prop_assert_eq!(expect(&edited, other, target), expect(&bytes, other, target));
        }
    }
}
