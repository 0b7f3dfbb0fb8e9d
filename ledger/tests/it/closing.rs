//! What closes a debt, and what must not.

use portbot_ledger::ProblemKind;
use portbot_model::LedgerState::{Moot, Open};

use crate::project::{IA32, Project, X87};

#[test]
fn several_origins_a_stub_and_an_unknown_hash() {
    let mut project = Project::new();
    let one = project.add("One", &[IA32], "enter", "one();");
    let two = project.add("Two", &[IA32], "call", "two();");
    let three = project.add("Three", &[IA32], "leave", "three();");
    let both = project.add(&format!("X87: Catch up\n\nPort {one}, {}", two.short()), &[X87], "enter", "own_way();");
    project.add(&format!("X87: Three\n\nPort {three}"), &[X87], "leave", "UNIMPLEMENTED();");
    let stray = project.add("X87: Four\n\nPort 0123456789abcdef", &[X87], "jump", "four();");

    assert_eq!(project.owed("x87"), [three]);
    assert_eq!(project.owed("ppc64"), [one, two, three]);
    assert_eq!(
        [one, two, three].map(|origin| project.entry("x87", origin).ported_by),
        [vec![both], vec![both], vec![]]
    );
    let problems: Vec<_> = project.scan().problems().map(|problem| (problem.commit, problem.kind)).collect();
    assert_eq!(problems, [(stray, ProblemKind::Unresolved)]);
}

#[test]
fn an_origin_is_cited_in_many_ways() {
    let spellings = [
        "port {hash} (r7001).",
        "Port r7001 (abcdef12)",
        "Ported: R7001",
        "This is a port of https://review.example.org/55/.",
        "Port [{hash}..{hash}]",
        "Ports:\n  {hash}",
        "The x87 part of BUG-8000001",
    ];
    for spelling in spellings {
        let mut project = Project::new();
        let labels = "Review-Url: https://review.example.org/55\nCr-Commit-Position: refs/heads/main@{#7001}";
        let origin = project.add(&format!("8000001: Mark frames\n\n{labels}"), &[IA32], "enter", "mark_frame();");
        let message = format!("Catch up\n\n{}", spelling.replace("{hash}", &origin.to_string()));
        let port = project.add(&message, &[X87], "enter", "own_way();");
        assert_eq!(project.entry("x87", origin).ported_by, [port], "{spelling}");
    }
}

#[test]
fn quotes_denials_repairs_and_conflicts_close_nothing() {
    let cases = [
        ("X87: Other\n\noriginal commit message:\n  Port {hash}", "other();"),
        ("X87: Other\n\n> Port {hash}", "other();"),
        ("X87: Other\n\nThis does not yet port {hash}.", "other();"),
        ("X87: Fix the build after {hash}", "other();"),
        ("X87: Mark frames\n\nport {hash}", "mark_frame();\n<<<<<<< portbot: finish this"),
    ];
    for (message, line) in cases {
        let mut project = Project::new();
        let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame();");
        project.add(&message.replace("{hash}", &origin.to_string()), &[X87], "call", line);
        assert_eq!(project.entry("x87", origin).state, Open, "{message}");
    }
}

#[test]
fn a_later_fix_is_told_from_the_port() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame();");
    let port = project.add(&format!("X87: Mark frames\n\nPort {origin}"), &[X87], "enter", "own_way();");
    let fix = project.add(&format!("X87: Fix the port of {origin}"), &[X87], "enter", "align();");
    let entry = project.entry("x87", origin);
    assert_eq!((entry.ported_by, entry.fixed_by), (vec![port], vec![fix]));
}

#[test]
fn the_hash_wins_over_a_mistyped_position() {
    let mut project = Project::new();
    let meant = project.add("One", &[IA32], "enter", "one();");
    let other = project.add("Two", &[IA32], "call", "two();");
    project.add(&format!("X87: One\n\nport {meant} (r3)"), &[X87], "enter", "own_way();");
    assert_eq!(project.owed("x87"), [other]);
    assert_eq!(project.scan().problems().next().unwrap().kind, ProblemKind::Contradictory);
}

#[test]
fn the_change_in_the_ports_files_closes_it_either_way_round() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame(IA32_MARK);");
    let port = project.add("Sync", &[X87], "enter", "mark_frame(X87_MARK);");
    assert_eq!(project.entry("x87", origin).ported_by, [port]);
    project.add("Count here", &[X87], "call", "count_call();");
    let late = project.add("Count there", &[IA32], "call", "count_call();");
    assert_eq!(project.entry("x87", late).state, Moot);
}

#[test]
fn a_title_only_suggests_and_a_generic_one_not_even_that() {
    let mut project = Project::new();
    let origin = project.add("Mark stack frames on ia32", &[IA32], "enter", "mark_frame();");
    let generic = project.add("Cleanup.", &[IA32], "call", "tidy();");
    let guess = project.add("Mark stack frames on x87", &[X87], "enter", "own_way();");
    project.add("Cleanup.", &[X87], "call", "sweep();");
    assert_eq!(project.owed("x87"), [origin, generic]);
    assert_eq!([origin, generic].map(|origin| project.entry("x87", origin).suggested), [vec![guess], vec![]]);
}
