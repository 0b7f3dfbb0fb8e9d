"""Repositories for a server to follow, whose branch moves without the cost of starting git."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from bench.process import output_of

BRANCH = "main"
PREPARED = "refs/heads/prepared"
FIRST_COMMIT_AT = 1_400_000_000
COMMIT_EVERY_S = 2400


class Commit(NamedTuple):
    message: str
    files: Mapping[str, str]


class Upstream:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, commits: Iterable[Commit]) -> list[str]:
        """Gives the hashes, oldest first. The branch is at the last."""
        self._init()
        stream = b"".join(
            _imported(FIRST_COMMIT_AT + number * COMMIT_EVERY_S, commit) for number, commit in enumerate(commits)
        )
        self._git("fast-import", "--quiet", feed=stream)
        made = self.landings(PREPARED)
        self.move_to(made[-1])
        return made

    def prepare(self, commits: Iterable[Commit]) -> list[str]:
        """Makes commits on top of the branch, which stays where it is."""
        tip, now = self.resolve(BRANCH), int(self._git("log", "-1", "--format=%ct", BRANCH))
        stream = b"".join(_imported(now + number * COMMIT_EVERY_S, commit) for number, commit in enumerate(commits, 1))
        self._git("fast-import", "--quiet", "--force", feed=f"reset {PREPARED}\nfrom {tip}\n".encode() + stream)
        return self.landings(f"{tip}..{PREPARED}")

    def resolve(self, revision: str) -> str:
        return output_of("git", "-C", self.path, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def borrow(self, repo: Path) -> None:
        """Makes it see the objects of another repository, which is never written to."""
        self._init()
        folder = Path(output_of("git", "-C", repo, "rev-parse", "--path-format=absolute", "--git-common-dir"))
        (self.path / "objects/info/alternates").write_text(f"{folder / 'objects'}\n")
        if (folder / "shallow").exists():
            (self.path / "shallow").write_bytes((folder / "shallow").read_bytes())

    def cut_before(self, commit: str) -> None:
        """Makes it a shallow clone that begins there."""
        with (self.path / "shallow").open("a") as boundary:
            boundary.write(f"{commit}\n")

    def landings(self, revisions: str) -> list[str]:
        return self._git("rev-list", "--first-parent", "--reverse", revisions).split()

    def move_to(self, commit: str) -> None:
        draft = self.path / "next-tip"
        draft.write_text(f"{commit}\n")
        draft.replace(self.path / "refs/heads" / BRANCH)

    def _init(self) -> None:
        plain = ["-c", "init.defaultRefFormat=files", "init", "--bare", "--object-format=sha1"]
        output_of("git", *plain, f"--initial-branch={BRANCH}", self.path)

    def _git(self, *arguments: str, feed: bytes | None = None) -> str:
        return output_of("git", "--git-dir", self.path, *arguments, feed=feed)


def numbered_commits(count: int) -> Iterable[Commit]:
    return (Commit(f"Change {number}", {"version": f"{number}\n"}) for number in range(count))


def _imported(at: int, commit: Commit) -> bytes:
    def data(text: str) -> bytes:
        encoded = text.encode()
        return b"data %d\n%b\n" % (len(encoded), encoded)

    head = f"commit {PREPARED}\ncommitter Bench <bench@example.org> {at} +0000\n".encode()
    files = (f"M 100644 inline {path}\n".encode() + data(text) for path, text in commit.files.items())
    return head + data(commit.message) + b"".join(files)
