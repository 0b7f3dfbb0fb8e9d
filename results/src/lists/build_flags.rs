//! The flags of a V8 build, under the names that old and new `.status` files use for them.

use std::collections::BTreeMap;

use portbot_model::text::decode;
use serde_json::Value;

use super::diagnostic::ListError;

/// Build keys from before 2023 that conditions call by another name. Other keys only lose their prefix.
const RENAMED: &[(&str, &str)] = &[
    ("is_cfi", "cfi_vptr"),
    ("is_debug", "debugging_features"),
    ("v8_enable_i18n_support", "i18n"),
    ("v8_enable_maglev", "has_maglev"),
    ("v8_enable_turbofan", "has_turbofan"),
    ("v8_enable_verify_predictable", "predictable"),
    ("v8_enable_webassembly", "has_webassembly"),
    ("v8_jitless", "has_jitless"),
];
const NEGATED: &[(&str, &str)] =
    &[("i18n", "no_i18n"), ("js_shared_memory", "no_js_shared_memory"), ("v8_use_snapshot", "no_snap")];

/// The flags in a build's `v8_build_config.json`. The default has none, and so describes a stock build.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BuildFlags(BTreeMap<String, String>);

impl BuildFlags {
    /// The file that V8's build writes to its output folder, for V8's test runner to read.
    pub const FILE_NAME: &str = "v8_build_config.json";

    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, ListError> {
        let keys: BTreeMap<String, Value> = serde_json::from_str(&decode(bytes)).map_err(|error| ListError {
            file: file.to_owned(),
            line: error.line(),
            message: format!("expected a JSON object of build flags, but: {error}; build V8 again"),
        })?;
        let mut flags = Self::default();
        for (key, value) in &keys {
            let value = match value {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                other => other.to_string(),
            };
            let bare = ["v8_enable_", "v8_", "is_"].into_iter().find_map(|prefix| key.strip_prefix(prefix));
            let renamed = RENAMED.iter().find(|(old, _)| old == key).map(|(_, name)| *name);
            for name in bare.into_iter().chain(renamed).filter(|name| !keys.contains_key(*name)).chain([&**key]) {
                flags.set(name, &value);
            }
        }
        flags.derive();
        Ok(flags)
    }

    /// Adds the flags that V8's runner derives from the others.
    fn derive(&mut self) {
        for (name, negation) in NEGATED {
            if self.get(name).is_some() {
                self.set(negation, !self.is_on(name));
            }
        }
        if let (None, Some(host), Some(guest)) =
            (self.get("simulator_run"), self.get("target_cpu"), self.get("v8_target_cpu"))
        {
            self.set("simulator_run", host != guest);
        }
        if self.is_on("debugging_features") || self.is_on("dcheck_always_on") {
            self.set("mode", "debug");
        }
        if let Some(system) = ["android", "ios"].into_iter().find(|system| self.is_on(system)) {
            self.set("system", system);
        }
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    /// V8's name for the architecture, if the build gives it.
    pub(super) fn arch(&self) -> Option<&str> {
        self.get("arch").or(self.get("v8_target_cpu")).map(|arch| if arch == "x86" { "ia32" } else { arch })
    }

    /// A flag's value in this build, or else in a stock release build of V8 13.6 for `arch`.
    pub(super) fn value(&self, name: &str, arch: &str) -> Option<&str> {
        let is_on_in_stock = match name {
            "has_webassembly" | "webassembly" | "wasm_random_fuzzers" | "has_turbofan" | "i18n" | "leaptiering" => true,
            "js_shared_memory" | "concurrent_marking" | "atomic_object_field_writes" => true,
            "has_maglev" => matches!(arch, "arm" | "arm64" | "x64" | "s390x" | "riscv64"),
            "pointer_compression" | "pointer_compression_shared_cage" | "sandbox" => {
                matches!(arch, "arm64" | "x64" | "loong64")
            }
            _ => false,
        };
        self.get(name).or(is_on_in_stock.then_some("true"))
    }
}
