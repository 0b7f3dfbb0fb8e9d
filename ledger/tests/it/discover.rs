//! Finding backends, leaders, a preset and a baseline in a repository that has no configuration.

use portbot_ledger::{Discovery, discover, first_baseline};

use crate::project::{IA32, Project, source};

/// The functions that every backend defines, with bodies of its own.
fn backend(own: &str) -> String {
    let own = own.replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let functions = (0..30).map(|opcode| format!("emit_op{opcode}")).chain(["emit_call".into(), "prologue".into()]);
    functions.map(|name| format!("void {name}(void) {{\n  {name}{own}a();\n  {name}{own}b();\n}}\n")).collect()
}

/// Adds each path in turn, as a backend's file.
fn project(paths: &[&str]) -> Project {
    let mut project = Project::empty();
    project.commit("Start", &[("src/main.c", Some(source()))]);
    for path in paths {
        project.commit("Add a file", &[(path, Some(backend(path)))]);
    }
    project
}

fn discovery(project: &Project) -> Discovery {
    discover(&project.repo(), project.tip()).unwrap()
}

/// Each backend as `name: globs`.
fn files(paths: &[&str]) -> Vec<String> {
    let backends = discovery(&project(paths)).backends;
    backends.iter().map(|backend| format!("{}: {}", backend.name, backend.port.files.join(" "))).collect()
}

/// Each backend as `name<leader`.
fn leaders(project: &Project) -> Vec<String> {
    let backends = discovery(project).backends;
    backends.iter().map(|backend| format!("{}<{}", backend.name, backend.port.follows.concat())).collect()
}

#[test]
fn a_backend_has_its_files_in_every_place() {
    let paths = ["x86_64", "aarch64"].map(|cpu| [format!("gen-{cpu}.c"), format!("front/{cpu}/abi.c")]);
    let paths: Vec<&str> = paths.iter().flatten().map(String::as_str).collect();
    assert_eq!(files(&paths), ["aarch64: *-aarch64.* front/aarch64/**", "x86_64: *-x86_64.* front/x86_64/**"]);
}

#[test]
fn siblings_that_define_the_same_things_are_backends_whatever_their_names() {
    assert_eq!(files(&["gen/tensa/emit.c", "gen/gpu/emit.c"]), ["gpu: gen/gpu/**", "tensa: gen/tensa/**"]);
    assert_eq!(files(&["isa/x64/emit.c", "isa/pulley/emit.c"]), ["pulley: isa/pulley/**", "x64: isa/x64/**"]);
}

#[test]
fn whole_backends_of_one_cpu_family_stay_apart_and_parts_are_joined() {
    let mut project = project(&["jitX86_common.c", "jitARM_32.c", "jitARM_64.c", "jitARM_T2_32.c"]);
    let part = "void prologue(void) {\n}\nvoid emit_call(void) {\n}\n";
    project.commit("Add parts", &["jitX86_32.c", "jitX86_64.c"].map(|path| (path, Some(part.to_owned()))));
    assert_eq!(leaders(&project), ["arm32<x86", "arm64<x86", "arm_t2_32<x86", "x86<"]);
}

#[test]
fn tests_and_vendored_code_are_no_backends() {
    let paths = [
        "isa/x64/emit.c",
        "isa/s390x/emit.c",
        "filetests/x64/add.c",
        "filetests/bytecode32/add.c",
        "testsuite/start_x64.c",
        "testsuite/start_arm.c",
        "third_party/ffi/x64/call.c",
        "third_party/ffi/mips/call.c",
    ];
    assert_eq!(files(&paths), ["s390x: isa/s390x/**", "x64: isa/x64/**"]);
}

#[test]
fn an_interface_and_generated_files_are_no_backends() {
    let mut project = project(&["isa/x64/emit.c", "isa/s390x/emit.c", "isa/interface.c"]);
    let generated = format!("// Do not edit.\n{}", backend("table"));
    project.commit("Generate", &[("isa/mips/emit.c", Some(generated))]);
    assert_eq!(leaders(&project), ["s390x<x64", "x64<"]);
}

#[test]
fn a_glob_leaves_out_a_backend_whose_name_starts_the_same() {
    assert_eq!(files(&["x86-emit.c", "x86-64-emit.c"]), ["x86: x86-[!0-9]*", "x86-64: x86-64-*"]);
}

#[test]
fn opcode_numbers_are_no_backends() {
    let paths = ["arm64/arm64_d8.c", "arm64/arm64_d9.c", "la64/la64_d8.c", "la64/la64_d9.c"];
    assert_eq!(files(&paths), ["arm64: arm64/**", "la64: la64/**"]);
}

#[test]
fn a_project_without_backends_has_none() {
    let mut project = project(&["src/print.c"]);
    let interface =
        ["start", "update", "finish", "reset", "close", "describe"].map(|it| format!("int {it}() {{\n}}\n"));
    project.commit("Add ciphers", &["src/aes.c", "src/rsa.c"].map(|path| (path, Some(interface.concat()))));
    assert_eq!(discovery(&project), Discovery { preset: None, backends: Vec::new() });
}

#[test]
fn each_backend_follows_the_one_that_changes_with_shared_code_or_else_its_twin() {
    let mut project = project(&["mips/emit.c", "ia32/emit.c", "ppc/emit.c"]);
    project.commit("Add mips64", &[("mips64/emit.c", Some(project.text("mips/emit.c")))]);
    for number in 0..3 {
        project.replace("Add a feature", &["src/main.c", "ia32/emit.c"], "{\n", &format!("{{\n  f{number}();\n"));
        project.replace("Tune", &["ppc/emit.c"], "{\n", &format!("{{\n  g{number}();\n"));
        project.replace("Tune more", &["ppc/emit.c"], "{\n", &format!("{{\n  h{number}();\n"));
    }
    assert_eq!(leaders(&project), ["ia32<", "mips<ia32", "mips64<mips", "ppc<ia32"]);
}

#[test]
fn a_preset_is_proposed_where_it_fits_with_the_backends_that_it_lacks() {
    let backends = ["x86", "ppc", "sw64"].map(|cpu| format!("src/hotspot/cpu/{cpu}/frame_{cpu}.cpp"));
    let agents = ["amd64", "ppc64"].map(|cpu| format!("src/agent/{cpu}/Frame.cpp"));
    let mut project = project(&backends.iter().chain(&agents).map(String::as_str).collect::<Vec<_>>());
    assert_eq!(discovery(&project).preset, None);
    project.commit("List problems", &[("test/jdk/ProblemList.txt", Some(String::new()))]);
    assert_eq!(discovery(&project).preset, Some("hotspot"));
    assert_eq!(leaders(&project), ["sw64<x86"]);
}

/// How many debts x87 starts with, if it has `old` ones from two years before the tip, and `new` ones.
fn first_list(old: usize, new: usize) -> usize {
    let mut project = Project::new();
    let owe = |project: &mut Project, name: &str, debts: usize| {
        for number in 0..debts {
            project.add(&format!("Add {name}{number}"), &[IA32], "enter", &format!("{name}_check{number}();"));
        }
    };
    owe(&mut project, "old", old);
    project.time += 2 * 365 * 24 * 3600;
    owe(&mut project, "new", new);
    let ledger = project.scan();
    let baseline = first_baseline(&ledger).unwrap().landing;
    ledger.entries("x87").filter(|entry| !ledger.is_before_baseline(entry, baseline)).count()
}

#[test]
fn the_first_list_goes_back_a_year_unless_that_is_too_short_or_too_long() {
    assert_eq!([first_list(10, 30), first_list(0, 60), first_list(30, 2), first_list(3, 2)], [30, 50, 20, 5]);
}
