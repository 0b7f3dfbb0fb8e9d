//! A build tree as one file, for the shards that test it on other workers.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use portbot_model::config::Size;
use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

use crate::fs::remove;
use crate::workdir::Tree;

const PARTS: [&str; 2] = ["work", "home"];

fn parts(tree: &Tree) -> impl Iterator<Item = (&'static str, std::path::PathBuf)> {
    PARTS.into_iter().zip([tree.work(), tree.home()])
}

/// A file whose use ends with the job, and which takes at most `limit` bytes.
struct Bounded<'a> {
    file: &'a File,
    written: u64,
    limit: Size,
    abort: &'a CancellationToken,
}

impl Bounded<'_> {
    fn check_abort(&self) -> io::Result<()> {
        if self.abort.is_cancelled() { Err(io::Error::other("the job was aborted")) } else { Ok(()) }
    }
}

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.written += bytes.len() as u64;
        if self.written > self.limit.0 {
            return Err(io::Error::other(format!("it takes over {}; `max_size` in [artifacts] sets that", self.limit)));
        }
        self.check_abort().and_then(|()| self.file.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Bounded<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.check_abort().and_then(|()| self.file.read(bytes))
    }
}

/// Writes what steps can change, and returns its size. No link is followed, and no step may be running.
pub fn pack(tree: &Tree, downloads: &Path, file: &File, limit: Size, abort: &CancellationToken) -> io::Result<u64> {
    let mut archive = tar::Builder::new(zstd::Encoder::new(Bounded { file, written: 0, limit, abort }, 1)?);
    archive.follow_symlinks(false);
    // It names this worker's store of commits.
    let git = tree.source().join(".git");
    for (name, folder) in parts(tree) {
        let walk = WalkDir::new(&folder).follow_root_links(false).into_iter();
        for entry in walk.filter_entry(|entry| entry.path() != git) {
            let entry = entry?;
            let kind = entry.file_type();
            if kind.is_symlink() && entry.path().read_link()?.starts_with(downloads) {
                let name = entry.file_name().display();
                return Err(io::Error::other(format!("{name} is a link into $DOWNLOADS, which other workers lack")));
            }
            if kind.is_file() || kind.is_dir() || kind.is_symlink() {
                let inside = entry.path().strip_prefix(&folder).map_err(io::Error::other)?;
                archive.append_path_with_name(entry.path(), Path::new(name).join(inside))?;
            }
        }
    }
    Ok(archive.into_inner()?.finish()?.written)
}

/// Replaces a fresh checkout, all but its `.git`, with the build in `file`.
pub fn unpack(mut file: &File, tree: &Tree, abort: &CancellationToken) -> io::Result<()> {
    file.rewind()?;
    // `tar` writes nothing outside this folder, by a path or through a link.
    let staging = tree.tmp().join("build");
    tar::Archive::new(zstd::Decoder::new(Bounded { file, written: 0, limit: Size(0), abort })?).unpack(&staging)?;
    let source = staging.join(tree.source().strip_prefix(tree.root()).map_err(io::Error::other)?);
    // The sandbox would show a step whatever a link in the place of one of these points to.
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    if !PARTS.iter().all(|name| is_folder(&staging.join(name))) || !is_folder(&source) {
        return Err(io::Error::other("it is not a build tree"));
    }
    let git = source.join(".git");
    remove(&git)?;
    fs::rename(tree.source().join(".git"), git)?;
    for (name, folder) in parts(tree) {
        remove(&folder)?;
        fs::rename(staging.join(name), folder)?;
    }
    remove(&staging)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree(root: &Path) -> Tree {
        let tree = Tree::at(root.to_owned());
        tree.wipe().unwrap();
        fs::create_dir(tree.source().join(".git")).unwrap();
        tree
    }

    #[test]
    fn a_link_is_packed_as_a_link_and_a_build_that_cannot_move_is_refused() {
        let (folder, abort) = (tempfile::tempdir().unwrap(), CancellationToken::new());
        let [built, copy] = ["built", "copy"].map(|name| tree(&folder.path().join(name)));
        fs::write(folder.path().join("secret"), "token").unwrap();
        symlink(folder.path(), built.source().join("link")).unwrap();
        fs::write(built.home().join("tool"), "made").unwrap();
        fs::write(copy.source().join("deleted by the build"), "").unwrap();

        let file = tempfile::tempfile().unwrap();
        let downloads = folder.path().join("downloads");
        pack(&built, &downloads, &file, Size(1 << 20), &abort).unwrap();
        unpack(&file, &copy, &abort).unwrap();
        assert_eq!(copy.source().join("link").read_link().unwrap(), folder.path());
        assert_eq!(fs::read(copy.home().join("tool")).unwrap(), b"made");
        assert_eq!(fs::read_dir(copy.source()).unwrap().count(), 2);

        let refusal = |limit| pack(&built, &downloads, &file, Size(limit), &abort).unwrap_err().to_string();
        assert!(refusal(10).contains("max_size"));
        symlink(downloads.join("sdk"), built.source().join("sdk")).unwrap();
        assert!(refusal(1 << 20).contains("$DOWNLOADS"));
    }

    #[test]
    fn no_archive_writes_outside_the_tree_or_puts_a_link_in_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let outside = folder.path().join("outside");
        fs::create_dir(&outside).unwrap();
        let absolute = format!("{}/file", outside.display());
        let (link, file) = (tar::EntryType::Symlink, tar::EntryType::Regular);
        let cases: [&[(&str, tar::EntryType)]; 4] = [
            &[("../../../outside/file", file)],
            &[(&absolute, file)],
            &[("home/link", link), ("home/link/file", file)],
            &[(PARTS[0], link), (PARTS[1], link)],
        ];
        for entries in cases {
            let packed = tempfile::tempfile().unwrap();
            let mut archive = tar::Builder::new(zstd::Encoder::new(&packed, 1).unwrap());
            for (name, kind) in entries {
                let mut header = tar::Header::new_gnu();
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_entry_type(*kind);
                header.set_link_name(&outside).unwrap();
                header.set_size(0);
                header.set_cksum();
                archive.append(&header, io::empty()).unwrap();
            }
            archive.into_inner().unwrap().finish().unwrap();
            let tree = tree(&folder.path().join("tree"));
            assert!(unpack(&packed, &tree, &CancellationToken::new()).is_err(), "{entries:?}");
            assert_eq!(fs::read_dir(&outside).unwrap().count(), 0, "{entries:?}");
        }
    }
}
