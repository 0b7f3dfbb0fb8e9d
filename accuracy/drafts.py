"""Drafts against the port commits of V8's maintainers."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from accuracy import inputs
from accuracy.citations import Citation, History, backend_of, read_history
from accuracy.inputs import Options, git
from accuracy.tables import print_table, share

HEADER = ("Port", "Cases", "Complete", "Exact, of all", "Exact, of the complete")


def cases(history: History, settings: dict[str, Any]) -> list[Citation]:
    """The port commits that cite one origin, which changed the sibling and left the port alone."""
    folder, (first, last) = settings["folder"], settings["drafts"]
    citations = history.citations(folder)
    origins = Counter(citation.port_commit.sha for citation in citations)
    return [
        citation
        for citation in citations
        if origins[citation.port_commit.sha] == 1 and first <= citation.port_commit.position <= last
        if folder in citation.port_commit.backends - citation.origin.backends
        if settings["sibling"] in citation.origin.backends
    ]


def is_exact(scratch: Path, patch: bytes, real: str, folder: str) -> bool:
    """Whether the patch gives the files of the `real` commit, white space aside."""

    def differing(commit: str) -> set[str]:
        return set(git(scratch, "diff", "--cached", "--no-renames", "--name-only", commit).splitlines())

    def code(name: str) -> bytes:
        return b"".join(inputs.run("git", "-C", scratch, "cat-file", "blob", name, allowed=(0, 128)).stdout.split())

    git(scratch, "read-tree", f"{real}^")
    apply = "apply", "--cached", "--allow-empty", "--whitespace=nowarn"
    if inputs.run("git", "-C", scratch, *apply, stdin=patch, allowed=(0, 1, 128)).returncode != 0:
        return False
    drafted = differing(f"{real}^")
    paths = (path for path in differing(real) if path in drafted or backend_of(path) == folder)
    return all(code(f":{path}") == code(f"{real}:{path}") for path in paths)


def draft(options: Options, scratch: Path, port: str, folder: str, case: Citation) -> str:
    real = case.port_commit.sha
    arguments = case.origin.sha, "--preset", "v8", "--port", port, "--repo", scratch, "--onto", f"{real}^"
    done = inputs.run(options.binary.absolute(), "draft", *arguments, allowed=(0, 1))
    verdict = (
        "incomplete" if done.returncode else "exact" if is_exact(scratch, done.stdout, real, folder) else "differs"
    )
    if verdict != "exact":
        options.mistake("drafts", port, case.origin.sha[:10], verdict, case.origin.title)
    return verdict


def run(options: Options) -> None:
    clone, v8 = options.history("v8")
    history = read_history(clone, v8["commit"])
    rows: list[list[str | int]] = []
    with tempfile.TemporaryDirectory() as name:
        # It borrows the clone's objects but has no refs, so the drafter cannot find the real port.
        scratch = Path(name)
        git(scratch, "init", "--quiet")
        objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (scratch / ".git/objects/info/alternates").write_text(objects)
        for port, settings in v8["ports"].items():
            chosen = cases(history, settings)[:: options.every]
            verdicts = Counter(draft(options, scratch, port, settings["folder"], case) for case in chosen)
            exact, complete = verdicts["exact"], verdicts["exact"] + verdicts["differs"]
            rows.append([port, len(chosen), complete, share(exact, len(chosen)), share(exact, complete)])
    print_table("Drafts on V8", HEADER, rows)
