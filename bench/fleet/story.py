"""Which tests exist, and what becomes of each, at each commit. The same arguments always give the same story.

A commit is known by its index: 0 is the oldest that is built. Past the last, the story stands still.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from bench.fleet import names

GROWTH = 0.02
REGRESSIONS_PER_COMMIT = 0.036
BROKEN_BUILDS_PER_COMMIT = 0.003
FLAKY_SHARE = 0.001
SELF_SKIPPING_SHARE = 0.005
MENDED_ONE_IN = 10
SYMPTOMS = {"fail": "Failure: expected <{}> found <undefined>", "crash": "SIGSEGV", "timeout": "no end after 60s"}


class Rule(NamedTuple):
    """A line of a disabled-test list. `test` may end in `*`."""

    target: str
    test: str
    expect: str


class Verdict(NamedTuple):
    outcome: str
    detail: str = ""
    listed: bool = False


PASS = Verdict("pass")
ABSENT = Verdict("absent")
LISTED = {
    "skip": Verdict("skip", "skipped by the status file", True),
    "fail": Verdict("xfail", "expected to fail by the status file", True),
    "flaky": Verdict("pass", listed=True),
}


class Regression(NamedTuple):
    commits: range
    targets: Sequence[str]
    tests: Sequence[int]
    """Empty if it is the build that fails."""
    verdict: Verdict


class Story:
    """A test is known by its place in `ids`. The oldest commit has `tests` of them, and later ones add more."""

    def __init__(self, commits: int, tests: int, targets: Sequence[str], rules: Sequence[Rule] = ()) -> None:
        chance, self.targets = random.Random(1), targets
        added = int(tests * GROWTH) if commits > 1 else 0
        named = {rule.test.replace("*", "Basic") for rule in rules if rule.test.partition("/")[0] in names.SUITES}
        ids = set(sorted(name for name in named if name.partition("/")[2])[: tests // 4])
        while len(ids) < tests + added:
            ids.add(names.invent(chance))
        self.ids = sorted(ids)
        self.usual_ms = [chance.lognormvariate(3.7, 1.3) for _ in self.ids]
        self.standing = {target: self._listed([rule for rule in rules if rule.target == target]) for target in targets}

        listed = {test for verdicts in self.standing.values() for test in verdicts}
        spare = [test for test in range(len(self.ids)) if test not in listed]
        chance.shuffle(spare)

        def take(count: float) -> list[int]:
            return [spare.pop() for _ in range(min(int(count), len(spare)))]

        for test in take(tests * SELF_SKIPPING_SHARE):
            self.standing[chance.choice(targets)][test] = Verdict("skip", "not supported by this processor")
        growing = [chance.randrange(1, commits) for _ in range(commits // 4 + 1)] if added else []
        self._born = {test: chance.choice(growing) for test in take(added)}
        self._flaky = {test: chance.uniform(0.005, 0.05) for test in take(max(2, tests * FLAKY_SHARE))}
        self.regressions: list[Regression] = []
        for _ in range(max(3, round(commits * REGRESSIONS_PER_COMMIT)) if commits > 1 else 0):
            start, outcome = chance.randrange(1, commits), chance.choice(list(SYMPTOMS))
            end = start + chance.randint(1, commits // 8 + 1) if chance.random() < 0.75 else 2**62
            where = [chance.choice(targets)] if chance.random() < 0.7 else targets
            verdict = Verdict(outcome, SYMPTOMS[outcome].format(chance.choice(names.WORDS)))
            if broken := take(chance.choice([1, 1, 1, 2, 3, 8, 30])):
                self.regressions.append(Regression(range(start, end), where, broken, verdict))
        for _ in range(round(commits * BROKEN_BUILDS_PER_COMMIT)):
            start = chance.randrange(1, commits - 3)
            self.regressions.append(Regression(range(start, start + 2), [chance.choice(targets)], [], ABSENT))

    def builds(self, commit: int, target: str) -> bool:
        return all(regression.tests for regression in self._in_force(commit, target))

    def departures(self, commit: int, target: str, chance: random.Random) -> dict[int, Verdict]:
        """How one run differs from `standing`, under which every other test passes."""
        verdicts = {test: ABSENT for test, born in self._born.items() if born > commit}
        for regression in self._in_force(commit, target):
            verdicts |= dict.fromkeys(regression.tests, regression.verdict)
        for test, rate in self._flaky.items():
            if chance.random() < rate:
                # Some runners try a failure again themselves, and others leave it to the server.
                verdicts[test] = Verdict("flaky" if test % 2 else "fail", "Check failed: samples_count > 0")
        return verdicts

    @staticmethod
    def when_probed(test: int) -> Verdict:
        return PASS if test % MENDED_ONE_IN == 0 else Verdict("fail", "Check failed: is_supported")

    def _in_force(self, commit: int, target: str) -> list[Regression]:
        return [it for it in self.regressions if commit in it.commits and target in it.targets]

    def _listed(self, rules: Sequence[Rule]) -> dict[int, Verdict]:
        exact = {rule.test: LISTED[rule.expect] for rule in rules if rule.expect in LISTED}
        wild = {test[:-1]: verdict for test, verdict in exact.items() if test.endswith("*")}
        prefixes, verdicts = tuple(wild), {}
        for test, name in enumerate(self.ids):
            if name in exact:
                verdicts[test] = exact[name]
            elif name.startswith(prefixes):
                verdicts[test] = next(wild[prefix] for prefix in prefixes if name.startswith(prefix))
        return verdicts
