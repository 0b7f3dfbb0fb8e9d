//! Which folders a worker takes, and what it leaves alone there.

use std::fs;
use std::path::Path;
use std::time::Duration;

use portbot_worker::{OpenError, Options, Runner};
use tempfile::TempDir;

use crate::rig::Rig;

fn write(folder: &Path, files: &[&str]) {
    for path in files.iter().map(|file| folder.join(file)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
}

#[test]
fn a_persons_folder_is_refused_untouched_even_with_a_workers_lock_in_it() {
    let files =
        ["notes", "bin/tool", "bin/7", "projects/notes", "projects/thesis/one.tex", "projects/a/trees/oak/1/leaf"];
    for file in files.into_iter().chain(["projects/a/ccache/main.c", "target-checks/list"]) {
        for files in [&[file][..], &[file, "worker.lock"]] {
            let folder = TempDir::new().unwrap();
            write(folder.path(), files);
            let Err(OpenError::Foreign { found, .. }) = Runner::open(&Options::new(folder.path())) else {
                panic!("a folder with {files:?} was taken");
            };
            assert!(Path::new(file).starts_with(found) && folder.path().join(file).exists());
            assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len());
        }
    }
}

#[test]
fn a_fresh_volume_is_taken_and_what_a_person_adds_later_stays() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), &["lost+found/1"]);
    drop(Runner::open(&Options::new(folder.path())).unwrap());
    let added = ["bin/tool", "projects/notes", "projects/thesis/one.tex", "projects/a/trees/oak/leaf"];
    write(folder.path(), &added);
    Runner::open(&Options::new(folder.path())).unwrap().clear_trees_older_than(Duration::ZERO);
    assert!(added.iter().all(|file| folder.path().join(file).exists()));
}

#[test]
fn a_workers_folder_without_a_marker_is_adopted_with_its_trees() {
    let mut rig = Rig::new(&[]);
    let steps = "[build]\nrun = 'true'";
    rig.host(steps);
    let folder = rig.path("data/worker");
    rig.runner = Runner::open(&Options::new(rig.path("other"))).unwrap();
    fs::remove_file(folder.join("portbot-worker-folder")).unwrap();
    write(&folder, &["bin/0/source/main.c"]);
    rig.runner = Runner::open(&Options::new(&folder)).unwrap();
    assert!(folder.join("portbot-worker-folder").exists() && !rig.host(steps).report.clean);
}

#[test]
fn two_workers_cannot_share_a_folder() {
    let rig = Rig::new(&[]);
    assert!(matches!(Runner::open(&Options::new(rig.path("data/worker"))), Err(OpenError::InUse(_))));
}
