//! Gives the rules a version that nobody has to remember to raise: a digest of the code that decides a ledger.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Result;
use std::path::Path;

fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    if path.is_file() {
        return std::fs::read(path).map(|content| content.hash(hasher));
    }
    let mut paths = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash_files(path, hasher))
}

fn main() -> Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    // A published crate has only the first.
    for path in ["src", "../git/src", "../Cargo.lock"].map(Path::new).into_iter().filter(|path| path.exists()) {
        hash_files(path, &mut hasher)?;
        println!("cargo::rerun-if-changed={}", path.display());
    }
    println!("cargo::rustc-env=RULES_VERSION={:x}", hasher.finish());
    Ok(())
}
