//! A small repository with four backends.

use std::path::PathBuf;
use std::process::Command;

use portbot_draft::{Draft, draft};
use portbot_git::Repo;
use portbot_model::Sha;
use portbot_model::config::Config;
use tempfile::TempDir;

pub const IA32: &str = "src/ia32/code-ia32.cc";
pub const X87: &str = "src/x87/code-x87.cc";

pub struct Project {
    folder: TempDir,
    pub config: Config,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { folder: TempDir::new().unwrap(), config: Config::preset("v8").unwrap() };
        project.git(&["init", "--quiet", "--initial-branch=main"]);
        project
    }

    /// Commits the two files, then the sibling's new version, and drafts that for x87.
    pub fn drafting(base: impl AsRef<[u8]>, port: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> (Self, Draft) {
        let project = Self::new();
        project.write(IA32, base).write(X87, port).commit("Start");
        let origin = project.write(IA32, new).commit("Change");
        let draft = project.draft(origin, "x87");
        (project, draft)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn git(&self, args: &[&str]) -> String {
        let output = (Command::new("git").current_dir(self.folder.path()).env_clear())
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_COMMITTER_DATE", "1500000000 +0000")])
            .args(["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.org"])
            .args(["-c", "maintenance.auto=false"])
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        std::fs::remove_file(self.path(path)).unwrap();
        self
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.path(path)).unwrap()
    }

    pub fn read(&self, path: &str) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    pub fn commit(&self, message: &str) -> Sha {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--cleanup=verbatim", "--message", message]);
        self.head()
    }

    pub fn head(&self) -> Sha {
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    pub fn repo(&self) -> Repo {
        Repo::open(self.folder.path()).unwrap()
    }

    pub fn draft(&self, origin: Sha, port: &str) -> Draft {
        draft(&self.repo(), &self.config, origin, port, self.head()).unwrap()
    }

    /// Applies a draft, and checks that each place it lists is marked where it says.
    pub fn am(&self, draft: &Draft) -> &Self {
        let mail = ".git/draft.patch";
        self.write(mail, &draft.patch).git(&["am", "--quiet", mail]);
        for place in &draft.places {
            let text = String::from_utf8_lossy(&self.bytes(place.file.as_ref().unwrap())).into_owned();
            let line = text.lines().nth(place.line.unwrap() - 1).unwrap();
            assert_eq!(line.trim_start_matches('\u{feff}'), format!("<<<<<<< portbot: {}", place.why));
        }
        self
    }

    /// Applies a draft that must be complete.
    pub fn land(&self, draft: &Draft) -> &Self {
        assert!(draft.complete, "{:#?}\n{}", draft.places, draft.patch);
        self.am(draft)
    }
}

/// A function with one statement a line.
pub fn function(name: &str, statements: &[&str]) -> String {
    let body: String = statements.iter().map(|statement| format!("  {statement}\n")).collect();
    format!("void {name}() {{\n{body}}}\n\n")
}

/// The reasons of a draft that must be incomplete.
pub fn conflicts(draft: &Draft) -> String {
    assert!(!draft.complete, "{}", draft.patch);
    draft.places.iter().map(|place| format!("{}\n", place.why)).collect()
}
