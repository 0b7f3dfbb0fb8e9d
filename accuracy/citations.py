"""What V8's maintainers say that they ported, read without Portbot.

Only lines that start with "Port" count, in a commit whose title starts with the port's name. So the links are few and
nearly certain.
"""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from accuracy.inputs import git

BACKEND = re.compile(r"src/(?:.*/)?(ia32|x64|x87|arm|arm64|mips|mips64|ppc|s390)/")
POSITION = re.compile(r"(?m)^(?:git-svn-id: \S+@|Cr-Commit-Position: refs/heads/master@\{#)(\d+)")
TITLE_TAG = re.compile(r"\W*(?:x87|ppc(?:64)?|s390x?)(?:/\w+)*")
QUOTED_MESSAGE = re.compile(r"(?ims)^\s*original commit message.*")
PORT_LINE = re.compile(r"(?im)^[ \t]*port(?:ed)?\b.*")
SHORTEST_HASH = 7
# A revert's title may cut the original's short.
REVERTED_TITLE_LETTERS = 30


def backend_of(path: str) -> str | None:
    return found[1] if (found := BACKEND.match(path)) else None


@dataclass(frozen=True)
class Commit:
    # Its place in the history, which is linear.
    index: int
    sha: str
    position: int
    title: str
    message: str
    backends: frozenset[str]


@dataclass(frozen=True)
class Citation:
    origin: Commit
    port_commit: Commit


class History:
    def __init__(self, clone: Path, tip: str) -> None:
        log = git(clone, "log", "--reverse", "--no-renames", "--name-only", "--format=%x00%H%x00%B%x00", tip)
        fields = log.split("\0")[1:]
        self.commits: list[Commit] = []
        self.by_prefix: defaultdict[str, list[Commit]] = defaultdict(list)
        for index, (sha, message, paths) in enumerate(zip(fields[::3], fields[1::3], fields[2::3], strict=True)):
            position = int(["0", *POSITION.findall(message)][-1])
            backends = frozenset(filter(None, map(backend_of, paths.splitlines())))
            self.commits.append(Commit(index, sha, position, message.partition("\n")[0], message, backends))
            self.by_prefix[sha[:SHORTEST_HASH]].append(self.commits[-1])
        self.by_sha = {commit.sha: commit for commit in self.commits}
        self.by_position = {commit.position: commit for commit in self.commits}

    def cited(self, line: str) -> list[Commit]:
        """The commits that a line names by hash, or else by position, since positions are mistyped more often."""
        commits = []
        for word in re.findall(r"\b[0-9a-f]{7,40}\b", line):
            matches = [commit for commit in self.by_prefix[word[:SHORTEST_HASH]] if commit.sha.startswith(word)]
            commits += matches if len(matches) == 1 else []
        positions = map(int, re.findall(r"(?i)\br(\d{3,5})\b", line))
        return commits or [self.by_position[position] for position in positions if position in self.by_position]

    def citations(self, folder: str) -> list[Citation]:
        """Those of the port in `folder`, in the order of the port commits."""
        return [
            Citation(origin, commit)
            for commit in self.commits
            if (tag := TITLE_TAG.match(commit.title.lower())) and folder in tag[0]
            if folder in commit.backends or not commit.backends
            for line in PORT_LINE.findall(QUOTED_MESSAGE.sub("", commit.message))
            for origin in self.cited(line)
            if origin.index < commit.index
        ]

    def was_reverted(self, citation: Citation) -> bool:
        """Whether the origin was reverted before it was ported, so that it need not have been open then."""
        origin = citation.origin
        title = letters(origin.title)[:REVERTED_TITLE_LETTERS]
        between = self.commits[origin.index + 1 : citation.port_commit.index]
        reverts = (commit for commit in between if commit.title.lower().startswith("revert"))
        return any(origin.sha in revert.message or title in letters(revert.title) for revert in reverts)


def letters(title: str) -> str:
    return re.sub(r"\W", "", title.lower())


read_history = functools.cache(History)
