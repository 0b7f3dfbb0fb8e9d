//! `[targets.*]`, and the built-in toolchains and emulators behind the well-known names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::remote::Remote;

/// A `[targets.NAME]` table. What it leaves out comes from the built-in target that it is based on.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TargetConfig {
    /// The built-in target to start from, if not the one of the same name.
    pub base: Option<String>,
    pub port: Option<String>,
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub cflags: Option<String>,
    /// A command that runs the target's programs, or `"none"`.
    pub emulator: Option<String>,
    /// A shell command that proves a worker can serve the target, in place of the tiny C program.
    pub check: Option<String>,
    /// The board that runs its tests, as `ssh://USER@HOST:PORT/FOLDER`.
    pub remote: Option<String>,
    pub remote_tries: bool,
    pub remote_exclude: Vec<String>,
    pub timeout_scale: Option<f64>,
    pub env: BTreeMap<String, String>,
    /// Values for the names in disabled-test lists, such as `mode = "debug"`.
    pub conditions: BTreeMap<String, String>,
}

/// A target with all defaults filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Target {
    pub name: String,
    /// The built-in target that it is based on, or else its own name.
    pub arch: String,
    pub port: Option<String>,
    pub cc: String,
    pub cxx: String,
    pub cflags: String,
    /// Empty where programs run directly.
    pub emulator: String,
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
    pub timeout_scale: f64,
    pub env: BTreeMap<String, String>,
    pub conditions: BTreeMap<String, String>,
}

struct BuiltIn {
    triple: &'static str,
    cflags: &'static str,
    qemu: &'static str,
    /// The ports that it may belong to if no port has its name, most likely first.
    ports: &'static [&'static str],
}

pub const BUILT_IN_TARGETS: &[&str] = &[
    "x87",
    "ia32",
    "ppc64",
    "ppc64le",
    "x64",
    "aarch64",
    "arm",
    "s390x",
    "riscv64",
    "ppc",
    "mips",
    "mips64",
    "loongarch64",
    "sparc64",
];

fn built_in(name: &str) -> Option<BuiltIn> {
    let (triple, cflags, qemu, ports): (_, _, _, &[&str]) = match name {
        // Later CPU models execute SSE2 even with it hidden from CPUID, and earlier ones cannot start libc.
        "x87" => ("i686-linux-gnu", "-march=i686 -mfpmath=387 -mno-sse -mno-sse2", "qemu-i386 -cpu pentium2", &["x86"]),
        "ia32" => ("i686-linux-gnu", "-march=pentium4 -msse2 -mfpmath=sse", "qemu-i386 -cpu max", &["x86"]),
        "ppc64" => ("powerpc64-linux-gnu", "", "qemu-ppc64", &["ppc"]),
        "ppc64le" => ("powerpc64le-linux-gnu", "", "qemu-ppc64le", &["ppc64", "ppc"]),
        "x64" => ("x86_64-linux-gnu", "", "qemu-x86_64 -cpu max", &["x86"]),
        "aarch64" => ("aarch64-linux-gnu", "", "qemu-aarch64", &["arm64"]),
        "arm" => ("arm-linux-gnueabihf", "", "qemu-arm", &[]),
        "s390x" => ("s390x-linux-gnu", "", "qemu-s390x", &["s390"]),
        "riscv64" => ("riscv64-linux-gnu", "", "qemu-riscv64", &["riscv"]),
        "ppc" => ("powerpc-linux-gnu", "", "qemu-ppc", &["ppc32"]),
        "mips" => ("mips-linux-gnu", "", "qemu-mips", &["mips32"]),
        "mips64" => ("mips64-linux-gnuabi64", "", "qemu-mips64", &["mips"]),
        "loongarch64" => ("loongarch64-linux-gnu", "", "qemu-loongarch64", &["loong64", "loongarch"]),
        "sparc64" => ("sparc64-linux-gnu", "", "qemu-sparc64", &["sparc"]),
        _ => return None,
    };
    Some(BuiltIn { triple, cflags, qemu, ports })
}

impl Target {
    /// A built-in target with no overrides.
    pub fn built_in(name: &str) -> Option<Self> {
        built_in(name).map(|_| TargetConfig::default().resolve(name, |_| false))
    }

    /// Whether a tried patch may run on it. A board has no sandbox, so it must say so.
    pub fn takes_tries(&self) -> bool {
        self.remote.as_ref().is_none_or(|remote| remote.tries)
    }

    /// `$CROSS`: what comes before `gcc` or `ar` in the names of its tools, such as `s390x-linux-gnu-`.
    pub fn cross(&self) -> String {
        static GCC: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|\s)(?:(\S*-[^\s/]+-)|\S*[/-])?g?cc(?:-[0-9.]+)?(?:\s|$)").expect("it is valid")
        });
        match GCC.captures(self.env.get("CC").unwrap_or(&self.cc)) {
            Some(found) => found.get(1).map_or("", |prefix| prefix.as_str()).to_owned(),
            // Another compiler, such as clang, goes with the built-in target's binutils.
            None => built_in(&self.arch).map(|base| format!("{}-", base.triple)).unwrap_or_default(),
        }
    }
}

impl TargetConfig {
    pub(super) fn resolve(&self, name: &str, is_port: impl Fn(&str) -> bool) -> Target {
        let arch = self.base.as_deref().unwrap_or(name).to_lowercase();
        let base = built_in(&arch);
        let tool = |tool: &str, native: &str| match &base {
            Some(base) => format!("{}-{tool}", base.triple),
            None => native.to_owned(),
        };
        let emulator = match (&self.emulator, &base) {
            (Some(own), _) if own.trim().eq_ignore_ascii_case("none") => String::new(),
            (Some(own), _) => own.trim().to_owned(),
            (None, Some(base)) if self.remote.is_none() => format!("{} -L /usr/{}", base.qemu, base.triple),
            (None, _) => String::new(),
        };
        let likely_ports = [name, &arch].into_iter().chain(base.iter().flat_map(|base| base.ports.iter().copied()));
        Target {
            name: name.to_owned(),
            port: self.port.clone().or_else(|| likely_ports.into_iter().find(|port| is_port(port)).map(str::to_owned)),
            cc: self.cc.clone().unwrap_or_else(|| tool("gcc", "cc")),
            cxx: self.cxx.clone().unwrap_or_else(|| tool("g++", "c++")),
            cflags: self.cflags.clone().or(base.map(|base| base.cflags.to_owned())).unwrap_or_default(),
            emulator,
            check: self.check.clone(),
            remote: self.remote.as_ref().map(|url| Remote {
                url: url.trim().to_owned(),
                tries: self.remote_tries,
                exclude: self.remote_exclude.clone(),
            }),
            timeout_scale: self.timeout_scale.unwrap_or(1.0),
            env: self.env.clone(),
            conditions: self.conditions.clone(),
            arch,
        }
    }
}
