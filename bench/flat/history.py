"""A history of small commits, a tenth of which are debts that the port never pays."""

import random
from collections.abc import Iterator
from pathlib import Path

from bench.fleet import names
from bench.project import project_table
from bench.scale.history import positioned
from bench.upstream import Commit, Upstream

PROJECT, PORT = "flat", "x87"
COMMITS_PER_DEBT = 10
FILES, FUNCTIONS = 20, 5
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
    calls = [["Prepare"] * FUNCTIONS for _ in range(FILES)]

    def source(cpu: str, file: int) -> dict[str, str]:
        bodies = (
            f"void Generate{file}x{at}(Assembler* masm) {{\n  masm->Enter({at});\n  masm->{call}();\n}}\n\n"
            for at, call in enumerate(calls[file])
        )
        return {f"src/{cpu}/part{file}-{cpu}.cc": "".join(bodies)}

    files = {path: text for cpu in ("ia32", PORT) for file in range(FILES) for path, text in source(cpu, file).items()}
    yield Commit(positioned("Import the sources", 1), files)
    for position in range(2, count + 1):
        title = f"[{chance.choice(names.AREAS)}] Handle {' '.join(chance.sample(names.WORDS, 4))}"
        if position % COMMITS_PER_DEBT == 0:
            file = chance.randrange(FILES)
            calls[file][chance.randrange(FUNCTIONS)] = f"Step{position}"
            files = source("ia32", file)
        else:
            files = {"version": f"{position}\n"}
        yield Commit(positioned(title, position), files)
