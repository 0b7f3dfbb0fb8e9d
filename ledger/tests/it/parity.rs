//! What a port lacks today.

use portbot_ledger::{ParityError, parity_gaps};
use portbot_model::Sha;
use portbot_model::api::ParityGap;

use crate::project::{IA32, PPC, Project, X87, config, source};

const SHARED: &str = "src/jit.h";
const DECLARATIONS: &str = "void enter(void);\nvoid call(void);\nvoid leave(void);\nvoid jump(void);\n";

fn function(name: &str, body: &str) -> String {
    format!("void {name}(void) {{\n{}}}\n", String::from_iter(body.lines().map(|line| format!("  {line}\n"))))
}

fn append(project: &mut Project, files: &[(&str, &str)]) -> Sha {
    let before = |path| project.repo().blob(project.tip(), path).unwrap().map(|it| String::from_utf8(it).unwrap());
    let files = Vec::from_iter(files.iter().map(|&(path, more)| (path, Some(before(path).unwrap_or_default() + more))));
    project.commit("Add", &files)
}

fn gaps_with(project: &Project, settings: &str) -> Vec<ParityGap> {
    parity_gaps(&project.repo(), &config(settings), &project.tip().into(), "ppc64").unwrap()
}

/// ppc64's gaps, once `files` are added to three like backends. ppc64 and x87 follow ia32.
fn lacks(files: &[(&str, &str)]) -> Vec<String> {
    let mut project = Project::new();
    append(&mut project, files);
    gaps_with(&project, "").iter().map(|gap| format!("{} {} {}", gap.state, gap.kind, gap.name)).collect()
}

fn switch(labels: &[&str], default: &str) -> String {
    let arms = String::from_iter(labels.iter().map(|label| format!("  case {label}:\n    put(1);\n    break;\n")));
    function("lower", &format!("switch (op) {{\n{arms}  default:\n    {default}\n}}"))
}

#[test]
fn a_function_is_a_gap_until_the_port_has_it() {
    let mut project = Project::new();
    let since = append(&mut project, &[(IA32, &function("rotate", "put(1);"))]);
    append(&mut project, &[(X87, &function("rotate", "put(2);"))]);
    let [gap] = &gaps_with(&project, "")[..] else { panic!() };
    assert_eq!((&*gap.name, gap.ports.join(" "), gap.since), ("rotate", "ia32 x87".into(), since));
    assert_eq!((&*gap.path, gap.line), (IA32, 17));

    append(&mut project, &[(PPC, &function("rotate", "put(3);"))]);
    assert_eq!(gaps_with(&project, ""), []);
}

#[test]
fn what_another_port_keeps_to_itself_is_no_gap() {
    let helper = function("modrm", "put(1);") + &function("prologue", "modrm();");
    let prologue = function("prologue", "put(1);");
    assert_eq!(lacks(&[(IA32, &helper), (X87, &helper), (PPC, &prologue), (SHARED, "int modrm;")]), [""; 0]);
    assert_eq!(lacks(&[(IA32, &function("probe_ia32", "put(1);"))]), [""; 0]);
    assert_eq!(lacks(&[(X87, &function("of_a_lone_peer", "put(1);"))]), [""; 0]);
    assert_eq!(lacks(&[("src/ia32/assembler-ia32.c", &function("movaps", "put(1);"))]), [""; 0]);
}

#[test]
fn shared_code_says_which_functions_a_port_needs() {
    let rotate = function("rotate", "put(1);");
    let with = |shared: &str| lacks(&[(IA32, &rotate), (SHARED, &format!("{DECLARATIONS}{shared}"))]);
    for asks in [
        "void rotate(void);",
        "#ifndef TARGET_IA32\nvoid rotate(void);\n#endif",
        &function("rotate", "CHECK(ok);\nreturn ERR_UNSUPPORTED;"),
    ] {
        assert_eq!(with(asks), ["missing function rotate"], "{asks}");
    }
    for does_not in [
        "// rotate",
        "#if TARGET_IA32\nvoid rotate(void);\n#endif",
        "#if TARGET_IA32\n#define ROTATES 1\n#endif\n#ifdef ROTATES\nvoid rotate(void);\n#endif",
        "#define rotate() shift_twice()",
        &function("rotate", "shift();\nshift();"),
    ] {
        assert_eq!(with(does_not), [""; 0], "{does_not}");
    }
}

#[test]
fn a_body_that_does_not_do_the_work_is_a_stub() {
    let model = function("rotate", &"put(1);\n".repeat(8));
    let with = |body| lacks(&[(IA32, &model), (PPC, &function("rotate", body))]);
    for stub in ["UNIMPLEMENTED();", "", "(void)unused;", "// TODO\nreturn false;", "PUNT;", "fallback_call(op);"] {
        assert_eq!(with(stub), ["stub function rotate"], "{stub}");
    }
    for done in [
        "put(2);",
        "if (wide) UNIMPLEMENTED();\nput(2);",
        "// Aligned anyway.",
        "UNREACHABLE();",
        "#ifdef LP64\nput(2);\n#else\nUNIMPLEMENTED();\n#endif",
        "return false;",
    ] {
        assert_eq!(with(done), [""; 0], "{done}");
    }
    let stub = function("rotate", "UNIMPLEMENTED();");
    assert_eq!(lacks(&[(IA32, &stub), (PPC, &stub)]), [""; 0]);
}

#[test]
fn a_case_is_a_gap_unless_the_port_deals_with_it_another_way() {
    let model = switch(&["OP_ADD", "OP_SUB", "OP_MUL"], "abort();");
    let opcodes = "enum { OP_ADD, OP_SUB, OP_MUL };";
    let with = |own: &str| lacks(&[(IA32, &model), (PPC, own), (SHARED, opcodes)]);
    let two = |default| switch(&["OP_ADD", "OP_SUB"], default);
    assert_eq!(with(&two("abort();")), ["missing case OP_MUL"]);
    assert_eq!(with(&two("interpret(op);")), ["missing case OP_MUL"]);
    assert_eq!(with(&two("abort();").replace("  default", "  case OP_MUL: NYI();\n    default")), ["stub case OP_MUL"]);
    assert_eq!(with(&two("put(table[op]);")), [""; 0]);
    assert_eq!(with(&(two("abort();") + "#define ARITH(name) OP_##name\nARITH(MUL);")), [""; 0]);
    let made = format!("{model}{}", function("select", "push(OP_MUL);"));
    let own = two("abort();") + &function("select", "push(OP_ADD);");
    assert_eq!(lacks(&[(IA32, &made), (PPC, &own), (SHARED, opcodes)]), [""; 0]);
    // The other port's own kinds of operand.
    assert_eq!(lacks(&[(IA32, &model), (PPC, &two("abort();")), (SHARED, "enum { OP_ADD, OP_SUB };")]), [""; 0]);
}

#[test]
fn numbered_opcodes_are_compared_within_their_prefix() {
    let decode = |inner: &str, outer: &str| {
        let body = format!(
            "switch (op) {{\n  case 0x0F:\n    switch (next) {{\n{inner}      default: abort();\n    }}\n    break;\n{outer}}}"
        );
        function("decode", &body)
    };
    let model = decode(
        "      case 0x01: put(1);\n      case 0x02:\n        NAME(\"PADD\");\n",
        "  case 0x02: put(1);\n  case 0x03: put(1);\n",
    );
    let own = decode("      case 0x01: put(1);\n", "  case 0x00 ... 0x02: put(1);\n");
    assert_eq!(
        lacks(&[(IA32, &model), (PPC, &own)]),
        ["missing case decode 0x03", "missing case decode 0x0F 0x02 (PADD)"]
    );
}

#[test]
fn matches_rules_and_tables_have_cases_too() {
    for (extension, head, arm, tail) in [
        (
            "rs",
            "fn lower(op: Op) {\n    match op {\n",
            "        Op::@ => put(1),\n",
            "        _ => panic!(),\n    }\n}\n",
        ),
        ("ml", "let lower = function\n", "  | @ -> put 1\n", "  | _ -> assert false\n"),
        ("isle", "", "(rule (lower (has_type ty (@ x)))\n  (put x))\n", ""),
        ("c", "struct row rows[] = {\n", "  {@, put},\n", "};\n"),
        ("ad", "", "instruct @_reg() %{\n  match(Set dst (@ a b));\n%}\n", ""),
    ] {
        let file =
            |names: &[&str]| [head, &String::from_iter(names.iter().map(|it| arm.replace('@', it))), tail].concat();
        let [model, own] = ["ia32", "ppc"].map(|port| format!("src/{port}/lower.{extension}"));
        let found = lacks(&[
            (&model, &file(&["I_ADD", "I_SUB", "I_MUL"])),
            (&own, &file(&["I_ADD", "I_SUB"])),
            (SHARED, &format!("{DECLARATIONS}enum {{ I_ADD, I_SUB, I_MUL }};")),
        ]);
        assert!(found.contains(&"missing case I_MUL".to_owned()), "{extension}: {found:?}");
    }
}

#[test]
fn an_option_that_the_port_never_tests_is_a_gap() {
    let tested = "#ifdef WITH_FRAME_POINTERS\n#endif\n#ifdef __APPLE__\n#endif\n";
    assert_eq!(lacks(&[(IA32, tested), (SHARED, tested)]), ["missing option WITH_FRAME_POINTERS"]);
}

#[test]
fn since_goes_back_through_moves_and_merges_to_the_first_real_version() {
    let mut project = Project::new();
    let old = "src/ia32/old-ia32.c";
    let start = append(&mut project, &[(old, &function("rotate", "UNIMPLEMENTED();"))]);
    let since = project.replace("Rotate", &[old], "UNIMPLEMENTED", "put");
    let branch = append(&mut project, &[(old, "int other;\n")]);
    let merged = project.text(old);
    project.head = Some(start);
    project.merge("Merge", &[branch], &[(old, Some(merged.clone()))]);
    project.commit("Move", &[(old, None), (IA32, Some(source() + &merged))]);
    let newer = append(&mut project, &[(IA32, &function("swap", "put(1);"))]);
    assert_eq!(Vec::from_iter(gaps_with(&project, "").iter().map(|gap| gap.since)), [newer, since]);
}

#[test]
fn standing_rules_leave_gaps_out() {
    let mut project = Project::new();
    append(&mut project, &[(IA32, &function("simd_add", "put(1);"))]);
    assert_eq!(gaps_with(&project, "").len(), 1);
    assert_eq!(gaps_with(&project, "ignore = ['**/code-ia32.c']"), []);
    assert_eq!(gaps_with(&project, "without = ['SIMD']"), []);
    assert_eq!(gaps_with(&project, "without = ['sim']").len(), 1);
}

#[test]
fn a_port_without_files_or_peers_is_an_error_and_not_on_a_par() {
    let without = |paths: &[&str]| {
        let mut project = Project::new();
        let tip = project.commit("Remove", &Vec::from_iter(paths.iter().map(|&path| (path, None))));
        parity_gaps(&project.repo(), &config(""), &tip.into(), "ppc64")
    };
    assert!(matches!(without(&[PPC]), Err(ParityError::NoFiles(_))));
    assert!(matches!(without(&[IA32, X87]), Err(ParityError::NoPeers(_))));
}
