"""A history of small commits, a tenth of which are debts that the port never pays."""

import itertools
import math
import random
from collections.abc import Iterator
from pathlib import Path

from bench.fleet import names
from bench.project import project_table
from bench.scale.history import positioned
from bench.upstream import Commit, Upstream

PROJECT, PORT = "flat", "x87"
COMMITS_PER_DEBT = 10
# Each file has one function, so its debts block each other. Each changes a line of its own, so none undoes another.
DEBTS_PER_FILE = 30
FILES_PER_FOLDER = 32
TABLES = f"""[ports.ia32]
files = ["src/ia32/**"]
[ports.{PORT}]
files = ["src/{PORT}/**"]
follows = ["ia32"]
[targets.{PORT}]
[drafts]
enabled = false
"""


def make_project(folder: Path, commits: int) -> Path:
    """Gives its configuration."""
    upstream, config = Upstream(folder / "upstream.git"), folder / "portbot.toml"
    upstream.create(_commits(commits))
    config.write_text(project_table(PROJECT, upstream.path) + TABLES)
    return config


def _commits(count: int) -> Iterator[Commit]:
    chance = random.Random(2)
    file_count = math.ceil(count / COMMITS_PER_DEBT / DEBTS_PER_FILE)
    changed = [0] * file_count

    def source(cpu: str, file: int) -> dict[str, str]:
        calls = (f"  {'New' if at < changed[file] else 'Old'}{file}x{at}();\n" for at in range(DEBTS_PER_FILE))
        body = "".join(f"  Enter({at});\n{call}  Leave({at});\n" for at, call in enumerate(calls))
        return {f"src/{cpu}/{file // FILES_PER_FOLDER}/part{file}-{cpu}.cc": f"void Generate{file}() {{\n{body}}}\n"}

    files: dict[str, str] = {}
    for cpu, file in itertools.product(["ia32", PORT], range(file_count)):
        files |= source(cpu, file)
    yield Commit(positioned("Import the sources", 1), files)
    for position in range(2, count + 1):
        title = f"[{chance.choice(names.AREAS)}] Handle {' '.join(chance.sample(names.WORDS, 4))}"
        if position % COMMITS_PER_DEBT == 0:
            file = position // COMMITS_PER_DEBT % file_count
            changed[file] += 1
            files = source("ia32", file)
        else:
            files = {"version": f"{position}\n"}
        yield Commit(positioned(title, position), files)
