//! Programs that an emulated test starts.

use std::os::unix::fs::PermissionsExt;

use crate::rig::Rig;

/// Starts itself again with no variables. The child checks its arguments, and with `sse2` runs such an instruction.
const PROGRAM: &str = r#"#include <string.h>
    #include <unistd.h>
    int main(int count, char **words) {
        if (count == 2) return execle(words[0], words[0], words[1], "a b", (char *)0, (char *[]){0});
    #ifdef __i386__
        if (!strcmp(words[1], "sse2")) __asm__ volatile(".byte 0x66, 0x0f, 0xef, 0xc0");
    #endif
        return count != 3 || strcmp(words[2], "a b");
    }"#;

fn steps(sandbox: &str, link: &str) -> String {
    format!(
        "[sandbox]\n{sandbox}\n[build]\nrun = '$CC $CFLAGS {link} -o t t.c'
        [[tests]]\nname = 'child'\nlist = 'echo plain; echo sse2'\nrun = '$EMULATOR ./t $TEST'"
    )
}

/// It needs Linux 6.7.
#[test]
fn in_the_sandbox_a_child_runs_on_the_targets_cpu() {
    let rig = Rig::new(&[("t.c", PROGRAM)]);
    for link in ["", "-static"] {
        let ran = rig.run(&rig.lease("x87", &steps("", link)));
        assert_eq!(
            (&*ran.outcomes(), &*ran.test("child/sse2").detail),
            ("child/plain pass, child/sse2 crash", "SIGILL")
        );
    }
    assert_eq!(rig.run(&rig.lease("ppc64", &steps("", ""))).outcomes(), "child/plain pass, child/sse2 pass");

    let wrapper = rig.path("emulate");
    std::fs::write(&wrapper, "#!/bin/sh\nexec qemu-i386 -cpu pentium2 \"$@\"\n").unwrap();
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let mut lease = rig.lease("x87", &steps(&format!("read = [{wrapper:?}]"), "-static"));
    lease.plan.target.emulator = wrapper.display().to_string();
    lease.plan.target.check = Some("true".to_owned());
    assert_eq!(rig.run(&lease).outcomes(), "child/plain pass, child/sse2 crash");
}

#[test]
fn without_the_sandbox_a_child_fails_and_the_log_says_why() {
    let rig = Rig::new(&[("t.c", PROGRAM)]);
    let ran = rig.run(&rig.lease("x87", &steps("enabled = false", "-static")));
    assert!(ran.test("child/sse2").outcome.is_failure(), "{}", ran.outcomes());
    assert!(String::from_utf8_lossy(&ran.log).contains("will fail here with SIGSYS"));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn under_an_emulator_of_the_workers_own_architecture_no_child_starts() {
    let rig = Rig::new(&[("t.c", PROGRAM)]);
    crate::rig::with_and_without_sandbox(|sandbox| {
        let steps = format!(
            "[targets.x64]\nemulator = 'qemu-x86_64 -cpu Nehalem'\n{sandbox}[build]\nrun = '$CC -o t t.c'
            [[tests]]\nname = 'alone'\nformat = 'exit'\nrun = 'env $EMULATOR ./t plain \"a b\"'
            [[tests]]\nname = 'child'\nformat = 'exit'\nrun = '$EMULATOR ./t plain'"
        );
        let ran = rig.run(&rig.lease("x64", &steps));
        assert_eq!(ran.outcomes(), "alone pass, child fail");
        assert!(String::from_utf8_lossy(&ran.log).contains("would run on the real CPU"));
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_built_in_target_of_the_workers_own_architecture_runs_natively_with_its_children() {
    let steps = "[targets.x64]\n[build]\nrun = '$CC -o t t.c'
        [[tests]]\nname = 'child'\nformat = 'exit'\nrun = '[ -z \"$EMULATOR\" ] && ./t plain'";
    let rig = Rig::new(&[("t.c", PROGRAM)]);
    assert_eq!(rig.run(&rig.lease("x64", steps)).outcomes(), "child pass");
}

#[test]
fn an_emulated_targets_test_runs_as_the_workers_user() {
    let rig = Rig::new(&[]);
    let ran = rig.run(
        &rig.lease("x87", "[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'id -u; grep CapEff /proc/self/status'"),
    );
    assert_eq!(ran.output("unit"), format!("{}\nCapEff:\t0000000000000000\n", rustix::process::geteuid().as_raw()));
}
