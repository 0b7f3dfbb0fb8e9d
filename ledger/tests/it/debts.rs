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
    assert_eq!(entry.reason, format!("It changed the code in {IA32} but not in {PPC}. The port has the same code."));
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
fn functions_that_the_port_lacks_are_not_owed() {
    let mut project = Project::new();
    let sse = project.commit("Use SSE", &[(IA32, Some(source() + "void sse(void) {\n  emit_sse();\n}\n"))]);
    let tuning = project.add("Tune SSE", &[IA32], "sse", "prefetch();");
    assert_eq!((project.owed("x87"), project.entry("x87", tuning).state), (vec![sse], Moot));
}

#[test]
fn a_twin_that_has_fallen_behind_owes_what_builds_on_its_debts() {
    let mut project = Project::new();
    let first = project.add("Count", &[IA32], "enter", "count_slots();");
    let second = project.replace("Count more", &[IA32], "count_slots();", "count_slots(2);");
    assert_eq!(project.owed("x87"), [first, second]);
}

#[test]
fn a_space_in_a_string_is_code() {
    let mut project = Project::new();
    project.add("Print", &[IA32, X87, PPC], "call", "print(\"mov %d,%d\");");
    let origin = project.replace("Space the operands", &[IA32], "%d,%d", "%d, %d");
    assert_eq!(project.owed("x87"), [origin]);
}

#[test]
fn comments_are_known_in_each_language() {
    for (extension, comment) in [("ml", "(* teh frame *)"), ("lua", "-- teh frame"), ("isle", ";; teh frame")] {
        let mut project = Project::new();
        let [ia32, x87] = ["ia32", "x87"].map(|port| format!("src/{port}/rules.{extension}"));
        let text = Some(format!("{comment}\nenter_frame\n"));
        project.commit("Add rules", &[(&ia32, text.clone()), (&x87, text)]);
        project.replace("Mend the spelling", &[&ia32], "teh", "the");
        let code = project.replace("Rename", &[&ia32], "enter_frame", "open_frame");
        assert_eq!(project.owed("x87"), [code], "{extension}");
    }
}

#[test]
fn standing_rules_excuse_titles_paths_and_features_for_good() {
    let mut project = Project::new();
    project.add("Guard", &[IA32, X87, PPC], "jump", "\n#if HAS_JIT\n  enter_trace();\n#endif");
    let tidy = project.add("Tidy: entering", &[IA32], "enter", "mark_frame();");
    let jit = project.replace("Count traces", &[IA32], "enter_trace();", "enter_trace();\n  count_trace();");
    let call = project.add("Count calls", &[IA32], "call", "count_call();");
    project.add(&format!("X87: Catch up\n\nPort {tidy}, {jit}"), &[X87], "enter", "own_way();");
    for (rule, excused, reason) in [
        ("ignore_titles = ['^Tidy:']", vec![tidy], "`ignore_titles`"),
        ("without = ['jit']", vec![jit], "`without`"),
        ("without = ['Call']", vec![call], "`without`"),
        ("ignore = ['**/code-*']", vec![tidy, jit, call], "`ignore`"),
    ] {
        let ledger = project.scan_with(&config(rule), &project.tip().into());
        let moot: Vec<_> = ledger.entries("ppc64").filter(|entry| entry.reason.contains(reason)).collect();
        assert_eq!(Vec::from_iter(moot.iter().map(|entry| entry.origin)), excused, "{rule}");
        assert!(moot.iter().all(|entry| entry.state == Moot));
        assert_eq!(owed(&ledger, "ppc64").len(), 3 - excused.len(), "{rule}");
    }
}

#[test]
fn a_feature_excuses_only_the_code_that_needs_it() {
    for (lines, state) in [
        ("#if HAS_JIT\n  trace();\n#endif", Moot),
        ("#ifndef HAS_JIT\n  interpret();\n#endif", Open),
        ("#if HAS_JIT\n  trace();\n#else\n  interpret();\n#endif", Open),
        ("#if HAS_JIT\n  trace();\n#endif\n  count();", Open),
    ] {
        let mut project = Project::new();
        let origin = project.add("Dispatch", &[IA32], "call", &format!("\n{lines}"));
        let ledger = project.scan_with(&config("without = ['jit']"), &origin.into());
        assert_eq!(ledger.entry("ppc64", origin).unwrap().state, state, "{lines}");
    }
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
    let debts = ledger.open_debts("x87", open().map(|origin| (origin, origin)));
    let blockers = ledger.blocked_by("x87", third, &[&debts]);
    assert_eq!((blockers.oldest(9, |_| true), blockers.newest()), (vec![first], Some(first)));
    assert_eq!(blockers.oldest(9, |origin| origin != first), []);
}
