"""Small projects whose commits are made beforehand, and pushed one at a time."""

import json
from collections.abc import Sequence
from pathlib import Path

from bench.api import Api
from bench.upstream import BRANCH, Upstream, numbered_commits


def toml_string(text: str | Path) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def project_table(name: str, repo: Path) -> str:
    """More keys may follow. Only a push hook makes the server look at upstream."""
    return f'[project]\nname = "{name}"\nrepo = {toml_string(repo)}\nbranch = "{BRANCH}"\npoll = "24h"\n'


def native_targets(names: Sequence[str]) -> str:
    return "".join(f'[targets.{name}]\ncc = "cc"\nemulator = "none"\ncheck = "true"\n' for name in names)


class Project:
    """It begins at a commit of its own, which a server builds as it starts."""

    def __init__(self, folder: Path, name: str, pushes: int, tables: str) -> None:
        self.name, self.route, self.config = name, f"/projects/{name}", folder / f"{name}.toml"
        self._upstream = Upstream(folder / f"{name}.git")
        self._commits = iter(self._upstream.create(numbered_commits(pushes + 1)))
        self.config.write_text(project_table(name, self._upstream.path) + tables)
        self.advance()

    def advance(self) -> str:
        commit = next(self._commits)
        self._upstream.move_to(commit)
        return commit

    def announce(self, api: Api) -> None:
        api.post(f"{self.route}/hooks/push")
