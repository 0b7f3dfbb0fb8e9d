//! Port commits that neither cite nor resemble their origins.

use portbot_model::LedgerState::{Open, Ported};

use crate::project::{IA32, PPC, Project, X87};
use crate::unlike::{ARM, SHARED, add_operation, ending, entry, project, scan, wait_a_year, with};

#[test]
fn one_batch_closes_each_debt_whose_names_it_brings() {
    let mut project = project();
    let count = add_operation(&mut project);
    let mut add = |name: &str| {
        let line = format!("if (op == {name}) intel_pop();");
        let files = [ending(&project, SHARED, &format!("int {name};\n")), with(&project, IA32, "jump", &line)];
        project.commit("Add an operation", &files)
    };
    let [rotate, reverse] = ["OP_ROTATE", "OP_REVERSE"].map(&mut add);
    wait_a_year(&mut project);
    let batch = project.add("Catch up", &[PPC], "leave", "ibm_push(OP_COUNT_ONES, OP_ROTATE); // Not OP_REVERSE.");
    let ports = [count, rotate, reverse].map(|origin| entry(&project, origin).ported_by);
    assert_eq!(ports, [vec![batch], vec![batch], vec![]]);
}

#[test]
fn a_name_in_a_stub_or_a_build_fix_closes_nothing() {
    for (message, lines) in [
        ("Keep it building", "if (op == OP_COUNT_ONES) UNIMPLEMENTED();"),
        ("PPC: Fix the build after {hash}", "ibm_push(OP_COUNT_ONES);"),
    ] {
        let mut project = project();
        let origin = add_operation(&mut project);
        project.add(&message.replace("{hash}", &origin.to_string()), &[PPC], "call", lines);
        assert_eq!(entry(&project, origin).state, Open, "{message}");
    }
}

#[test]
fn a_word_of_the_siblings_own_closes_nothing_long_after() {
    let mut project = project();
    let origin = project.add("Save a register", &[IA32], "call", "intel_push(offset);");
    wait_a_year(&mut project);
    project.add("Skip padding", &[PPC], "call", "ibm_pop(offset);");
    assert!(entry(&project, origin).ported_by.is_empty());
}

#[test]
fn boilerplate_is_no_port_but_the_same_case_is() {
    let case = |number, name| {
        format!("case {number}:\n  trace(\"{name}\");\n  fetch_byte();\n  take_lock();\n  drop_lock();\n  break;")
    };
    let mut project = Project::new();
    project.add("Add", &[IA32, X87], "call", &case(1, "ADD"));
    let origin = project.add("Translate NOT", &[IA32], "call", &case(2, "NOT"));
    project.add("Translate INC", &[X87], "call", &case(3, "INC"));
    assert_eq!(project.entry("x87", origin).state, Open);
    let port = project.add("More", &[X87], "call", "case 2:\n  own_trace(\"NOT\");\n  break;");
    assert_eq!(project.entry("x87", origin).ported_by, [port]);
}

#[test]
fn a_stub_is_filled_only_when_its_function_has_none_left() {
    let mut project = project();
    let stubs = "void store(void) {\n  if (atomic) UNIMPLEMENTED();\n  ibm_pop();\n  if (lane) UNIMPLEMENTED();\n}\n";
    let files = [ending(&project, IA32, "void store(void) {\n  intel_pop();\n}\n"), ending(&project, PPC, stubs)];
    let origin = project.commit("Store", &files);
    project.replace("Store lanes", &[PPC], "(lane) UNIMPLEMENTED();", "(lane) ibm_pop();");
    assert_eq!(entry(&project, origin).state, Open);
    let port = project.replace("Store atomically", &[PPC], "UNIMPLEMENTED();", "ibm_push(0);");
    assert_eq!(entry(&project, origin).ported_by, [port]);
}

#[test]
fn calling_a_stub_does_not_fill_it() {
    let mut project = project();
    let body = |line| format!("void store_lane(void) {{\n  {line}\n}}\n");
    let files = [ending(&project, IA32, &body("intel_pop();")), ending(&project, PPC, &body("UNIMPLEMENTED();"))];
    let origin = project.commit("Store lanes", &files);
    project.add("Use it", &[PPC], "call", "store_lane();");
    assert_eq!(entry(&project, origin).state, Open);
}

#[test]
fn a_reverted_ports_names_are_awaited_again() {
    let mut project = project();
    let origin = add_operation(&mut project);
    let line = "ibm_push(OP_COUNT_ONES);";
    let port = project.add("Catch up", &[PPC], "call", line);
    project.remove(&format!("Revert \"Catch up\"\n\nThis reverts commit {port}."), &[PPC], line);
    assert_eq!(entry(&project, origin).state, Open);
    project.add("Try another way", &[PPC], "jump", line);
    assert_eq!(entry(&project, origin).state, Ported);
}

#[test]
fn a_prompt_change_to_the_function_that_all_others_changed_is_its_port() {
    for (function, is_late, state) in [("leave", false, Ported), ("leave", true, Open), ("call", false, Open)] {
        let mut project = project();
        let files = [(IA32, "intel_pop();"), (X87, "float_pop();"), (ARM, "acorn_pop();")];
        let origin = project.commit("Align the stack", &files.map(|(path, line)| with(&project, path, "leave", line)));
        if is_late {
            wait_a_year(&mut project);
        }
        project.add("Catch up", &[PPC], function, "ibm_pop();");
        assert_eq!(entry(&project, origin).state, state, "{function}, {is_late}");
    }
}

#[test]
fn a_merge_ports_a_fix_from_a_stable_branch_and_the_debt_keeps_the_fixs_name() {
    let mut project = project();
    let start = project.tip();
    let fix = project.add("Check for room", &[IA32], "call", "intel_push(0);");
    let ia32 = (IA32, Some(project.text(IA32)));
    project.head = Some(start);
    project.commit("Meanwhile", &[("README", Some("A JIT.\n".into()))]);
    let merge = project.merge("Merge stable", &[fix], &[ia32, with(&project, PPC, "call", "ibm_push(0);")]);
    assert_eq!(entry(&project, fix).ported_by, [merge]);
    let arm: Vec<_> = scan(&project).entries("arm").map(|entry| (entry.origin, entry.state)).collect();
    assert_eq!(arm, [(fix, Open)]);
}

#[test]
fn citing_a_merge_ports_what_it_brought() {
    let mut project = Project::new();
    let start = project.tip();
    project.add("One", &[IA32], "enter", "one();");
    let topic = project.add("Two", &[IA32], "call", "two();");
    let ia32 = (IA32, Some(project.text(IA32)));
    project.head = Some(start);
    let merge = project.merge("Merge a topic", &[topic], &[ia32]);
    assert_eq!(project.owed("x87").len(), 2);
    project.add(&format!("X87: Catch up\n\nPort {merge}"), &[X87], "jump", "own_way();");
    assert_eq!((project.owed("x87").len(), project.owed("ppc64").len()), (0, 2));
}
