//! What tests need of the machine beside Portbot: a disk that can fill up, and PostgreSQL's programs.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::geteuid;

use crate::user::printed;

/// A tmpfs of a fixed size in a mount namespace of its own, so that it goes away however the test ends.
pub struct Disk {
    path: PathBuf,
    /// Keeps the namespace until its input closes.
    holder: Child,
}

impl Disk {
    pub fn mount(path: &Path, megabytes: u32) -> Self {
        fs::create_dir_all(path).unwrap();
        let mut unshare = Command::new("unshare");
        if !geteuid().is_root() {
            unshare.args(["--user", "--map-current-user", "--keep-caps"]);
        }
        let script = format!("mount -t tmpfs -o size={megabytes}m disk \"$0\" && echo && exec cat");
        unshare.args(["--mount", "sh", "-c", &script]).arg(path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = unshare.spawn().expect("unshare, from util-linux");
        let is_mounted = holder.stdout.as_mut().unwrap().read_exact(&mut [0]).is_ok();
        let disk = Self { path: path.to_owned(), holder };
        assert!(is_mounted, "cannot mount a small disk; run this test as root, or allow user namespaces");
        disk
    }

    /// Where the test itself finds the disk.
    pub fn view(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.id(), self.path.display()).into()
    }

    /// The same program, arguments, folder and variables, and no other variable, in a process that sees the disk.
    pub fn enter(&self, command: &Command) -> Command {
        let mut entered = Command::new("nsenter");
        if !geteuid().is_root() {
            entered.args(["--user", "--preserve-credentials"]);
        }
        // nsenter's own --wd would name the folder in the namespace that it leaves.
        entered.args(["--mount", "--target", &self.holder.id().to_string(), "env", "--chdir"]);
        entered.arg(command.get_current_dir().unwrap_or(Path::new("/")));
        entered.arg(command.get_program()).args(command.get_args()).stdin(Stdio::null());
        entered.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        entered
    }

    /// Leaves not one block free.
    pub fn fill(&self) {
        let mut ballast = File::options().create(true).append(true).open(self.view().join("ballast")).unwrap();
        let zeros = vec![0; 1 << 20];
        let error = std::iter::repeat_with(|| ballast.write_all(&zeros)).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.view().join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = self.holder.kill();
        let _ = self.holder.wait();
    }
}

pub fn postgres_program(name: &str) -> PathBuf {
    let setup = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/lib/setup.sh");
    let found = Command::new("sh").args(["-c", ". \"$0\" && postgres_programs", setup]).output().unwrap();
    assert!(found.status.success(), "PostgreSQL is not installed; scripts/test installs it");
    // The folder on the PATH may hold links to only some of them.
    Path::new(printed(&found, 0).trim()).join("initdb").canonicalize().unwrap().with_file_name(name)
}

/// The URL of a new, empty database on the tests' shared server.
pub fn postgres_database() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let url = std::env::var("PORTBOT_TEST_POSTGRES").expect("run this through scripts/test or scripts/with-postgres");
    let name = format!("portbot_cli_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    printed(&Command::new(postgres_program("createdb")).args(["--maintenance-db", &url, &name]).output().unwrap(), 0);
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}
