//! Crashes and timeouts under QEMU, as gdb explains them.

use portbot_model::Purpose;
use portbot_model::api::{Crash, Lease, MAX_CRASHES_PER_RUN};
use portbot_worker::{Repro, ReproMode};

use crate::rig::{Ran, Rig, with_and_without_sandbox};

const BUILD: &str = "[build]\nrun = '$CC $CFLAGS -g -pthread -o t t.c'\n";

fn rig() -> Rig {
    Rig::new(&[("t.c", include_str!("crashes.c"))])
}

fn listed(names: &str, run: &str) -> String {
    format!("{BUILD}[[tests]]\nname = 'jit'\nlist = 'for t in {names}; do echo $t; done'\nrun = '{run}'\n")
}

fn crash<'a>(ran: &'a Ran, id: &str) -> &'a Crash {
    ran.report.crashes.iter().find(|crash| crash.test == id).unwrap_or_else(|| panic!("{:#?}", ran.report.crashes))
}

#[test]
fn each_of_several_parallel_crashes_gets_its_own_instruction_backtrace_and_registers() {
    with_and_without_sandbox(|sandbox| {
        let rig = rig();
        let steps = format!("{sandbox}{}", listed("generated store assert fine", "$EMULATOR ./t $TEST"));
        for (target, detail, instruction, before, register) in [
            ("x87", "SIGILL in generated code (cvttsd2si)", "cvttsd2si %xmm0,%eax", "$0x2a,%eax", "eax"),
            ("ppc64", "SIGSEGV in generated code (ld)", "ld r3,8(r4)", "r3,42", "r3"),
        ] {
            let ran = rig.run(&rig.lease(target, &steps));
            let generated = crash(&ran, "jit/generated");
            assert_eq!((&*ran.test("jit/generated").detail, &*generated.instruction), (detail, instruction));
            assert!(generated.disassembly.split_once("=>").unwrap().0.contains(before), "{generated:#?}");
            assert!(generated.backtrace.contains(" in generate () at t.c:"), "{generated:#?}");
            assert!(generated.registers.lines().any(|it| it.starts_with(register) && it.ends_with(" 42")));
            assert_eq!(ran.test("jit/store").detail, "SIGSEGV in store");
            let assertion = "SIGABRT in verify: t: t.c:38: verify: Assertion `frames == 7' failed.";
            assert_eq!(ran.test("jit/assert").detail, assertion);
            // Three cores, and the program once.
            assert_eq!(ran.artifacts.len(), 4);
            assert!(generated.artifacts.iter().map(|name| &ran.artifacts[name][..4]).eq([b"\x7fELF"; 2]));
        }
    });
}

#[test]
fn a_crash_in_a_copied_build_keeps_the_copys_program() {
    let rig = rig();
    let lease = rig.lease("x87", &listed("store", "$EMULATOR $PWD/t $TEST"));
    rig.run(&lease);
    let ran = rig.run(&Lease { purpose: Purpose::Try, ..lease });
    assert_eq!((ran.report.clean, &*ran.test("jit/store").detail), (false, "SIGSEGV in store"));
    assert_eq!(crash(&ran, "jit/store").artifacts, ["crashes/1/core", "crashes/1/t"]);
}

#[test]
fn a_timeout_shows_where_each_thread_was() {
    let rig = rig();
    for target in ["x87", "ppc64"] {
        let ran =
            rig.run(&rig.lease(target, &(listed("hang", "$EMULATOR ./t $TEST; echo went on") + "timeout = '2s'")));
        assert_eq!(ran.outcomes(), "jit/hang timeout");
        assert!(!ran.output("jit/hang").contains("went on"));
        let threads = &crash(&ran, "jit/hang").backtrace;
        assert!(threads.contains("nap ()") && threads.contains("spin ("), "{threads}");
    }
}

#[test]
fn a_core_is_found_in_any_folder_and_under_a_runner_and_none_is_left() {
    let rig = rig();
    let steps = format!(
        r#"{BUILD}[[tests]]
        name = "tmp"
        format = "exit"
        run = 't=$PWD/t; cd /tmp; $EMULATOR $t store'
        [[tests]]
        name = "runner"
        run = """mkdir -p sub; cd sub; echo 1..3
            for t in store generated fine; do $EMULATOR ../t $t && echo "ok - $t" || echo "not ok - $t"; done"""
        [[tests]]
        name = "survivor"
        list = "echo a"
        run = 'cd sub; $EMULATOR ../t store; true'
        [artifacts]
        files = ["**/*core*"]"#
    );
    let ran = rig.run(&rig.lease("ppc64", &steps));
    assert_eq!(ran.test("tmp").detail, "SIGSEGV in store");
    assert_eq!(crash(&ran, "runner/store").detail, "SIGSEGV in store");
    assert_eq!(crash(&ran, "runner/generated").instruction, "ld r3,8(r4)");
    assert_eq!(ran.report.crashes.len(), 3);
    assert!(ran.artifacts.keys().all(|name| name.starts_with("crashes/")), "{:?}", ran.artifacts.keys());
}

#[test]
fn only_the_first_crashes_of_a_job_are_explained() {
    let rig = rig();
    let ran = rig.run(&rig.lease("ppc64", &listed("$(seq 25)", "$EMULATOR ./t store$TEST")));
    assert_eq!(ran.report.crashes.len(), MAX_CRASHES_PER_RUN);
    assert!(ran.report.crashes.iter().all(|crash| crash.command == format!("./t store{}", &crash.test[4..])));
    assert!(ran.report.tests.iter().all(|test| test.detail.starts_with("SIGSEGV")));
}

#[test]
fn without_gdb_a_crash_says_what_to_install_and_its_core_is_kept() {
    let rig = rig();
    let programs = rig.path("bin");
    std::fs::create_dir(&programs).unwrap();
    for name in ["powerpc64-linux-gnu-gcc", "qemu-ppc64"] {
        std::os::unix::fs::symlink(format!("/usr/bin/{name}"), programs.join(name)).unwrap();
    }
    let mut lease =
        rig.lease("ppc64", &format!("[sandbox]\nenabled = false\n{}", listed("store", "$EMULATOR ./t $TEST")));
    lease.plan.target.env.insert("PATH".to_owned(), programs.display().to_string());
    let ran = rig.run(&lease);
    assert!(crash(&ran, "jit/store").notes[0].ends_with("install the package gdb-multiarch"));
    assert_eq!((&*ran.test("jit/store").detail, ran.artifacts.len()), ("SIGSEGV", 2));
    let health = rig.runner.health(&portbot_model::api::WantedTarget::of("jit", &lease.plan), &rig.abort).unwrap();
    assert!(health.problem.is_none() && health.backtrace_problem.unwrap().contains("gdb-multiarch"));
}

#[test]
fn the_emulators_gs_fault_is_named_beside_a_crash_exactly_if_it_has_it() {
    let program = r#"#include <pthread.h>
        #include <signal.h>
        static __thread int mine;
        static void handle(int number) {}
        static void *other(void *nothing) { mine = 2; return 0; }
        int main(void) {
            pthread_t thread;
            mine = 1;
            signal(SIGPROF, handle);
            pthread_create(&thread, 0, other, 0);
            pthread_join(thread, 0);
            raise(SIGPROF);
            return mine != 1;
        }"#;
    let rig = rig();
    rig.upstream.commit("Add a correct program", &[("tls.c", program)]);
    let steps = listed("store", "$EMULATOR ./t $TEST")
        + "[[tests]]\nname = 'tls'\nformat = 'exit'\nrun = '$CC $CFLAGS -pthread -o tls tls.c && $EMULATOR ./tls'";
    for target in ["x87", "ppc64"] {
        let ran = rig.run(&rig.lease(target, &steps));
        let is_named = crash(&ran, "jit/store").notes.iter().any(|note| note.contains("%gs"));
        assert_eq!(is_named, ran.test("tls").outcome.is_failure(), "{target}");
    }
}

#[test]
fn a_step_starts_with_no_cores_and_may_ask_for_them() {
    with_and_without_sandbox(|sandbox| {
        let run = "[ $(ulimit -c) = 0 ] && ulimit -S -c $(ulimit -H -c) && [ $(ulimit -c) != 0 ]";
        assert_eq!(
            rig().host(&format!("{sandbox}[[tests]]\nname = 't'\nformat = 'exit'\nrun = '{run}'")).outcomes(),
            "t pass"
        );
    });
}

#[test]
fn a_repro_builds_clean_when_its_tree_cannot_be_reused() {
    let rig = rig();
    let reproduce = || {
        let lease = rig.lease("host", "[[tests]]\nname = 't'\nformat = 'exit'\nrun = 'true'");
        let ran = rig.attempt_as(&lease, Some(&Repro { variant: None, mode: ReproMode::Test })).unwrap();
        assert_eq!(ran.outcomes(), "t pass", "{}", ran.report.reason);
        ran.report.clean
    };
    assert_eq!([reproduce(), reproduce()], [true, false]);
    rig.upstream.commit("Convert line endings", &[(".gitattributes", "*.c text eol=crlf\n")]);
    assert!(reproduce());
}
