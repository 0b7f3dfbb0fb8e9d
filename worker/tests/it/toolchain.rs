//! The worker's check of a target, and its fingerprint.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use portbot_model::Status;
use portbot_model::api::{Lease, WantedTarget};
use portbot_worker::Health;

use crate::rig::Rig;

fn install(rig: &Rig, name: &str, script: &str) -> String {
    let path = rig.path("tools").join(name);
    fs::create_dir_all(rig.path("tools")).unwrap();
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path.display().to_string()
}

fn lease(rig: &Rig, steps: &str) -> Lease {
    rig.lease("host", &format!("[sandbox]\nread = [{:?}]\n{steps}", rig.path("tools")))
}

fn health(rig: &Rig, lease: &Lease) -> Health {
    rig.runner.health(&WantedTarget::of("jit", &lease.plan), &rig.abort).unwrap()
}

#[test]
fn the_fingerprint_follows_the_files_behind_wrappers_whatever_version_they_print() {
    let rig = Rig::new(&[]);
    let mut lease = lease(&rig, "[build]\nrun = 'true'");
    let target = &mut lease.plan.target;
    target.cc = install(&rig, "cc", r#"exec "$(dirname "$0")/real-cc" "$@""#);
    target.cxx = format!("env {}", install(&rig, "c++", "echo 1.0"));
    target.emulator = install(&rig, "simulator", "echo 1.0");
    install(&rig, "real-cc", "echo 1.0");
    let mut last = rig.run(&lease).report.fingerprint;
    for name in ["real-cc", "c++", "simulator"] {
        install(&rig, name, "echo 1.0");
        assert_eq!(health(&rig, &lease).fingerprint, last, "{name} was only installed again");
        install(&rig, name, "echo 1.0 # patched");
        let report = rig.run(&lease).report;
        assert!(report.clean && report.fingerprint != last, "{name}: {last}");
        last = report.fingerprint;
    }
}

#[test]
fn a_cxx_that_a_step_calls_must_work() {
    let rig = Rig::new(&[]);
    let problem = |run: &str, cxx: &str| {
        let mut lease = lease(&rig, &format!("[build]\nrun = '{run}'"));
        lease.plan.target.cxx = cxx.to_owned();
        lease.plan.target.check = None;
        health(&rig, &lease).problem.unwrap_or_default()
    };
    assert!(problem("${CXX} -c a.cc", "vax-linux-gnu-g++").ends_with("install the package g++-vax-linux-gnu"));
    assert!(problem("$CXX -c a.cc", &install(&rig, "c++", "exit 1")).contains("cannot build a tiny program"));
    assert_eq!(problem("make CC=$CC CXX=$CXX", "vax-linux-gnu-g++"), "");
}

#[test]
fn a_build_that_fails_on_a_broken_cxx_is_infra() {
    let rig = Rig::new(&[("build.sh", "$CXX -c a.cc")]);
    let mut lease = lease(&rig, "[build]\nrun = 'sh build.sh'");
    let broken = install(&rig, "c++", "echo 'c++: fatal error: cannot execute cc1plus'; exit 1");
    lease.plan.target.cxx = broken;
    lease.plan.target.check = None;
    assert_eq!(rig.run(&lease).report.status, Status::Infra);
}

#[test]
fn the_check_has_the_network_only_where_the_suite_does() {
    let rig = Rig::new(&[]);
    let board = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for network in [true, false] {
        let mut lease =
            rig.lease("host", &format!("[[tests]]\nname = 'unit'\nrun = '$EMULATOR t'\nnetwork = {network}"));
        lease.plan.target.check =
            Some(format!("bash -c ': </dev/tcp/127.0.0.1/{}'", board.local_addr().unwrap().port()));
        assert_eq!(health(&rig, &lease).problem.is_none(), network);
    }
}

#[test]
fn cross_names_the_targets_other_tools() {
    let rig = Rig::new(&[("a.c", "int a;\n")]);
    let lease = rig.lease("ppc64", "[build]\nrun = '${CROSS}gcc -c a.c && ${CROSS}objdump -f a.o | grep powerpc'");
    assert_eq!(rig.run(&lease).report.status, Status::Pass);
}
