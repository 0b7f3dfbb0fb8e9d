"""The folder that holds the repository, the configuration and the data, and remembers what has been loaded."""

import argparse
import json
from pathlib import Path

from bench.fleet import names
from bench.fleet.runs import Runs
from bench.fleet.story import Rule, Story
from bench.project import project_table, toml_string
from bench.report import BenchError, Json, load, say
from bench.scale import history
from bench.upstream import BRANCH, Upstream

PROJECT = "scale"
ROUTE = f"/projects/{PROJECT}"
LEDGER_PER_COMMIT = 33
# Only while loading, so that enough probes run to open tasks.
HASTY_PROBES = '[probes]\nevery = "1s"\npasses = 2\n'
USUAL_PROBES = "[probes]\npasses = 2\n"
SETTINGS = ["postgres", "repo", "rev", "preset", "ledger", "commits", "tests", "targets", "lanes", "no_drafts"]


class Site:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.config, self._options = folder / "portbot.toml", options
        self.upstream, self._record = Upstream(folder / "upstream.git"), folder / "loaded.json"
        self.settings = {name: getattr(options, name) for name in SETTINGS}
        self.loaded: Json | None = load(self._record) if self._record.exists() else None
        if self.loaded is None and any(folder.iterdir()):
            raise BenchError(f"{folder} is not empty, and holds no finished load; empty it, or --keep another")
        if self.loaded is not None and self.loaded["settings"] != self.settings:
            raise BenchError(f"{folder} was loaded with {self.loaded['settings']}; repeat those, or --keep another")
        self.commits: list[str] = self.loaded["commits"] if self.loaded else self._create()

    def story(self, rules: list[Rule]) -> Story:
        return Story(len(self.commits), self._options.tests, self._options.targets, rules)

    def runs(self, story: Story) -> Runs:
        return Runs(story, self.commits, self._options.lanes)

    def remember(self, rules: list[Rule], figures: Json) -> Json:
        record = {"settings": self.settings, "commits": self.commits, "rules": rules, "figures": figures}
        self.config.write_text(self.config.read_text().replace(HASTY_PROBES, USUAL_PROBES))
        self._record.write_text(json.dumps(record))
        return record

    def _create(self) -> list[str]:
        """Gives the commits that are to be built."""
        options = self._options
        if options.repo:
            tip = Upstream(Path(options.repo)).resolve(options.rev)
            self.upstream.borrow(Path(options.repo))
            self.upstream.move_to(tip)
            if options.ledger:
                self.upstream.cut_before(self.upstream.landings(tip)[-options.ledger :][0])
        else:
            count = options.ledger or LEDGER_PER_COMMIT * options.commits
            say(f"making a history of {count} commits")
            self.upstream.create(history.History().commits(count))
        commits = self.upstream.landings(BRANCH)[-options.commits :]
        if len(commits) < options.commits:
            raise BenchError(f"the history has only {len(commits)} landings; lower --commits")
        self.config.write_text(
            f"{project_table(PROJECT, self.upstream.path)}preset = {toml_string(options.preset)}\n"
            f'start = "{commits[0]}"\n'
            + "".join(f"[targets.{toml_string(target)}]\n" for target in options.targets)
            + names.suite_tables()
            + HASTY_PROBES
            + ("[drafts]\nenabled = false\n" if options.no_drafts else "")
        )
        return commits
