//! Reverts and relands, of origins and of ports.

use portbot_model::LedgerState::{Moot, Open, Ported};

use crate::project::{IA32, Project, X87};

const LINE: &str = "mark_frame();";

#[test]
fn a_chain_is_one_debt() {
    let wordings = [
        ("Revert \"Mark frames with their type\"", "Reland \"Mark frames with their type\""),
        (
            "Revert of Mark frames with their t… (patchset #1 id:1 of https://example.org/1)",
            "Mark frames with their type",
        ),
        ("8000002: [BACKOUT] Mark frames with their type", "8000003: [REDO] Mark frames with their type"),
        ("Undo it\n\nThis reverts commit {hash}.", "Revert \"Revert \"Mark frames with their type\"\""),
    ];
    for (undo, redo) in wordings {
        let mut project = Project::new();
        let origin = project.add("Mark frames with their type", &[IA32], "enter", LINE);
        let revert = project.remove(&undo.replace("{hash}", &origin.to_string()), &[IA32], LINE);
        assert_eq!((project.owed("x87"), project.scan().is_reverted(origin)), (vec![], true), "{undo}");
        let reland = project.add(redo, &[IA32], "enter", LINE);
        assert_eq!((project.owed("x87"), project.scan().is_reverted(origin)), (vec![reland], false), "{redo}");
        assert_eq!(project.entry("x87", reland).chain, [origin, revert]);
        project.add(&format!("X87: Catch up\n\nPort {origin}"), &[X87], "enter", "own_way();");
        assert_eq!(project.owed("x87"), []);
    }
}

#[test]
fn a_change_taken_back_without_a_word_is_moot() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", LINE);
    project.remove("That was slow", &[IA32], LINE);
    assert_eq!((project.entry("x87", origin).state, project.owed("x87")), (Moot, vec![]));
}

#[test]
fn once_ported_the_revert_is_owed_until_the_reland() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", LINE);
    project.add(&format!("X87: Mark frames\n\nPort {origin}"), &[X87], "enter", "own_way();");
    let revert = project.remove("Revert \"Mark frames\"", &[IA32], LINE);
    assert_eq!((project.owed("x87"), project.owed("ppc64")), (vec![revert], vec![]));
    project.add("Reland \"Mark frames\"", &[IA32], "enter", LINE);
    assert_eq!(project.owed("x87"), []);
}

#[test]
fn a_reverted_port_opens_its_origin_again() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", LINE);
    let port = project.add(&format!("X87: Mark frames\n\nPort {origin}"), &[X87], "enter", LINE);
    project.remove(&format!("Revert \"X87: Mark frames\"\n\nThis reverts commit {port}."), &[X87], LINE);
    project.add("Reland \"X87: Mark frames\"", &[X87], "enter", "own_way();");
    let states: Vec<_> = project.entry("x87", origin).history.iter().map(|step| step.state).collect();
    assert_eq!(states, [Open, Ported, Open, Ported]);
    assert_eq!(project.owed("ppc64"), [origin]);
}
