//! Tests that hang, flood, crash or leave processes, and machines that are broken.

use std::fs;

use portbot_model::Status;
use portbot_testkit::eventually_blocking;

use crate::rig::{Rig, with_and_without_sandbox};

/// A command that waits for a day, and that no other test's process looks like.
fn sleeper(number: u32) -> String {
    format!("sleep 86400.{}{number}", std::process::id())
}

fn count_running(command: &str) -> usize {
    let wanted = format!("{command} ").replace(' ', "\0");
    let lines = fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    lines.filter(|line| line == wanted.as_bytes()).count()
}

#[test]
fn a_timed_out_test_leaves_no_children_not_even_detached_ones() {
    with_and_without_sandbox(|sandbox| {
        let sleep = sleeper(1);
        let run = format!("(setsid env -i {sleep} &); {sleep} & echo began; wait");
        let steps = format!("{sandbox}[[tests]]\nname = 'unit'\nformat = 'exit'\ntimeout = '3s'\nrun = '{run}'");
        let ran = Rig::new(&[]).host(&steps);
        assert_eq!(ran.outcomes(), "unit timeout");
        assert!(ran.output("unit").contains("began"));
        assert_eq!(count_running(&sleep), 0);
    });
}

#[test]
fn an_abort_kills_the_step_and_the_next_job_goes_on_with_its_build() {
    with_and_without_sandbox(|sandbox| {
        let mut rig = Rig::new(&[]);
        let sleep = sleeper(2);
        let build = format!("if [ -e began ]; then [ ! -e half ]; else touch began; setsid {sleep} >half & wait; fi");
        let steps = format!("{sandbox}[build]\nrun = '{build}'");
        std::thread::scope(|scope| {
            let job = scope.spawn(|| rig.attempt(&rig.lease("host", &steps)).is_none());
            let abort = rig.abort.drop_guard_ref();
            eventually_blocking("the step runs", || (count_running(&sleep) > 0).then_some(()));
            drop(abort);
            assert!(job.join().unwrap());
        });
        assert_eq!(count_running(&sleep), 0);
        rig.abort = Default::default();
        assert_eq!(rig.host(&steps).report.status, Status::Pass);
    });
}

#[test]
fn an_aborted_suite_leaves_nothing_half_written() {
    for build in ["", "[build]\nrun = 'true'\n"] {
        let sleep = sleeper(9);
        let mut rig = Rig::new(&[("test.sh", &format!("echo begun >half; {sleep}"))]);
        let steps = format!("{build}[[tests]]\nname = 't'\nformat = 'exit'\nrun = 'sh test.sh'");
        std::thread::scope(|scope| {
            let job = scope.spawn(|| rig.attempt(&rig.lease("host", &steps)).is_none());
            let abort = rig.abort.drop_guard_ref();
            eventually_blocking("the suite runs", || (count_running(&sleep) > 0).then_some(()));
            drop(abort);
            assert!(job.join().unwrap());
        });
        rig.abort = Default::default();
        rig.upstream.commit("Change", &[("test.sh", "[ ! -e half ]")]);
        let report = rig.host(&steps).report;
        assert_eq!((report.status, report.clean), (Status::Pass, build.is_empty()));
    }
}

#[test]
fn tests_that_ignore_sigterm_are_ended_and_the_next_one_runs() {
    let script = "trap '' TERM; echo began $TEST
        case $TEST in silent) sleep 86400 ;; chatty) while :; do echo more; sleep 0.1; done ;; esac";
    with_and_without_sandbox(|sandbox| {
        let ran = Rig::with_options(&[("test.sh", script)], |options| options.jobs = Some(2)).host(&format!(
            r#"{sandbox}[[tests]]
            name = "unit"
            list = "echo silent; echo chatty; echo next"
            run = "sh test.sh"
            silence = "3s"
            timeout = "6s""#
        ));
        assert_eq!(ran.outcomes(), "unit/silent timeout, unit/chatty timeout, unit/next pass");
        assert_eq!(ran.test("unit/silent").detail, "printed nothing for 3s");
        assert_eq!(ran.test("unit/chatty").detail, "timed out after 6s");
        assert!(ran.output("unit/silent").starts_with("began silent\n"));
    });
}

#[test]
fn a_flood_without_a_newline_keeps_head_and_tail_and_its_failure() {
    let script = r"echo 1..2; echo ok 1 first; head -c 200000000 /dev/zero | tr '\0' x; echo; echo not ok 2 last";
    let ran = Rig::new(&[("test.sh", script)]).host("[[tests]]\nname = 'unit'\nformat = 'tap'\nrun = 'sh test.sh'");
    assert_eq!(ran.outcomes(), "unit/first pass, unit/last fail");
    assert!(ran.log.len() < 66 << 20);
    let dropped = 200_000_000 + "1..2\nok 1 first\n\nnot ok 2 last\n".len() - (65 << 20);
    assert!(String::from_utf8_lossy(&ran.log[64 << 20..]).contains(&format!("--- {dropped} bytes dropped")));
    assert!(ran.output("unit/last").contains("not ok 2 last"));
}

#[test]
fn odd_bytes_stay_in_the_log_and_out_of_the_results() {
    let script = r#"touch "$(printf 'caf\351')"; printf '1..1\nnot ok 1 a\000b\033c\351\n'"#;
    let rig = Rig::new(&[("test.sh", script)]);
    let mut lease = rig.lease("host", "[[tests]]\nname = 'unit'\nformat = 'tap'\nrun = 'sh test.sh'");
    lease.clean = true;
    for ran in [rig.run(&lease), rig.run(&lease)] {
        assert_eq!(ran.report.status, Status::Fail);
        assert!(ran.log.windows(7).any(|bytes| bytes == b"a\0b\x1bc\xe9\n"));
        assert!(!ran.outcomes().contains(char::is_control));
    }
}

#[test]
fn a_death_by_signal_under_the_emulator_is_a_crash_with_its_name() {
    let program = r#"#include <signal.h>
        #include <stdio.h>
        int main(int count, char **words) {
            puts("unflushed");
            if (*words[1] == 'c') raise(SIGILL);
            if (*words[1] == 'n') puts("qemu: uncaught target signal 4 (Illegal instruction) - core dumped");
            return *words[1] == 'e' ? 132 : 0;
        }"#;
    let steps = r#"[build]
        run = "$CC $CFLAGS -o test test.c"
        [[tests]]
        name = "direct"
        list = "echo crash; echo exit; echo notice"
        run = "exec $EMULATOR ./test $TEST"
        [[tests]]
        name = "script"
        format = "exit"
        run = "sh -c '$EMULATOR ./test crash; exit $?'""#;
    with_and_without_sandbox(|sandbox| {
        let rig = Rig::new(&[("test.c", program)]);
        for target in ["x87", "ppc64"] {
            let ran = rig.run(&rig.lease(target, &format!("{sandbox}{steps}")));
            assert_eq!(ran.outcomes(), "direct/crash crash, direct/exit fail, direct/notice pass, script crash");
            assert_eq!(["direct/crash", "script"].map(|id| &*ran.test(id).detail), ["SIGILL in main"; 2]);
            assert!(ran.output("direct/crash").starts_with("unflushed\n"));
            assert!(ran.report.fingerprint.contains("gcc") && ran.report.fingerprint.contains("qemu"));
        }
    });
}

#[test]
fn a_program_that_the_emulator_cannot_load_is_no_test_failure() {
    let rig = Rig::new(&[]);
    let ran = rig.run(&rig.lease("ppc64", "[[tests]]\nname = 'unit'\nrun = '$EMULATOR /bin/true'"));
    assert_eq!((ran.report.status, &*ran.outcomes()), (Status::Infra, ""));
    assert!(ran.report.reason.contains("the emulator could not start the program"), "{}", ran.report.reason);
}

#[test]
fn an_emulator_that_vanishes_during_a_job_is_infra() {
    let rig = Rig::new(&[]);
    let emulator = rig.path("emulator");
    std::os::unix::fs::symlink("/usr/bin/env", &emulator).unwrap();
    let steps = "[sandbox]\nenabled = false\n[[tests]]\nname = 'unit'\nrun = 'rm $EMULATOR; $EMULATOR true'";
    let mut lease = rig.lease("host", steps);
    lease.plan.target.emulator = emulator.display().to_string();
    lease.plan.target.check = None;
    let ran = rig.run(&lease);
    assert_eq!((ran.report.status, &*ran.outcomes()), (Status::Infra, ""));
    assert!(ran.report.reason.contains("emulator was not found") && ran.report.steps.len() == 2);
}

#[test]
fn a_full_disk_is_infra_with_its_reason() {
    let ran = Rig::with_options(&[], |options| options.min_free_mb = u64::MAX).host("[build]\nrun = 'false'");
    assert_eq!(ran.report.status, Status::Infra);
    assert!(ran.report.reason.starts_with("the disk is full"));
}
