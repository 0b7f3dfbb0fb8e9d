//! A target and a variant, in the names that each kind of list uses for them.

use std::collections::BTreeMap;

use portbot_model::config::{BUILT_IN_TARGETS, Target};

/// What V8 calls the architectures that are not built-in targets.
const OTHER_V8_ARCHES: &[&str] = &[
    "arm64",
    "a64",
    "ppc",
    "s390",
    "riscv32",
    "loong64",
    "mips",
    "mipsel",
    "mips64",
    "mips64el",
    "x32",
    "nacl_ia32",
    "nacl_x64",
    "android_arm",
    "android_arm64",
    "android_ia32",
    "android_x64",
    "android_x87",
    "android_mipsel",
];

/// Where and how tests run: the values of the names in a list's conditions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Platform {
    values: BTreeMap<String, String>,
}

impl Platform {
    /// Release mode on Linux, unless the target's `conditions` say otherwise. An empty variant is `default`.
    pub fn new(target: &Target, variant: &str) -> Self {
        let platform = Self::defaults(variant).with_arch(&target.arch);
        target.conditions.iter().fold(platform, |platform, (name, value)| platform.with(name, value))
    }

    /// A built-in target, or another architecture that V8 knows.
    pub fn of_arch(arch: &str, variant: &str) -> Option<Self> {
        let arch = Self::arches().find(|known| known.eq_ignore_ascii_case(arch))?;
        Some(Self::defaults(variant).with_arch(arch))
    }

    /// The names that [`Self::of_arch`] takes.
    pub fn arches() -> impl Iterator<Item = &'static str> {
        BUILT_IN_TARGETS.iter().chain(OTHER_V8_ARCHES).copied()
    }

    fn defaults(variant: &str) -> Self {
        let variant = if variant.is_empty() { "default" } else { variant };
        let values = [("mode", "release"), ("system", "linux"), ("variant", variant)];
        Self { values: values.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect() }
    }

    /// Sets one name, such as `mode` to `debug` or `asan` to `true`.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.values.insert(name.to_owned(), value.to_owned());
        self
    }

    /// The same conditions on another architecture.
    pub(super) fn with_arch(&self, arch: &str) -> Self {
        let (v8, java) = match arch {
            "x87" | "ia32" => (arch, "i386"),
            "x64" => (arch, "amd64"),
            "aarch64" | "arm64" => ("arm64", "aarch64"),
            "ppc64le" => ("ppc64", arch),
            "loong64" => (arch, "loongarch64"),
            _ => (arch, arch),
        };
        let is_big = matches!(arch, "ppc" | "ppc64" | "s390" | "s390x" | "mips" | "mips64" | "sparc" | "sparcv9");
        self.clone().with("arch", v8).with("os.arch", java).with("byteorder", if is_big { "big" } else { "little" })
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// A name that every platform has, or else nothing.
    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub(super) fn variant(&self) -> &str {
        self.text("variant")
    }
}
