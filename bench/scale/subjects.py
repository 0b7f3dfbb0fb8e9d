"""The commits, tests, tasks and jobs to ask about, drawn from all that the server holds."""

import random
import re
from urllib.parse import quote

from bench.api import Api
from bench.fleet import names
from bench.fleet.story import Story
from bench.report import Json
from bench.scale.site import PROJECT, ROUTE, Site
from bench.upstream import BRANCH


class Subjects:
    """Each choice gives values to one word of a route, or to several that belong together."""

    def __init__(self, api: Api, site: Site, story: Story, jobs: list[Json]) -> None:
        chance = self._chance = random.Random(3)
        ports = [port["name"] for port in api.get(ROUTE)["ports"]]
        files = [(port, file["path"]) for port in ports for file in api.get(f"{ROUTE}/ports/{port}/files")]
        tasks = list(api.every(f"{ROUTE}/tasks?state=all"))
        open_tasks = [task for task in tasks if task["state"] == "open"]
        failing = [story.ids[it.tests[0]] for it in story.regressions if it.tests]
        flaky = [test["test"] for test in api.every(f"{ROUTE}/flaky") if "/" in test["test"]]
        rules = [(rule["target"], rule["test"]) for rule in api.every(f"{ROUTE}/disabled")]
        values = {
            "project": [PROJECT],
            "port": sorted({port for port, _ in files}),
            "target": list(story.targets),
            "word": names.WORDS,
            "commit": self._mixed(site.commits, site.upstream.landings(BRANCH)),
            "job": [job["id"] for job in jobs if not job["only"]],
            "task": self._mixed(*([task["id"] for task in some] for some in (tasks, open_tasks))),
            "port_task": [task["id"] for task in open_tasks if task["kind"] == "port"],
            "drafted": [task["id"] for task in open_tasks if task["draft"]],
            "try": [attempt["id"] for attempt in api.every(f"{ROUTE}/tries")],
            "regression": [regression["id"] for regression in api.every(f"{ROUTE}/regressions?all=true")],
            "test": self._mixed(chance.sample(story.ids, min(len(story.ids), 500)), failing, flaky),
            "failing": failing,
        }
        self._choices: dict[str, list[Json]] = {word: [{word: it} for it in some] for word, some in values.items()}
        self._choices["path"] = [{"port": port, "path": path} for port, path in files]
        self._choices["rule_test"] = [{"rule_target": target, "rule_test": test} for target, test in rules]
        self._choices["rule_target"] = self._choices["rule_test"]

    def lacking(self, route: str) -> list[str]:
        return [word for word in _words(route) if not self._choices.get(word)]

    def address(self, route: str) -> str:
        values: Json = {}
        for word in _words(route):
            values |= self._chance.choice(self._choices[word])
        return route.format_map({word: quote(str(value), safe="") for word, value in values.items()})

    def _mixed(self, *kinds: list[str]) -> list[str]:
        """As many of each kind, so that the rare ones are asked for too."""
        return [value for kind in kinds if kind for value in self._chance.choices(kind, k=500)]


def _words(route: str) -> list[str]:
    return re.findall(r"\{(\w+)\}", route)
