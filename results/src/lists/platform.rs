//! Describes a target and a variant in the terms that the conditions in lists use.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::config::{BUILT_IN_TARGETS, Plan, Target};

use super::build_flags::BuildFlags;

/// What V8 calls the architectures that are not built-in targets.
const OTHER_V8_ARCHES: &[&str] = &[
    "arm64",
    "a64",
    "s390",
    "riscv32",
    "loong64",
    "mipsel",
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
    /// Supplies the names that `values` lacks. Without a build, all flags are off.
    build: Option<Arc<BuildFlags>>,
    /// What the variant passes to the tests, in its `flags` and its `env`.
    options: Vec<String>,
}

impl Platform {
    /// Release mode on Linux, unless the target's `conditions` say otherwise. An empty variant is `default`.
    pub fn new(target: &Target, variant: &str) -> Self {
        let platform = Self::defaults(variant).with_arch(&target.arch);
        target.conditions.iter().fold(platform, |platform, (name, value)| platform.with(name, value))
    }

    /// The platform of a plan's tests, assuming a stock build. The variant need not be in the configuration.
    pub fn of_plan(plan: &Plan, variant: &str) -> Self {
        let platform = Self::new(&plan.target, variant).with_build(Arc::default());
        let configured =
            plan.suites.iter().flat_map(|suite| &suite.variants).filter(|it| platform.has_variant(&it.name));
        let options = configured.flat_map(|variant| variant.env.values().chain([&variant.flags])).cloned().collect();
        Self { options, ..platform }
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

    /// Those that V8 itself has a name for.
    pub(super) fn v8_arches() -> impl Iterator<Item = &'static str> {
        Self::arches().filter(|arch| !matches!(*arch, "ppc64le" | "aarch64" | "loongarch64" | "sparc64"))
    }

    fn defaults(variant: &str) -> Self {
        let variant = if variant.is_empty() { "default" } else { variant };
        Self { values: BTreeMap::new(), build: None, options: Vec::new() }.with("variant", variant)
    }

    /// Takes the value of each unset name from `build`. If the target's architecture is unknown, takes that too.
    pub fn with_build(self, build: Arc<BuildFlags>) -> Self {
        let is_known = Self::arches().any(|arch| arch == self.text("arch"));
        let platform = build.arch().filter(|_| !is_known).map_or_else(|| self.clone(), |arch| self.with_arch(arch));
        Self { build: Some(build), ..platform }
    }

    /// This platform without its build's flags, so that every unset flag is off.
    pub fn without_build(self) -> Self {
        Self { build: None, ..self }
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
            "loongarch64" | "loong64" => ("loong64", "loongarch64"),
            "sparc64" => (arch, "sparcv9"),
            _ => (arch, arch),
        };
        let is_big =
            matches!(arch, "ppc" | "ppc64" | "s390" | "s390x" | "mips" | "mips64") || arch.starts_with("sparc");
        self.clone().with("arch", v8).with("os.arch", java).with("byteorder", if is_big { "big" } else { "little" })
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let built = || self.build.as_ref()?.value(name, self.values.get("arch")?);
        let usual = || match name {
            "mode" => Some("release"),
            "system" => Some("linux"),
            _ => None,
        };
        self.values.get(name).map(String::as_str).or_else(built).or_else(usual)
    }

    /// The value of a name, or an empty string.
    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// Whether this is the platform's variant, or one part of a combined `configured+reported` variant.
    pub(super) fn has_variant(&self, name: &str) -> bool {
        let variant = self.text("variant");
        variant.split('+').chain([variant]).any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(super) fn has_option(&self, option: &str) -> bool {
        self.options.iter().any(|options| options.contains(option))
    }
}
