//! What a sandboxed step can see, as arguments for bubblewrap.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::children::INTERPRETER;
use crate::process::ANNOUNCE_START;

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys/devices/system/cpu"];

/// Of `/etc`, only what libraries and runtimes look up: the rest may hold the machine's secrets.
/// A name that ends in `*` stands for all that begin with it.
const ETC: &str =
    "alternatives ca-certificates crypto-policies debian_version ethertypes fonts gai.conf group host.conf
    hostname hosts java* ld.so.cache ld.so.conf* ld-musl-* locale.alias localtime lsb-release magic mime.types mtab
    netconfig networks nsswitch.conf os-release passwd pki/ca-trust pki/java pki/tls/cert.pem pki/tls/certs
    pki/tls/openssl.cnf protocols python* redhat-release resolv.conf rpc services shells ssl/cert.pem ssl/certs
    ssl/openssl.cnf terminfo timezone";

static ETC_PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let present = Vec::from_iter(std::fs::read_dir("/etc").into_iter().flatten().flatten().map(|it| it.file_name()));
    let expand = |name: &str| match name.strip_suffix('*') {
        Some(start) => present.iter().filter(|it| it.to_string_lossy().starts_with(start)).cloned().collect(),
        None => vec![OsString::from(name)],
    };
    ETC.split_whitespace().flat_map(expand).map(|name| Path::new("/etc").join(name)).collect()
});

/// bubblewrap has `--size` from version 0.7. With an older one, the worker can only poll how full `/tmp` is.
static CAN_SIZE_TMP: LazyLock<bool> = LazyLock::new(|| {
    Command::new("bwrap").arg("--help").output().is_ok_and(|it| String::from_utf8_lossy(&it.stdout).contains("--size"))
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

/// The settings of one sandboxed command.
pub struct Launch<'a> {
    pub script: &'a str,
    pub folder: &'a Path,
    pub network: bool,
    pub tmp_bytes: u64,
    /// Added to the environment.
    pub variables: &'a [(&'a str, &'a str)],
    /// The text of [`INTERPRETER`], for a command whose children are emulated.
    pub interpreter: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Sandbox {
    /// The operator's folders, shown read-only.
    pub readable: Vec<PathBuf>,
    /// Never shown, even where they lie inside a folder that is.
    pub hidden: Vec<PathBuf>,
    /// The job's own folders. These are shown though they lie inside a hidden one.
    pub own_readable: Vec<PathBuf>,
    pub own_writable: Vec<PathBuf>,
    /// The job's own folders that are shown in another place too. A command starts in that place.
    pub moved: Vec<Mount>,
    pub downloads: Option<Mount>,
}

#[derive(Debug, Clone)]
pub struct Mount {
    pub from: PathBuf,
    pub to: PathBuf,
    pub is_writable: bool,
}

impl Sandbox {
    /// Whether a step can see `path`, which has no links in it.
    pub fn shows(&self, path: &Path) -> bool {
        let mut shown = system().chain(self.readable.iter().map(PathBuf::as_path));
        shown.any(|folder| folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)))
            && !self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    pub fn arguments(
        &self,
        Launch { script, folder, network, tmp_bytes, variables, interpreter }: Launch,
    ) -> Vec<OsString> {
        let mut line = Line::default();
        line.words(&["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]);
        if interpreter.is_some() {
            // bubblewrap starts as root of the namespace with `binfmt_misc`, and the step should be the worker's user.
            let user = rustix::process::geteuid().as_raw();
            let group = rustix::process::getegid().as_raw();
            line.words(&["--unshare-user", "--uid", &user.to_string(), "--gid", &group.to_string()]);
        }
        line.words(if *SHARES_PROC { &["--ro-bind", "/proc", "/proc"] } else { &["--proc", "/proc"] });
        if *CAN_SIZE_TMP {
            line.words(&["--size", &tmp_bytes.to_string()]);
        }
        line.words(&["--tmpfs", "/tmp", "--dev", "/dev", "--dir", "/var/tmp", "--dir", "/run"]);
        if network {
            line.words(&["--share-net"]);
        }
        let (links, system): (Vec<_>, Vec<_>) = system().partition(|path| stays_a_link(path));
        for link in links {
            line.paths("--symlink", &[&link.read_link().unwrap_or_default(), link]);
        }
        let shown = system.into_iter().chain(self.readable.iter().map(PathBuf::as_path));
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
        for Mount { from, to, is_writable } in self.moved.iter().chain(&self.downloads) {
            line.paths(if *is_writable { "--bind" } else { "--ro-bind" }, &[from, to]);
        }
        // These mounts use memory that no limit counts, so make them read-only.
        covers.iter().filter(|cover| cover.is_dir()).for_each(|it| line.paths("--remount-ro", &[it]));
        let moved = self.moved.iter().find_map(|mount| Some(mount.to.join(folder.strip_prefix(&mount.from).ok()?)));
        line.paths("--chdir", &[moved.as_deref().unwrap_or(folder)]);
        variables.iter().for_each(|(name, value)| line.words(&["--setenv", name, value]));
        line.words(&["--", "/bin/sh", "-c", &init(), "sh", script, &interpreter.unwrap_or_default()]);
        line.0
    }
}

/// Process 1 of the sandbox. It stays as the command's parent, to reap orphans and to name a fatal signal.
fn init() -> String {
    let install =
        format!(r#"[ -z "$2" ] || {{ printf %s "$2" >{INTERPRETER} && command -p chmod +x {INTERPRETER}; }} || exit"#);
    format!(r#"{install}; {ANNOUNCE_START}; trap 'sleep 0.5' TERM; /bin/sh -c "$1"; exit $?"#)
}

fn system<'a>() -> impl Iterator<Item = &'a Path> {
    SYSTEM.iter().map(Path::new).chain(ETC_PATHS.iter().map(PathBuf::as_path))
}

/// Whether to recreate `path` as a link, such as `/bin` to `/usr/bin`. A link is cheaper than a mount, and programs
/// read the time zone's name from the target of `/etc/localtime`.
fn stays_a_link(path: &Path) -> bool {
    let leads_inside = || path.canonicalize().is_ok_and(|real| real.starts_with("/usr") || real.starts_with("/proc"));
    path.is_symlink()
        && (path.parent() == Some(Path::new("/"))
            || ["localtime", "mtab"].iter().any(|it| path.ends_with(it)) && leads_inside())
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
