//! Submodules, from a local clone and under other defaults of git.

use portbot_testkit::Repository;

use crate::user::{User, printed};

#[test]
fn a_relative_url_follows_the_clones_origin_under_the_defaults_of_git_3() {
    let user = User::new();
    Repository::init(&user.path("host/lib")).commit("Begin", &[("version", "one")]);
    let origin = Repository::init(&user.path("host/jit"));
    origin.git(["-c", "protocol.file.allow=always", "submodule", "add", "--quiet", "../lib", "lib"]);
    origin.commit("Begin", &[]);
    origin.git(["clone", "--quiet", "--origin", "upstream", "../jit", "../../clone"]);
    let config = "project = { name = 'jit', repo = 'clone' }\ntargets.host = { cc = 'cc', check = 'true' }
        tests = [{ name = 'unit', format = 'exit', run = 'git submodule update --init && cat lib/version' }]";
    user.write("portbot.toml", config);
    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    user.await_history();

    let settings =
        "[init]\ndefaultRefFormat = reftable\ndefaultObjectFormat = sha256\n[safe]\nbareRepository = explicit";
    user.write(".gitconfig", settings);
    let mut worker = user.command(&["worker", "--once"]);
    worker.envs([("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")]);
    printed(&worker.output().unwrap(), 0);
    assert_eq!(user.json(&["job", "list"])[0]["run"]["status"], "pass", "{}", user.run(&["job", "log", "1"]));
}
