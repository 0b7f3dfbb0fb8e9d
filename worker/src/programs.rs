//! Finds the files behind a command line, and tells when they change.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// How much is read of a script, and of each end of a larger file. A program's build id is near its start.
const READ_BYTES: u64 = 128 << 10;
const MAX_FILES: usize = 100;
/// Programs that need not be executable.
const INTERPRETED: &[&str] = &["jar", "js", "pl", "py", "rb", "sh"];

pub fn worker_path() -> String {
    std::env::var("PATH").unwrap_or_else(|_| DEFAULT_PATH.to_owned())
}

pub fn program_of(command_line: &str) -> &str {
    command_line.split_whitespace().next().unwrap_or_default()
}

/// `text` as one word of a shell command.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

pub fn find_program(name: &str, search_path: &str) -> Option<PathBuf> {
    std::env::split_paths(search_path)
        .map(|folder| folder.join(name))
        .find(|path| path.is_absolute() && is_executable(path))
}

fn is_interpreted(path: &Path) -> bool {
    path.extension().is_some_and(|ending| INTERPRETED.iter().any(|it| ending == *it)) && path.is_file()
}

pub fn script_text(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let mut text = vec![0; 2];
    file.read_exact(&mut text).ok().filter(|()| text == b"#!" || path.extension().is_some_and(|it| it == "sh"))?;
    file.take(READ_BYTES).read_to_end(&mut text).ok()?;
    Some(String::from_utf8_lossy(&text).into_owned())
}

/// The programs that `text` mentions, and, recursively, those that scripts among them mention.
pub fn named_in(text: &str, search_path: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![(text.to_owned(), None::<PathBuf>)];
    while let Some((text, script)) = pending.pop() {
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"/._+-@".contains(c)));
        for word in words.filter(|word| !word.is_empty() && !word.starts_with('-')) {
            // As in `$(dirname "$0")/gcc` or `$here/gcc`.
            let beside =
                script.as_ref().zip(word.split_once('/')).map(|(script, (_, rest))| script.with_file_name(rest));
            let mut paths = [Some(PathBuf::from(word)), beside].into_iter().flatten();
            let program = find_program(word, search_path)
                .or_else(|| paths.find(|it| it.is_absolute() && (is_executable(it) || is_interpreted(it))));
            let program = program.and_then(|path| path.canonicalize().ok());
            if let Some(program) = program.filter(|it| found.len() < MAX_FILES && !found.contains(it)) {
                pending.extend(script_text(&program).map(|text| (text, Some(program.clone()))));
                found.push(program);
            }
        }
    }
    found
}

/// A file's inode, and when it last changed.
pub type FileVersion = Option<(u64, i64, i64)>;

/// A cheap value that changes whenever the file does.
pub fn file_version(file: &Path) -> FileVersion {
    file.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// Hashes only the files' contents, so that machines with the same packages get the same digest.
pub fn digest(files: &[PathBuf]) -> String {
    let mut digest = Sha256::new();
    files.iter().filter_map(|file| ends(file).ok()).for_each(|ends| digest.update(ends));
    hex::encode(&digest.finalize()[..4])
}

fn ends(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    for start in [0, length.saturating_sub(READ_BYTES).max(READ_BYTES)] {
        file.seek(SeekFrom::Start(start))?;
        (&file).take(READ_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
