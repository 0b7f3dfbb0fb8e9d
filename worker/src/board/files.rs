//! Copies a build to a board, and files back. Tests run there without a sandbox, so nothing that it sends is trusted.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path};
use std::time::Duration;

use globset::{GlobBuilder, GlobSetBuilder};

use super::folder::Board;
use crate::error::{JobError, OrInfra, Result};
use crate::fs::{real_folder, remove};
use crate::process::MAX_CAPTURED_BYTES;
use crate::programs::quoted;
use crate::workdir::Tree;

const COPY_TIMEOUT: Duration = Duration::from_secs(4 * 3600);
/// For all the reports of one command.
const MAX_REPORT_BYTES: u64 = 2 << 30;
/// The longest line that says a file's size.
const SIZE_BYTES: u64 = 32;

impl Board {
    pub fn send(&self, tree: &Tree, exclude: &[String]) -> Result<()> {
        // A checkout's `.git` only points to the worker's objects.
        let exclude = exclude.iter().map(|pattern| pattern.trim_end_matches('/')).chain([".git"]);
        let exclude = String::from_iter(exclude.map(|pattern| format!(" --exclude={}", quoted(pattern))));
        let work = quoted(&tree.work().to_string_lossy());
        let pack = format!("tar -c -f - -C {work}{exclude} .");
        let unpack =
            self.connection.ssh("-T -o LogLevel=ERROR", &format!("tar -x -o -f - -C {}", quoted(&self.path("work"))));
        let script = format!("{{ {pack} || : >failed; }} | {unpack} && [ ! -e failed ]");
        self.connection.run("copy the build to", &script, COPY_TIMEOUT).map(drop)
    }

    /// The regular files of the checkout's copy that match any of `globs`. No link is followed.
    fn find(&self, globs: &[String]) -> Result<Vec<String>> {
        if globs.is_empty() {
            return Ok(Vec::new());
        }
        let invalid = |error: globset::Error| JobError::Infra(error.to_string());
        let mut matcher = GlobSetBuilder::new();
        let mut tests = Vec::new();
        for glob in globs.iter().map(|glob| glob.trim_start_matches("./")) {
            matcher.add(GlobBuilder::new(glob).literal_separator(true).build().map_err(invalid)?);
            // A build is large, so have only the names sent that begin as the glob does.
            let start = glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
            tests.push(format!("-path {}", quoted(&format!("./{start}*"))));
        }
        let matcher = matcher.build().map_err(invalid)?;
        // find fails for a folder that a test has locked.
        let (source, tests) = (quoted(&self.source), tests.join(" -o "));
        let script = format!(r"cd {source} && {{ find . -type f \( {tests} \) -print0 || [ $? = 1 ]; }}");
        let found = self.connection.ask("list files on", &script)?;
        if found.len() > MAX_CAPTURED_BYTES {
            return Err(JobError::Infra(format!("the board has too many files to search for {}", globs.join(" or "))));
        }
        let paths = found.split(|byte| *byte == 0).filter_map(|path| str::from_utf8(path).ok()?.strip_prefix("./"));
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if name != ".git");
        let paths = paths.filter(|path| !path.is_empty() && Path::new(path).components().all(is_plain));
        Ok(paths.filter(|path| matcher.is_match(path)).map(str::to_owned).collect())
    }

    /// A script that calls the shell function `each` for each path, in the checkout's copy.
    fn for_each(&self, paths: &[String], each: &str) -> String {
        let calls = String::from_iter(paths.iter().map(|path| format!("each {}\n", quoted(&format!("./{path}")))));
        format!("cd {} || exit\neach() {{ {each}; }}\n{calls}", quoted(&self.source))
    }

    pub fn remove_reports(&self, globs: &[String]) -> Result<()> {
        match &*self.find(globs)? {
            [] => Ok(()),
            paths => {
                self.connection.ask("remove old reports on", &self.for_each(paths, r#"rm -f "$1" || exit"#)).map(drop)
            }
        }
    }

    pub fn fetch_reports(&self, globs: &[String], tree: &Tree) -> Result<()> {
        match self.fetch(globs, tree, MAX_REPORT_BYTES)?.first() {
            Some(path) => Err(JobError::Infra(format!(
                "cannot fetch the report {path} from the board: it is unreadable, or the reports are over {} GiB",
                MAX_REPORT_BYTES >> 30
            ))),
            None => Ok(()),
        }
    }

    /// Copies the files that match `globs` to the same places in `tree`. Returns those that are unreadable, or would take
    /// it past `max_bytes`.
    pub fn fetch(&self, globs: &[String], tree: &Tree, max_bytes: u64) -> Result<Vec<String>> {
        let paths = self.find(globs)?;
        if paths.is_empty() {
            return Ok(paths);
        }
        // Each file follows its size. An archive would leave the names and the kinds of files to the board.
        let max_bytes = max_bytes.min(1 << 60);
        let each = format!(
            r#"if size=$(wc -c <"$1") && [ $((sent + size)) -le {max_bytes} ]
            then echo $((size)) && sent=$((sent + size)) && cat "$1" || exit; else echo -; fi"#
        );
        let (ssh, _script) = self.connection.feed(&format!("sent=0\n{}echo end", self.for_each(&paths, &each)))?;
        let most = max_bytes + SIZE_BYTES * (paths.len() as u64 + 1);
        self.connection.run("copy files from", &format!("{ssh} | head -c {most} >fetched"), COPY_TIMEOUT)?;
        let fetched = File::open(self.connection.folder().join("fetched"));
        let left = fetched.and_then(|file| unpack(BufReader::new(file), paths, tree));
        left.or_infra("store the board's files")?.ok_or_else(|| self.connection.lost("its files came only in part"))
    }
}

/// Returns the paths that were not sent, or `None` if the stream is cut short.
fn unpack(mut stream: impl BufRead, paths: Vec<String>, tree: &Tree) -> io::Result<Option<Vec<String>>> {
    let read_line = |stream: &mut dyn BufRead| {
        let mut line = Vec::new();
        stream.take(SIZE_BYTES).read_until(b'\n', &mut line).map(|_| String::from_utf8_lossy(&line).into_owned())
    };
    let mut left = Vec::new();
    for path in paths {
        let line = read_line(&mut stream)?;
        if line == "-\n" {
            left.push(path);
            continue;
        }
        let Ok(size) = line.trim_end().parse() else { return Ok(None) };
        let path = Path::new(&path);
        let folder = real_folder(&tree.source(), path.parent().unwrap_or(Path::new("")))?;
        let file = folder.join(path.file_name().unwrap_or_default());
        remove(&file)?;
        io::copy(&mut stream.by_ref().take(size), &mut File::create_new(file)?)?;
    }
    Ok((read_line(&mut stream)? == "end\n").then_some(left))
}
