//! What holds for any three versions of a file.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::project::{Project, X87};

const LINES: &[&str] = &[
    "void F() {",
    "void G(int a) {",
    "}",
    "  } else {",
    "",
    "  Push(a);",
    "  Push(a, b);",
    "    Push(b);",
    "  Call(target,",
    "       count);",
    "  case kAdd: {",
    "  // Save it.",
    "/* open",
    "close */",
    "#include \"a.h\"",
    "  V(Add) \\",
    "  mov r0, r1",
    "  x = 'a",
];

/// A file, and two others that each differ from it in a few lines.
fn versions() -> impl Strategy<Value = [String; 3]> {
    let line = || proptest::sample::select(LINES);
    let edit = move || proptest::option::weighted(0.2, proptest::collection::vec(line(), 0..3));
    proptest::collection::vec((line(), edit(), edit()), 1..30).prop_map(|rows| {
        [0, 1, 2].map(|side| {
            let lines = rows.iter().flat_map(|(base, a, b)| [&None, a, b][side].clone().unwrap_or(vec![base]));
            lines.map(|line| format!("{line}\n")).collect()
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_exact_copy_of_the_sibling_stays_one([base, new, _] in versions()) {
        prop_assume!(base != new);
        let (project, draft) = Project::drafting(&base, &base, &new);
        prop_assert_eq!(project.land(&draft).read(X87), new);
    }

    #[test]
    fn a_port_that_has_the_change_is_left_alone([base, new, _] in versions()) {
        let (_, draft) = Project::drafting(&base, &new, &new);
        prop_assert!(draft.is_empty(), "{}", draft.patch);
    }

    #[test]
    fn every_draft_applies_and_is_marked_just_where_it_says([base, new, port] in versions()) {
        let (project, draft) = Project::drafting(&base, &port, &new);
        prop_assume!(!draft.is_empty());
        let marks = project.am(&draft).read(X87).matches("<<<<<<< ").count();
        prop_assert_eq!((marks, draft.complete), (draft.places.len(), marks == 0));
    }
}
