//! The sandbox's bounds on memory, processes and `/tmp`. Each test takes little, even if its bound fails.

use portbot_model::Status;

use crate::rig::{Ran, Rig};

/// Reserves 64 GiB of addresses, uses so many MiB of them, and shares those with seven children for so many seconds.
const HOG: &str = "#include <stdlib.h>\n#include <string.h>\n#include <sys/mman.h>\n#include <unistd.h>
    int main(int count, char **words) {
        char *range = mmap(0, 64L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        memset(range, 1, atol(words[1]) << 20);
        fork(), fork(), fork();
        return sleep(atoi(words[2]));
    }";

/// Runs each command as a test named by its place.
fn run(bound: &str, commands: &[&str]) -> Ran {
    let suite =
        |(index, run)| format!("[[tests]]\nname = 't{index}'\nformat = 'exit'\ntimeout = '2m'\nrun = '{run}'\n");
    let suites: String = commands.iter().enumerate().map(suite).collect();
    Rig::new(&[("hog.c", HOG)]).host(&format!("[sandbox]\n{bound}\n[build]\nrun = '$CC -o hog hog.c'\n{suites}"))
}

#[test]
fn memory_in_use_is_bounded_but_addresses_can_be_reserved() {
    let ran = run("memory = '100 MiB'", &["./hog 40 0", "./hog 60 999 & (setsid ./hog 60 999 &); wait"]);
    assert_eq!(ran.outcomes(), "t0 pass, t1 crash");
    assert_eq!(ran.test("t1").detail, "hit the sandbox's limit of 100.0 MiB of memory; `memory` in [sandbox] sets it");
}

#[test]
fn processes_are_bounded() {
    let ran = run("processes = 30", &["./hog 0 0", "for n in 1 2 3 4 5; do ./hog 0 999 & done; wait"]);
    assert_eq!(ran.outcomes(), "t0 pass, t1 crash");
    assert!(ran.test("t1").detail.contains("limit of 30 processes"));
}

#[test]
fn files_in_memory_are_bounded_wherever_they_are_and_even_if_the_test_tidies_up() {
    let fill = |file: &str| format!("head -c 9M /dev/zero >{file}");
    let tidy = format!("{} || {{ rm /tmp/a; false; }}", fill("/tmp/a"));
    let ran = run("tmp = '8 MiB'", &["head -c 7M /dev/zero >/tmp/a", &tidy, &fill("/dev/shm/a"), &fill("/var/tmp/a")]);
    assert_eq!(ran.outcomes(), "t0 pass, t1 crash, t2 crash, t3 crash");
    assert!(ran.report.tests[1..].iter().all(|test| test.detail.contains("limit of 8.0 MiB in /tmp")));
}

#[test]
fn a_build_that_hits_a_bound_says_so_and_is_not_taken_for_a_full_disk() {
    let report = Rig::new(&[]).host("[sandbox]\ntmp = '2 MiB'\n[build]\nrun = 'head -c 3M /dev/zero >/tmp/a'").report;
    assert!(report.status == Status::BuildError && report.reason.contains("`tmp` in [sandbox]"), "{}", report.reason);
}
