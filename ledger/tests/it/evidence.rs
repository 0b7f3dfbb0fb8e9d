//! Where ports differ, a change is owed only with evidence that the port needs it.

use portbot_ledger::Confidence::{High, Low, Medium};
use portbot_model::LedgerState::{Moot, Open};

use crate::project::{IA32, PPC, X87};
use crate::unlike::{ARM, SHARED, add_operation, ending, entry, project, wait_a_year, with};

#[test]
fn a_siblings_own_business_is_kept_with_its_reason() {
    let mut project = project();
    let origin = project.add("Save one more register", &[IA32], "call", "intel_push(intel_jump);");
    let entry = entry(&project, origin);
    assert_eq!((entry.state, entry.reason.contains("nothing shows")), (Moot, true));
}

#[test]
fn a_name_that_is_new_to_shared_code_is_owed() {
    let mut project = project();
    let origin = add_operation(&mut project);
    let entry = entry(&project, origin);
    assert_eq!((entry.state, entry.confidence), (Open, Medium));
}

#[test]
fn shared_code_that_is_for_one_cpu_is_no_evidence() {
    for (path, text) in [
        (SHARED, "#if TARGET_X86\nint HAS_POPCNT;\n#endif\n"),
        ("src/flags/x86.h", "int HAS_POPCNT;\n"),
        ("test/flags.h", "int HAS_POPCNT;\n"),
    ] {
        let mut project = project();
        let files = [(path, Some(text.into())), with(&project, IA32, "call", "if (HAS_POPCNT) intel_pop();")];
        let origin = project.commit("Detect an instruction", &files);
        assert_eq!(entry(&project, origin).state, Moot, "{path}");
    }
}

#[test]
fn a_name_that_shared_code_dropped_is_owed_by_those_who_use_it() {
    let mut project = project();
    let files =
        [with(&project, IA32, "call", "intel_push(OP_NEGATE);"), with(&project, PPC, "call", "ibm_push(OP_NEGATE);")];
    project.commit("Negate", &files);
    let ia32 = project.text(IA32).replace("  intel_push(OP_NEGATE);\n", "");
    let origin = project.commit("Drop an operation", &[(IA32, Some(ia32)), (SHARED, Some("int other;\n".into()))]);
    assert_eq!(entry(&project, origin).state, Open);
    let port = project.remove("Catch up", &[PPC], "ibm_push(OP_NEGATE);");
    assert_eq!(entry(&project, origin).ported_by, [port]);
}

#[test]
fn a_function_that_three_ports_changed_is_owed_unless_the_title_lists_them() {
    for (title, state) in [("Align the stack", Open), ("ia32, x87, arm: Align the stack", Moot)] {
        let mut project = project();
        let files = [(IA32, "intel_pop();"), (X87, "float_pop();"), (ARM, "acorn_pop();")];
        let origin = project.commit(title, &files.map(|(path, line)| with(&project, path, "leave", line)));
        assert_eq!(entry(&project, origin).state, state, "{title}");
    }
}

#[test]
fn a_change_to_lines_that_the_port_has_is_owed_with_low_confidence() {
    let mut project = project();
    project.add("Check", &[IA32, PPC], "enter", "if (depth > limit) overflow();");
    let origin = project.replace("Mend an off-by-one", &[IA32], "depth > limit", "depth >= limit");
    let entry = entry(&project, origin);
    assert_eq!((entry.state, entry.confidence), (Open, Low));
}

#[test]
fn a_peers_port_opens_an_entry_later() {
    let mut project = project();
    let origin = project.add("Save one more register", &[IA32], "call", "intel_push(intel_jump);");
    let peer = project.add(&format!("ARM: Catch up\n\nPort {origin}"), &[ARM], "call", "acorn_push(acorn_jump);");
    let steps: Vec<_> = entry(&project, origin).history.iter().map(|step| (step.commit, step.state)).collect();
    assert_eq!(steps, [(origin, Moot), (peer, Open)]);
}

#[test]
fn a_port_that_takes_such_changes_is_shown_the_next() {
    let mut project = project();
    for round in 0..3 {
        let origin = project.add("Tune", &[IA32], "call", &format!("intel_push({round});"));
        assert_eq!(entry(&project, origin).state, Moot);
        project.add(&format!("PPC: Tune\n\nPort {origin}"), &[PPC], "call", &format!("ibm_push({round});"));
    }
    let origin = project.add("Tune", &[IA32], "call", "intel_push(3);");
    assert!(entry(&project, origin).reason.ends_with("The port took 3 of 3 such changes."));
}

#[test]
fn an_empty_function_is_a_stub() {
    let mut project = project();
    let body = format!("void link_calls(void) {{\n{}}}\n", "  intel_pop();\n".repeat(6));
    let files = [ending(&project, IA32, &body), ending(&project, PPC, "void link_calls(void) {}\n")];
    let origin = project.commit("Call directly", &files);
    let entry = entry(&project, origin);
    assert_eq!((entry.state, entry.confidence), (Open, High));
}

#[test]
fn a_change_to_a_function_that_is_a_stub_in_the_port_is_owed_with_it() {
    let mut project = project();
    let files = [
        ending(&project, IA32, "void swap(void) {\n  intel_pop();\n}\n"),
        ending(&project, PPC, "void swap(void) {\n  UNIMPLEMENTED();\n}\n"),
    ];
    let first = project.commit("Swap words", &files);
    let second = project.add("ia32: Swap bytes too", &[IA32], "swap", "intel_push(1);");
    assert_eq!(entry(&project, second).state, Open);
    let port = project.replace("Catch up", &[PPC], "UNIMPLEMENTED();", "ibm_pop();");
    assert_eq!([first, second].map(|origin| entry(&project, origin).ported_by), [[port], [port]]);
}

#[test]
fn a_port_that_gains_the_file_without_the_change_owes_it() {
    let mut project = project();
    let file = |cases: &str| Some(format!("void vector(int code) {{\n  switch (code) {{\n{cases}  }}\n}}\n"));
    let (add, shuffle) = ("  case VECTOR_ADD:\n    break;\n", "  case VECTOR_SHUFFLE:\n    break;\n");
    project.commit("Add vectors", &[("src/ia32/vector.c", file(add))]);
    let origin = project.commit("Shuffle", &[("src/ia32/vector.c", file(&[add, shuffle].concat()))]);
    assert_eq!(entry(&project, origin).state, Moot);
    project.commit("Begin vectors here", &[("src/ppc/vector.c", file(add))]);
    assert_eq!(entry(&project, origin).state, Open);
}

#[test]
fn a_debt_lapses_with_the_names_that_it_brought() {
    let mut project = project();
    let origin = add_operation(&mut project);
    wait_a_year(&mut project);
    project.replace("Rename", &[IA32, SHARED], "OP_COUNT_ONES", "OP_POPULATION");
    assert_eq!((entry(&project, origin).state, entry(&project, project.tip()).state), (Moot, Open));
}
