//! Which of a port's files a sibling's change is owed in.

use crate::project::Project;

const COPY: &str = "void copy(void) {\n  copy_words(1);\n}\n";
const OTHER: &str = "void other(void) {\n  do_other(1);\n}\n";

/// The path at which ppc64 owes a change to `copy` in the first of `files`.
fn owed_in(files: &[(&str, &str)]) -> Option<String> {
    let mut project = Project::new();
    project.commit("Add files", &Vec::from_iter(files.iter().map(|&(path, text)| (path, Some(text.to_owned())))));
    let origin = project.add("Check copies", &[files[0].0], "copy", "check_copy();");
    project.owed("ppc64").contains(&origin).then(|| project.entry("ppc64", origin).files[0].path.clone())
}

#[test]
fn a_function_is_found_whatever_its_file_is_called() {
    for (sibling, own) in [
        ("src/ia32/stubs-ia32.c", "src/ppc/stubs.c"),
        ("src/ia32/stubs_copy.c", "src/ppc/stubs.c"),
        ("src/ia32/stubs.c", "src/ppc/runtime.c"),
    ] {
        assert_eq!(owed_in(&[(sibling, COPY), (own, COPY)]).as_deref(), Some(own), "{sibling}");
    }
}

#[test]
fn a_port_may_split_a_file_that_its_sibling_keeps_whole() {
    let part = COPY.replace("void copy(", "void copy_1(");
    let mut project = Project::new();
    let files = [
        ("src/ia32/ops.c", COPY),
        ("src/ppc/ops.c", "void copy(void) {\n  copy_1();\n}\n"),
        ("src/ppc/ops_1.c", &part),
    ];
    project.commit("Add files", &files.map(|(path, text)| (path, Some(text.to_owned()))));
    let origin = project.replace("Copy more", &["src/ia32/ops.c"], "words(1)", "words(2)");
    assert!(project.owed("ppc64").contains(&origin));
    project.replace("Catch up", &["src/ppc/ops_1.c"], "words(1)", "words(2)");
    assert!(!project.owed("ppc64").contains(&origin));
}

#[test]
fn a_compiler_that_the_port_lacks_is_not_paired_with_the_one_that_it_has() {
    let files = [("src/baseline/ia32/abi.c", COPY), ("src/ia32/abi.c", OTHER), ("src/ppc/abi.c", COPY)];
    assert_eq!(owed_in(&files), None);
}
