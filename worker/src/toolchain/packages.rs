//! Which Debian package holds a missing part of a toolchain.

use crate::programs::program_of;

/// GNU triples, each with Debian's name for its architecture.
const DEBIAN_ARCHITECTURES: &[(&str, &str)] = &[
    ("aarch64-linux-gnu", "arm64"),
    ("arm-linux-gnueabihf", "armhf"),
    ("i686-linux-gnu", "i386"),
    ("loongarch64-linux-gnu", "loong64"),
    ("mips-linux-gnu", "mips"),
    ("mips64-linux-gnuabi64", "mips64"),
    ("powerpc-linux-gnu", "powerpc"),
    ("powerpc64-linux-gnu", "ppc64"),
    ("powerpc64le-linux-gnu", "ppc64el"),
    ("riscv64-linux-gnu", "riscv64"),
    ("s390x-linux-gnu", "s390x"),
    ("sparc64-linux-gnu", "sparc64"),
    ("x86_64-linux-gnu", "amd64"),
];

/// The Debian package that holds a program.
pub fn package(program: &str) -> Option<String> {
    match program.rsplit_once('-') {
        _ if program.contains('/') => None,
        _ if program.starts_with("qemu-") => Some("qemu-user".to_owned()),
        Some((triple, tool @ ("gcc" | "g++"))) => Some(format!("{tool}-{}", triple.replace('_', "-"))),
        None if matches!(program, "cc" | "gcc") => Some("gcc".to_owned()),
        None if matches!(program, "c++" | "g++") => Some("g++".to_owned()),
        None if matches!(program, "clang" | "clang++") => Some("clang".to_owned()),
        _ => None,
    }
}

pub fn libc_package(compiler: &str) -> Option<String> {
    let triple = program_of(compiler).strip_suffix("-gcc")?;
    let (_, architecture) = DEBIAN_ARCHITECTURES.iter().find(|(known, _)| *known == triple)?;
    Some(format!("libc6-dev-{architecture}-cross"))
}

#[cfg(test)]
mod tests {
    use portbot_model::config::{BUILT_IN_TARGETS, Target};

    use super::*;

    #[test]
    fn every_part_of_a_built_in_target_has_a_package() {
        for target in BUILT_IN_TARGETS.iter().map(|name| Target::built_in(name).unwrap()) {
            assert_eq!(package(program_of(&target.emulator)).unwrap(), "qemu-user");
            assert!(package(&target.cc).is_some() && libc_package(&target.cc).is_some(), "{}", target.name);
        }
        assert_eq!(package("x86_64-linux-gnu-g++").unwrap(), "g++-x86-64-linux-gnu");
    }
}
