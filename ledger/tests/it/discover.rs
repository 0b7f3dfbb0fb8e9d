//! Finding backends in a repository that has no configuration.

use portbot_ledger::discover_backends;

use crate::project::{Project, source};

/// Adds each backend's files in turn, and returns each one found as `name<leader`.
fn found(backends: &[[&str; 2]], others: &[&str]) -> Vec<String> {
    let mut project = Project::empty();
    project.commit("Start", &others.iter().map(|&path| (path, Some(source()))).collect::<Vec<_>>());
    for paths in backends {
        project.commit("Add a backend", &paths.map(|path| (path, Some(source()))));
    }
    let backends = discover_backends(&project.repo(), project.tip()).unwrap();
    backends.iter().map(|backend| format!("{}<{}", backend.name, backend.port.follows.concat())).collect()
}

#[test]
fn backends_are_found_by_suffix() {
    let backends = [["src/jitNativeX86_64.c", "src/asm_x86.h"], ["src/jitNativeS390X.c", "src/asm_s390x.h"]];
    assert_eq!(found(&backends, &["src/jitUtils.c", "src/asm_common.h", "docs/asm_arm.h"]), ["s390x<x86", "x86<"]);
}

#[test]
fn an_unknown_backend_is_found_by_standing_where_a_known_one_does() {
    let backends =
        [["lir/amd64/AMD64Move.java", "lir/amd64/AMD64Call.java"], ["lir/gpu/GPUMove.java", "lir/gpu/GPUCall.java"]];
    assert_eq!(found(&backends, &["lir/Move.java"]), ["amd64<", "gpu<amd64"]);
}

#[test]
fn a_project_without_backends_has_none() {
    assert_eq!(found(&[], &["src/main.c", "src/parse.c", "src/parse.h", "src/print.c", "src/print.h"]), [""; 0]);
}
