//! What leaves a debt, and what does not.

use portbot_ledger::Confidence;
use portbot_model::LedgerState::{Moot, Open, Ported};

use crate::project::{IA32, PPC, Project, X87, config, owed, source};

#[test]
fn each_port_owes_the_files_that_it_did_not_get() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32, X87], "enter", "mark_frame();");
    assert_eq!(project.owed("x87"), []);
    let entry = project.entry("ppc64", origin);
    assert_eq!((entry.state, entry.position), (Open, Some(2)));
    assert_eq!(entry.reason, format!("It changed the code in {IA32} but not in {PPC}."));
}

#[test]
fn comments_and_layout_are_not_owed() {
    let mut project = Project::new();
    project.add("Explain", &[IA32], "enter", "/* One\n     two\n     three */ // and more");
    project.replace("Reword", &[IA32], "two", "second line");
    project.replace("Wrap", &[IA32], "emit_call();", "emit_call(\n      );");
    assert_eq!(project.owed("x87"), []);
}

#[test]
fn a_stub_or_a_comment_in_the_port_is_not_the_change() {
    let mut project = Project::new();
    let with = |line: &str| Some(source().replace("emit_call();", &format!("emit_call();\n  {line}")));
    let files = [(IA32, with("check_stack();")), (X87, with("UNIMPLEMENTED();")), (PPC, with("// To do."))];
    let origin = project.commit("Check the stack", &files);
    assert_eq!((project.owed("x87"), project.owed("ppc64")), (vec![origin], vec![origin]));
    assert!(project.entry("x87", origin).reason.contains("stub"));
}

#[test]
fn a_stub_in_a_large_file_is_seen() {
    let mut project = Project::new();
    project.add("Grow", &[IA32, X87, PPC], "jump", &"emit_padding();\n".repeat(400));
    let with = |path, lines: &str| (path, Some(project.text(path).replace("emit_call();", lines)));
    let files = [with(IA32, "check_stack(limit);"), with(X87, "UNIMPLEMENTED();")];
    let origin = project.commit("Check the stack", &files);
    assert_eq!(project.owed("x87"), [origin]);
}

#[test]
fn a_debt_follows_files_that_move() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame();");
    let ia32 = "src/gen/ia32/code-ia32.c";
    let x87 = "src/gen/x87/code-x87.c";
    project.commit("Move ia32", &[(ia32, Some(project.text(IA32))), (IA32, None)]);
    let later = project.add("Count calls", &[ia32], "call", "count_call();");
    project.commit("Move x87", &[(x87, Some(project.text(X87))), (X87, None)]);
    assert_eq!(project.owed("x87"), [origin, later]);
    project.add("Catch up", &[x87], "enter", "mark_frame();");
    assert_eq!(project.owed("x87"), [later]);
}

#[test]
fn a_new_file_is_owed_until_the_port_has_it() {
    let mut project = Project::new();
    let origin = project.commit("Add a disassembler", &[("src/ia32/dis-ia32.c", Some(source()))]);
    project.add("Print jumps", &["src/ia32/dis-ia32.c"], "jump", "print_jump();");
    assert_eq!(project.owed("ppc64"), [origin]);
    assert_eq!(project.entry("ppc64", origin).files[0].path, "src/ppc/dis-ppc.c");
    project.commit("Disassemble here too", &[("src/ppc/dis-ppc.c", Some("void print(void) {}\n".into()))]);
    assert_eq!(project.entry("ppc64", origin).state, Ported);
}

#[test]
fn a_port_owes_nothing_from_before_it_came_or_after_it_left() {
    let mut project = Project::empty();
    project.commit("Start", &[(IA32, Some(source()))]);
    project.add("Early", &[IA32], "enter", "early();");
    project.commit("Add x87", &[(X87, Some(source()))]);
    let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame();");
    assert_eq!(project.owed("x87"), [origin]);
    project.commit("Remove x87", &[(X87, None)]);
    project.add("Late", &[IA32], "enter", "late();");
    assert_eq!((project.entry("x87", origin).state, project.owed("x87")), (Moot, vec![]));
}

#[test]
fn a_file_that_serves_two_backends_needs_no_port() {
    let mut project = Project::new();
    let origin = project.add("Mark frames", &[IA32], "enter", "mark_frame();");
    let mut shared = config("");
    shared.ports.get_mut("x87").unwrap().files.push(IA32.into());
    let ledger = project.scan_with(&shared, &origin.into());
    assert_eq!((owed(&ledger, "x87"), owed(&ledger, "ppc64")), (vec![], vec![origin]));
}

#[test]
fn ignored_files_and_functions_that_the_port_lacks_are_not_owed() {
    let mut project = Project::new();
    let sse = project.commit("Use SSE", &[(IA32, Some(source() + "void sse(void) {\n  emit_sse();\n}\n"))]);
    let tuning = project.add("Tune SSE", &[IA32], "sse", "prefetch();");
    assert_eq!((project.owed("x87"), project.entry("x87", tuning).state), (vec![sse], Moot));
    assert_eq!(project.scan_with(&config("ignore = ['**/code-*']"), &tuning.into()).entries("ppc64").count(), 0);
}

#[test]
fn a_peers_port_shows_that_shared_code_is_owed() {
    let mut project = Project::new();
    let origin = project.commit("Change the frame", &[("src/frame.h", Some("int marker;\n".into()))]);
    assert_eq!(project.owed("ppc64"), []);
    project.add(&format!("X87: Change the frame\n\nport {origin}"), &[X87], "enter", "push_marker();");
    let entry = project.entry("ppc64", origin);
    assert_eq!((entry.state, entry.confidence, &*entry.files[0].path), (Open, Confidence::Low, PPC));
}

#[test]
fn only_earlier_debts_in_the_same_function_block() {
    let mut project = Project::new();
    let first = project.add("One", &[IA32], "enter", "one();");
    project.add("Two", &[IA32], "call", "two();");
    let third = project.add("Three", &[IA32], "enter", "three();");
    let ledger = project.scan();
    let open = || ledger.entries("x87").map(|entry| entry.origin);
    assert_eq!(ledger.blocked_by("x87", third, open()), [first]);
    assert_eq!(ledger.blocked_by("x87", third, open().filter(|origin| *origin != first)), []);
}
