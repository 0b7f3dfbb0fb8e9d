//! What a step, and a try job, cannot reach.

use std::fs;
use std::net::TcpListener;

use base64::Engine;
use portbot_model::{Purpose, Status};

use crate::rig::{Rig, TOKEN};

#[test]
fn a_step_cannot_read_the_token_or_a_hidden_folder_and_has_no_network() {
    let rig = Rig::new(&[]);
    fs::write(rig.path("data/token"), TOKEN).unwrap();
    fs::write(rig.path("shown"), "").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let root = rig.path("").display().to_string();
    let port = listener.local_addr().unwrap().port();
    let outcomes = |enabled: bool| {
        let ran = rig.host(&format!(
            r#"[sandbox]
            enabled = {enabled}
            read = ["{root}"]
            [[tests]]
            name = "can"
            list = "echo read; echo hidden; echo env; echo connect; echo write"
            run = """case $TEST in
                read) cat {root}/shown ;;
                hidden) grep -rq {TOKEN} {root} ;;
                env) env | grep -e {TOKEN} -e CARGO_ ;;
                connect) bash -c ': </dev/tcp/127.0.0.1/{port}' ;;
                write) touch ../../control/git/planted ;;
            esac""""#
        ));
        ran.outcomes().replace("can/", "")
    };
    assert_eq!(outcomes(true), "read pass, hidden fail, env fail, connect fail, write fail");
    assert_eq!(outcomes(false), "read pass, hidden pass, env fail, connect pass, write pass");
}

#[test]
fn a_try_job_is_sandboxed_and_leaves_the_history_tree_alone() {
    let rig = Rig::new(&[("word", "old\n")]);
    let outside = rig.path("upstream").display().to_string();
    let history = rig.lease(
        "host",
        &format!(
            "[sandbox]\nenabled = false\n[build]\nrun = 'cat word >> seen; [ ! -e {outside} ] || echo free >> seen'
            [[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat seen'"
        ),
    );
    let with_patch = |from: &str| {
        let mut lease = history.clone();
        let patch = format!("--- a/word\n+++ b/word\n@@ -1 +1 @@\n-{from}\n+new\n");
        lease.purpose = Purpose::Try;
        lease.patch = Some(base64::engine::general_purpose::STANDARD.encode(patch));
        rig.run(&lease)
    };
    rig.run(&history);
    assert_eq!(with_patch("old").output("unit"), "new\n");
    let refused = with_patch("other").report;
    assert_eq!(refused.status, Status::BuildError);
    assert!(refused.reason.starts_with("the patch does not apply") && refused.reason.contains("word"));
    assert_eq!(rig.run(&history).output("unit"), "old\nfree\nold\nfree\n");
}

#[test]
fn what_libraries_look_up_in_etc_is_the_same_in_the_sandbox() {
    let script =
        "getent protocols udp; getent services ssh; getent hosts localhost; date -d @0; readlink /etc/localtime
        cat /etc/mime.types /etc/shells /etc/nsswitch.conf | cksum; touch /var/tmp/$$ && rm /var/tmp/$$";
    let rig = Rig::new(&[("test.sh", script)]);
    let seen = |sandbox| {
        rig.host(&format!("[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'sh test.sh'\nsandbox = {sandbox}"))
            .output("unit")
    };
    assert_eq!(seen(true), seen(false));
}
