//! A git repository that a test writes commit by commit.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicI64, Ordering};

use portbot_model::Sha;

pub struct Repository {
    pub path: PathBuf,
    /// In seconds. Each git command moves it on by an hour.
    pub clock: AtomicI64,
}

impl Repository {
    /// An empty repository on the branch `main`.
    pub fn init(path: &Path) -> Self {
        Self::init_with(path, &[])
    }

    /// With more options for `git init`.
    pub fn init_with(path: &Path, options: &[&str]) -> Self {
        std::fs::create_dir_all(path).unwrap();
        let repository = Self { path: path.to_owned(), clock: AtomicI64::new(1_700_000_000) };
        repository.git([&["init", "--quiet", "--initial-branch=main", "--object-format=sha1"], options].concat());
        repository
    }

    #[track_caller]
    pub fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        let date = format!("{} +0000", self.clock.fetch_add(3600, Ordering::Relaxed));
        let output = Command::new("git")
            // In a git hook, `GIT_DIR` would point it at the developer's own repository.
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir(&self.path)
            .args([
                "-c",
                "user.name=upstream developer",
                "-c",
                "user.email=developer@example.org",
                "-c",
                "maintenance.auto=false",
            ])
            .args(args)
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .envs([("GIT_AUTHOR_DATE", &date), ("GIT_COMMITTER_DATE", &date)])
            .output()
            .unwrap();
        assert!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn head(&self) -> Sha {
        self.git(["rev-parse", "HEAD"]).parse().unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Writes each file whole, and commits all that has changed.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> Sha {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(["add", "--all"]);
        self.git(["commit", "--quiet", "--allow-empty", "--message", message]);
        self.head()
    }

    /// Adds a line to the end of a file, and commits.
    pub fn append(&self, message: &str, path: &str, line: &str) -> Sha {
        let before = std::fs::read_to_string(self.path.join(path)).unwrap_or_default();
        self.commit(message, &[(path, &format!("{before}{line}\n"))])
    }
}

/// Makes `git blame` in a bare repository wait until the returned pipe is written.
pub fn stall_blame(mirror: &Path) -> PathBuf {
    let pipe = mirror.join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let config = std::fs::read_to_string(mirror.join("config")).unwrap();
    std::fs::write(mirror.join("config"), format!("{config}[blame]\nignoreRevsFile = {pipe:?}\n")).unwrap();
    pipe
}
