//! Puts ccache, if it is installed, in front of a target's compilers.

use std::fs;
use std::path::Path;

use portbot_model::config::Target;

use super::shell::Shell;
use crate::error::{OrInfra, Result};
use crate::programs::program_of;
use crate::workdir::Tree;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Normal,
    /// For a clean build, whose result may name a culprit: slower, but never stale.
    Strict,
    /// For a try, which must not affect other builds.
    ReadOnly,
}

/// Puts links to ccache, named after the compilers, first on the `PATH`. `$CC` then stays as the operator wrote it.
pub fn enable(shell: &mut Shell, tree: &Tree, target: &Target, cache: &Path, usage: Use) -> Result<()> {
    let ccache = shell.find("ccache").and_then(|path| path.canonicalize().ok());
    let Some(ccache) = ccache.filter(|path| shell.sandbox.shows(path)) else { return Ok(()) };
    let links = tree.control().join("bin");
    fs::create_dir_all(&links).and_then(|()| fs::create_dir_all(cache)).or_infra("set up ccache")?;
    for compiler in [&target.cc, &target.cxx].map(|line| program_of(line)) {
        let link = links.join(compiler);
        if !compiler.contains('/') && !link.is_symlink() && shell.find(compiler).is_some() {
            std::os::unix::fs::symlink(&ccache, link).or_infra("set up ccache")?;
        }
    }
    shell.set("PATH", format!("{}:{}", links.display(), shell.variables["PATH"]));
    shell.set("CCACHE_DIR", cache.display());
    shell.set("CCACHE_TEMPDIR", tree.home().join(".ccache-tmp").display());
    // These two let slots share objects, though their trees have different paths.
    shell.set("CCACHE_BASEDIR", tree.work().display());
    shell.set("CCACHE_NOHASHDIR", 1);
    if usage == Use::Strict {
        // Direct mode misses a new header that shadows an old one.
        shell.set("CCACHE_NODIRECT", 1);
    }
    if usage == Use::ReadOnly {
        shell.set("CCACHE_READONLY", 1);
        shell.set("CCACHE_NOSTATS", 1);
        shell.sandbox.own_readable.push(cache.to_owned());
    } else {
        shell.sandbox.own_writable.push(cache.to_owned());
    }
    Ok(())
}
