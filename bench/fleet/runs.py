"""Turns the story into logs and reports, cheaply enough to share a small machine with the server.

A run is spliced from blocks of tests. Each block owns a fixed stretch of the log, so that its spans are the same
whatever the others hold, and comes in several takes, each with its own jitter of the durations.
"""

import heapq
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from bench.fleet.story import ABSENT, PASS, Story, Verdict
from bench.report import Json

BLOCK_TESTS = 250
TAKES = 8
JITTER = 0.1
# What a block's stretch of the log allows, beside the names: for each line, and for the output of failures.
LINE_ROOM, BLOCK_ROOM = 20, 1000
FAILURES = ("fail", "crash", "timeout")
BUILD_LOG = b"".join(b"[%d/40] CXX obj/unit-%d.o\n" % (unit, unit) for unit in range(1, 41))
BUILD_ERROR = "src/frames.cc:88:3: error: 'kMarkerOffset' was not declared in this scope"


class Piece(NamedTuple):
    results: bytes
    log: bytes
    counts: Counter[str]


class Run(NamedTuple):
    report: bytes
    log: bytes
    counts: dict[str, int]


class Runs:
    """`lanes` tests run at a time, and the log has them in the order in which they end."""

    def __init__(self, story: Story, commits: Sequence[str], lanes: int) -> None:
        self._story, self._lanes = story, lanes
        self._commits = {commit: index for index, commit in enumerate(commits)}
        self._numbers = {name: test for test, name in enumerate(story.ids)}
        self._heads = [
            json.dumps(dict(zip(("suite", "name"), name.split("/", 1), strict=True)), separators=(",", ":"))[:-1]
            for name in story.ids
        ]
        tests = range(len(story.ids))
        self._blocks = [tests[first : first + BLOCK_TESTS] for first in tests[::BLOCK_TESTS]]
        rooms = (BLOCK_ROOM + sum(len(story.ids[test]) + LINE_ROOM for test in block) for block in self._blocks)
        self._starts = list(accumulate(rooms, initial=len(BUILD_LOG)))
        self._block = lru_cache(2 * len(self._blocks) * len(story.targets) * TAKES)(self._render_block)

    def warm_up(self) -> None:
        """Renders the blocks as they are at the newest commit."""
        for target in self._story.targets:
            for take in range(TAKES):
                departures = self._story.departures(len(self._commits), target, random.Random(take))
                self._whole(target, departures, [take] * len(self._blocks))

    def answer(self, lease: Json) -> Run:
        target, chance = lease["plan"]["target"]["name"], random.Random(lease["id"])
        commit = self._commits.get(lease["commit"], len(self._commits) - 1)
        if not self._story.builds(commit, target):
            return _run(lease, [Piece(b"", f"{BUILD_ERROR}\n".encode(), Counter())], built=False)
        departures = self._story.departures(commit, target, chance)
        if not lease["only"]:
            return _run(lease, self._whole(target, departures, chance.choices(range(TAKES), k=len(self._blocks))))
        tests = {self._numbers[name] for name in lease["only"] if name in self._numbers}
        if suites := tuple(f"{name}/" for name in lease["only"] if "/" not in name):
            tests |= {test for name, test in self._numbers.items() if name.startswith(suites)}
        if lease["purpose"] == "probe":
            departures |= {test: self._story.when_probed(test) for test in tests}
        return _run(lease, [self._render(target, sorted(tests), departures, len(BUILD_LOG), chance)])

    def _whole(self, target: str, departures: Mapping[int, Verdict], takes: Iterable[int]) -> list[Piece]:
        by_block = defaultdict(list)
        for departure in departures.items():
            by_block[departure[0] // BLOCK_TESTS].append(departure)
        return [self._block(target, block, take, tuple(by_block[block])) for block, take in enumerate(takes)]

    def _render_block(self, target: str, block: int, take: int, departures: tuple[tuple[int, Verdict], ...]) -> Piece:
        start, end = self._starts[block : block + 2]
        chance = random.Random(f"{target} {block} {take}")
        piece = self._render(target, self._blocks[block], dict(departures), start, chance)
        return piece._replace(log=piece.log.ljust(end - start - 1, b".")[: end - start - 1] + b"\n")

    def _render(
        self, target: str, tests: Sequence[int], departures: Mapping[int, Verdict], at: int, chance: random.Random
    ) -> Piece:
        story, standing = self._story, self._story.standing[target]
        slowness = 1 + story.targets.index(target) / 2
        lanes, ended = [0] * self._lanes, []
        for test in tests:
            verdict = departures.get(test) or standing.get(test, PASS)
            if verdict != ABSENT:
                ms = round(story.usual_ms[test] * slowness * (1 + chance.uniform(-JITTER, JITTER)))
                ms *= verdict.outcome != "skip"
                ended.append((heapq.heapreplace(lanes, lanes[0] + ms) + ms, test, ms, verdict))
        lines, results = [], {}
        for _, test, ms, (outcome, detail, listed) in sorted(ended):
            said = f"{detail}\n" if outcome in FAILURES else ""
            lines.append(f"{story.ids[test]}: {outcome} in {ms} ms\n{said}".encode())
            fields = (f',"detail":"{detail}"' if detail else "") + (',"listed":true' if listed else "")
            fields += f',"duration_ms":{ms}' if outcome != "skip" else ""
            span = f'{{"start":{at},"end":{at + len(lines[-1])}}}'
            results[test] = f'{self._heads[test]},"outcome":"{outcome}"{fields},"log":{span}}}'
            at += len(lines[-1])
        counts = Counter(verdict.outcome for *_, verdict in ended)
        return Piece(",".join(results[test] for test in sorted(results)).encode(), b"".join(lines), counts)


def _run(lease: Json, pieces: Sequence[Piece], built: bool = True) -> Run:
    log, counts = b"".join([BUILD_LOG, *(piece.log for piece in pieces)]), Counter[str]()
    for piece in pieces:
        counts.update(piece.counts)
    passed = not any(counts[outcome] for outcome in FAILURES)
    border = len(BUILD_LOG) if built else len(log)
    steps = [{"name": "build", "ok": built, "duration_ms": 240_000, "log": {"start": 0, "end": border}}]
    if built:
        steps.append({"name": "tests", "ok": passed, "duration_ms": 900_000, "log": {"start": border, "end": len(log)}})
    head = {
        "status": "build_error" if not built else "fail" if not passed else "pass" if counts else "incomplete",
        "reason": BUILD_ERROR if not built else "" if counts else "none of the tests asked for is at this commit",
        "fingerprint": "simulated",
        "clean": lease["clean"],
        "steps": steps,
    }
    results = b",".join(piece.results for piece in pieces if piece.results)
    return Run(b"".join([json.dumps(head)[:-1].encode(), b',"tests":[', results, b"]}"]), log, dict(counts))
