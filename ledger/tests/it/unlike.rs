//! A project whose four backends have the same functions, each in its own instructions.

use portbot_ledger::{Entry, Ledger};
use portbot_model::Sha;

use crate::project::{FUNCTIONS, IA32, PPC, Project, X87, config};

pub const ARM: &str = "src/arm/code-arm.c";
pub const SHARED: &str = "src/operations.h";

pub fn project() -> Project {
    let source = |cpu: &str| {
        let function = |name| format!("void {name}(void) {{\n  {cpu}_push({cpu}_{name});\n  {cpu}_pop();\n}}\n\n");
        Some(FUNCTIONS.map(function).concat())
    };
    let mut project = Project::empty();
    let files = [(IA32, source("intel")), (X87, source("float")), (PPC, source("ibm")), (ARM, source("acorn"))];
    project.commit("Start", &[&files[..], &[(SHARED, Some("int OP_NEGATE;\n".into()))]].concat());
    project
}

pub fn scan(project: &Project) -> Ledger {
    project.scan_with(&config("[ports.arm]\nfiles = ['src/arm/**']\nfollows = ['ia32']"), &project.tip().into())
}

/// ppc64's entry.
pub fn entry(project: &Project, origin: Sha) -> Entry {
    scan(project).entry("ppc64", origin).expect("an entry").clone()
}

/// A file with `lines` added at the start of a function.
pub fn with<'a>(project: &Project, path: &'a str, function: &str, lines: &str) -> (&'a str, Option<String>) {
    let head = format!("void {function}(void) {{\n");
    (path, Some(project.text(path).replace(&head, &format!("{head}  {lines}\n"))))
}

/// A file with `text` added at its end.
pub fn ending<'a>(project: &Project, path: &'a str, text: &str) -> (&'a str, Option<String>) {
    (path, Some(project.text(path) + text))
}

/// Gives shared code and ia32 the operation `OP_COUNT_ONES`.
pub fn add_operation(project: &mut Project) -> Sha {
    let files = [
        ending(project, SHARED, "int OP_COUNT_ONES;\n"),
        with(project, IA32, "call", "if (op == OP_COUNT_ONES) intel_push(1);"),
    ];
    project.commit("Count ones", &files)
}

pub fn wait_a_year(project: &mut Project) {
    project.time += 365 * 24 * 60 * 60;
}
