//! Fills a repository's cache of blobs through `git cat-file`.
//!
//! libgit2 keeps only 16 MB of delta bases, and drops them all when that is full. On a long history it therefore takes
//! ten times as long as git to unpack the same files.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use crate::ids::{BlobId, sha};
use crate::repo::Repo;

/// Few enough requests to fit in a pipe, so that writing them never waits for their answers to be read.
const BATCH_BLOBS: usize = 64;

pub struct Prefetcher<'a> {
    repo: &'a Repo,
    git: Child,
    answers: BufReader<UnixStream>,
}

impl<'a> Prefetcher<'a> {
    pub fn start(repo: &'a Repo) -> io::Result<Self> {
        let mut git = Command::new("git");
        // The default is too small for the files of a dozen backends.
        git.args(["-c", "core.deltaBaseCacheLimit=256m"]);
        git.arg("--git-dir").arg(repo.git.path()).args(["--no-replace-objects", "cat-file", "--batch"]);
        // A socket holds most files whole, where a pipe would take several turns.
        let (answers, output) = UnixStream::pair()?;
        let git = git.stdin(Stdio::piped()).stdout(OwnedFd::from(output)).stderr(Stdio::null()).spawn()?;
        Ok(Self { repo, git, answers: BufReader::new(answers) })
    }

    pub fn fetch(&mut self, blobs: impl Iterator<Item = BlobId>) -> io::Result<()> {
        // In a partial clone, git would download the blobs that are missing.
        let is_wanted = |blob: &BlobId| !self.repo.cache.contains_key(&blob.0) && self.repo.has_object(sha(blob.0));
        for batch in Vec::from_iter(blobs.filter(is_wanted)).chunks(BATCH_BLOBS) {
            let requests: String = batch.iter().map(|blob| format!("{}\n", blob.0)).collect();
            self.git.stdin.as_mut().expect("piped").write_all(requests.as_bytes())?;
            for blob in batch {
                let content = self.read_answer(*blob)?;
                self.repo.cache.insert(blob.0, content);
            }
        }
        Ok(())
    }

    /// An answer is `ID blob SIZE` on a line, and then the content and a line feed.
    fn read_answer(&mut self, blob: BlobId) -> io::Result<Arc<[u8]>> {
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size = header.trim_end().strip_prefix(&format!("{} blob ", blob.0)).and_then(|size| size.parse().ok());
        let mut content: Arc<[u8]> = std::iter::repeat_n(0, size.ok_or(io::ErrorKind::InvalidData)?).collect();
        self.answers.read_exact(Arc::get_mut(&mut content).expect("not shared yet"))?;
        self.answers.read_exact(&mut [0])?;
        Ok(content)
    }
}

impl Drop for Prefetcher<'_> {
    fn drop(&mut self) {
        _ = self.git.kill();
        _ = self.git.wait();
    }
}
