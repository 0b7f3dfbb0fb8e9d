//! Which folders a server takes for its own.

use std::fs;

use portbot_server::DataFolder;

use crate::harness::*;

on_both_engines!(a_folder_of_format_1_has_no_marker_and_is_adopted);

#[test]
fn a_folder_with_a_persons_files_is_refused_and_left_as_it_was() {
    for names in [&["token"][..], &["lock", "address"], &["portbot.db"], &[".profile"]] {
        let folder = tempfile::tempdir().unwrap();
        names.iter().for_each(|name| fs::write(folder.path().join(name), "a line of my own notes").unwrap());
        let refusal = DataFolder::open(folder.path()).err().unwrap().to_string();
        assert!(refusal.contains("did not make") && refusal.contains("--data"), "{refusal}");
        let read = |entry: std::io::Result<fs::DirEntry>| fs::read_to_string(entry.unwrap().path()).unwrap();
        let found: Vec<String> = folder.path().read_dir().unwrap().map(read).collect();
        assert_eq!(found, vec!["a line of my own notes"; names.len()]);
    }
}

#[test]
fn a_new_volume_is_taken_and_may_then_hold_other_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("lost+found")).unwrap();
    drop(DataFolder::open(folder.path()).unwrap());
    fs::write(folder.path().join("portbot.backup"), "mine").unwrap();
    assert_eq!(DataFolder::open(folder.path()).unwrap().path(), folder.path().canonicalize().unwrap());
}

async fn a_folder_of_format_1_has_no_marker_and_is_adopted(engine: Engine) {
    let harness = Setup::new(engine).await.start(PORTS).await;
    let token = harness.server.token().to_owned();
    let setup = harness.stop().await;
    fs::remove_file(setup.settings.data.join("portbot-data-folder")).unwrap();
    fs::write(setup.settings.data.join("portbot.toml"), "kept here by its operator").unwrap();
    assert_eq!(setup.start(PORTS).await.server.token(), token);
}
