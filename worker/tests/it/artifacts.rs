//! Which files are kept of a job.

use crate::rig::{Ran, Rig, with_and_without_sandbox};

fn names(ran: &Ran) -> Vec<&str> {
    ran.artifacts.keys().map(String::as_str).collect()
}

#[test]
fn files_are_kept_of_failing_runs_or_of_all_and_asking_for_them_rebuilds_nothing() {
    let rig = Rig::new(&[("a", "")]);
    let steps = "[[tests]]\nname = 't'\nformat = 'exit'\nrun = 'echo why >run.log; [ ! -e fails ]'\n";
    let wanting = |when: &str| format!("{steps}[artifacts]\nfiles = ['*.log']\n{when}");
    assert!(rig.host(steps).report.clean);
    let passed = rig.host(&wanting(""));
    assert!(passed.artifacts.is_empty() && !passed.report.clean);
    assert_eq!(rig.host(&wanting("when = 'always'")).artifacts["run.log"], b"why\n");
    assert_eq!(rig.lease("host", steps).plan.digest(), rig.lease("host", &wanting("")).plan.digest());
    rig.upstream.commit("Break it", &[("fails", "")]);
    assert_eq!(names(&rig.host(&wanting(""))), ["run.log"]);
}

#[test]
fn no_link_pipe_or_huge_file_is_kept() {
    with_and_without_sandbox(|sandbox| {
        let rig = Rig::new(&[("a", "")]);
        std::fs::write(rig.path("outside"), "private").unwrap();
        let (file, folder) = (rig.path("outside"), rig.path(""));
        let ran = rig.host(&format!(
            r#"{sandbox}[[tests]]
            name = "t"
            format = "exit"
            run = """mkdir out; cd out; ln -s {} file; ln -s {} folder; mkfifo pipe; truncate -s 100G huge
                echo 1 >small; ln -s small inside; touch "$(printf 'bell\\007')"; false"""
            [artifacts]
            files = ["out/**", "out/folder/*", ".git/HEAD"]
            max_size = "1 MiB""#,
            file.display(),
            folder.display()
        ));
        assert_eq!(names(&ran), ["out/inside", "out/small"]);
        assert!(
            String::from_utf8_lossy(&ran.log).contains("cannot keep out/huge (100.0 GiB): a job keeps at most 1.0 MiB")
        );
    });
}

#[test]
fn a_log_shows_commands_with_portbots_own_values_and_none_from_an_env() {
    let rig = Rig::new(&[("a", "")]);
    let mut lease = rig.lease(
        "host",
        r#"[build]
        run = "true $CC ${TARGET} $GITHUB_PAT $MIRROR $CFLAGS $CXX $UNSET"
        env = { GITHUB_PAT = "hunter2", CFLAGS = "-DWORD=hunter2" }
        [[tests]]
        name = "unit"
        list = "echo sum"
        run = "false $TEST $HEADER $JOBS""#,
    );
    let secrets = |names: [&str; 2]| names.map(|name| (name.to_owned(), "hunter2".to_owned()));
    lease.plan.target.env.extend(secrets(["MIRROR", "CXX"]));
    lease.plan.suites[0].variants[0].env.extend(secrets(["HEADER", "JOBS"]));
    let log = String::from_utf8(rig.run(&lease).log).unwrap();
    assert!(log.contains("--- build: true cc host $GITHUB_PAT $MIRROR $CFLAGS $CXX $UNSET\n"), "{log}");
    assert!(log.contains("--- unit/sum: exit status 1: false sum $HEADER $JOBS\n"), "{log}");
    assert!(!log.contains("hunter2"), "{log}");
}
