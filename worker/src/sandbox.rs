//! What a sandboxed step can see, as arguments for bubblewrap.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Of `/etc`, only what programs need in order to run: the rest may hold the machine's secrets.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/passwd",
    "/sys/devices/system/cpu",
];

const FOR_THE_NETWORK: &[&str] = &[
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/nsswitch.conf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];

/// Distributions keep part of each JDK under `/etc`.
static JDK_SETTINGS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let entries = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"java")).map(|jdk| jdk.path()).collect()
});

/// A container masks parts of `/proc`, and the kernel then refuses a fresh one. Steps get the worker's, read-only.
/// From their user namespace it shows other processes' command lines, but not their memory, variables or files.
static SHARES_PROC: LazyLock<bool> = LazyLock::new(|| {
    let starts = |mounts: &[&str]| {
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--unshare-all", "--ro-bind", "/", "/"]).args(mounts).arg("true");
        bwrap.output().is_ok_and(|output| output.status.success())
    };
    let is_secret = |word: OsString| matches!(word.to_string_lossy().split('=').next(), Some("--token" | "--database"));
    let shares = !std::env::args_os().any(is_secret) && !starts(&["--proc", "/proc"]) && starts(&[]);
    if shares {
        tracing::info!("a fresh /proc cannot be mounted here, so steps see this container's, read-only");
    }
    shares
});

/// Process 1 of the sandbox. It stays as the command's parent, to reap orphans and to name a fatal signal.
const INIT: &str = r#"trap 'sleep 0.5' TERM; /bin/sh -c "$1"; exit $?"#;

#[derive(Debug, Clone, Default)]
pub struct Sandbox {
    /// The operator's folders, shown read-only.
    pub readable: Vec<PathBuf>,
    /// Never shown, even where they lie inside a folder that is.
    pub hidden: Vec<PathBuf>,
    /// The job's own folders. These are shown though they lie inside a hidden one.
    pub own_readable: Vec<PathBuf>,
    pub own_writable: Vec<PathBuf>,
}

impl Sandbox {
    /// Whether a step can see `path`, which has no links in it.
    pub fn shows(&self, path: &Path) -> bool {
        let mut shown = SYSTEM.iter().map(Path::new).chain(self.readable.iter().map(PathBuf::as_path));
        shown.any(|folder| folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)))
            && !self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// The arguments that run `script` in `folder`, with `variables` added to the environment.
    pub fn arguments(&self, script: &str, folder: &Path, network: bool, variables: &[(&str, &str)]) -> Vec<OsString> {
        let mut line = Line::default();
        line.words(&["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]);
        line.words(if *SHARES_PROC { &["--ro-bind", "/proc", "/proc"] } else { &["--proc", "/proc"] });
        line.words(&["--dev", "/dev", "--tmpfs", "/tmp"]);
        if network {
            line.words(&["--share-net"]);
        }
        let (links, system): (Vec<_>, Vec<_>) = SYSTEM.iter().map(Path::new).partition(|path| is_top_link(path));
        for link in links {
            line.paths("--symlink", &[&link.read_link().unwrap_or_default(), link]);
        }
        let networked = FOR_THE_NETWORK.iter().filter(|_| network).map(Path::new);
        let shown = system.into_iter().chain(networked).chain(JDK_SETTINGS.iter().chain(&self.readable).map(|p| &**p));
        let hidden: Vec<PathBuf> = self.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let mut covers = Vec::new();
        for path in shown {
            let Ok(real) = path.canonicalize() else { continue };
            if !hidden.iter().any(|hidden| real.starts_with(hidden)) {
                line.paths("--ro-bind", &[&real, path]);
                covers.extend(hidden.iter().filter_map(|hidden| Some(path.join(hidden.strip_prefix(&real).ok()?))));
            }
        }
        covers.sort();
        covers.dedup_by(|inner, outer| inner.starts_with(outer));
        for cover in &covers {
            if cover.is_dir() {
                line.paths("--tmpfs", &[cover]);
            } else {
                line.paths("--ro-bind", &[Path::new("/dev/null"), cover]);
            }
        }
        self.own_readable.iter().for_each(|path| line.paths("--ro-bind-try", &[path, path]));
        self.own_writable.iter().for_each(|path| line.paths("--bind", &[path, path]));
        line.paths("--chdir", &[folder]);
        variables.iter().for_each(|(name, value)| line.words(&["--setenv", name, value]));
        line.words(&["--", "/bin/sh", "-c", INIT, "sh", script]);
        line.0
    }
}

/// Such as `/bin`, where it leads into `/usr`. A link costs less than a mount.
fn is_top_link(path: &Path) -> bool {
    path.parent() == Some(Path::new("/")) && path.is_symlink()
}

#[derive(Default)]
struct Line(Vec<OsString>);

impl Line {
    fn words(&mut self, words: &[&str]) {
        self.0.extend(words.iter().map(OsString::from));
    }

    fn paths(&mut self, option: &str, paths: &[&Path]) {
        self.words(&[option]);
        self.0.extend(paths.iter().map(OsString::from));
    }
}
