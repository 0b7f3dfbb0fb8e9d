"""A history laid out like V8's: shared code, backends whose ports trail them, and lists of disabled tests."""

import random
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from bench.fleet import names
from bench.upstream import Commit

PRESET = "v8"
LEADERS = ["ia32", "x64", "arm"]
# By folder, the tag in the title of a port commit.
FOLLOWERS = {"x87": "X87", "ppc": "PPC", "mips": "MIPS"}
BACKEND_FILES = ["assembler", "builtins", "code-stubs", "codegen", "deoptimizer", "frames", "ic", "macro-assembler"]
CONDITIONS = ["ALWAYS", "'arch == x87'", "'arch == ppc or arch == ppc64'", "'arch == ia32'", "'arch == arm'"]
BACKEND_SHARE, LIST_SHARE, NEVER_PORTED_SHARE = 0.05, 0.02, 0.02
LONGEST_LAG = 60
LINES_PER_FUNCTION = 6


class Change(NamedTuple):
    file: str
    line: int
    text: str
    title: str
    position: int


def positioned(text: str, position: int) -> str:
    return f"{text}\n\nCr-Commit-Position: refs/heads/master@{{#{position}}}\n"


class History:
    def __init__(self) -> None:
        self._chance = random.Random(2)
        self._shared = {f"src/{area}/{word}.cc": self._source(3) for area in names.AREAS for word in names.WORDS[::2]}
        sources = {file: self._source(12) for file in BACKEND_FILES}
        self._backends = {(cpu, file): list(sources[file]) for cpu in [*LEADERS, *FOLLOWERS] for file in sources}
        self._rules: dict[str, dict[str, list[str]]] = {suite: {it: [] for it in CONDITIONS} for suite in names.SUITES}
        self._owed: dict[str, deque[tuple[int, Change]]] = {cpu: deque() for cpu in FOLLOWERS}

    def commits(self, count: int) -> Iterator[Commit]:
        files = {path: "".join(lines) for path, lines in self._shared.items()}
        files |= {_backend_path(*key): "".join(lines) for key, lines in self._backends.items()}
        yield Commit(positioned("Import the sources", 1), files)
        for position in range(2, count + 1):
            text, files = self._next(position)
            yield Commit(positioned(text, position), files)

    def _next(self, position: int) -> tuple[str, dict[str, str]]:
        for cpu, owed in self._owed.items():
            if owed and owed[0][0] <= position:
                change = owed.popleft()[1]
                return f"{FOLLOWERS[cpu]}: {change.title}\n\nPort r{change.position}", self._apply(change, [cpu])
        chance, roll = self._chance, self._chance.random()
        if roll < LIST_SHARE:
            return self._change_list()
        title = f"[{chance.choice(names.AREAS)}] Handle {' '.join(chance.sample(names.WORDS, 4))}"
        if roll < LIST_SHARE + BACKEND_SHARE:
            file = chance.choice(BACKEND_FILES)
            change = Change(file, self._some_line(self._backends[LEADERS[0], file]), self._statement(), title, position)
            for owed in self._owed.values():
                if chance.random() > NEVER_PORTED_SHARE:
                    owed.append((position + chance.randint(1, LONGEST_LAG), change))
            return title, self._apply(change, LEADERS)
        path = chance.choice(list(self._shared))
        lines = self._shared[path]
        lines[self._some_line(lines)] = self._statement()
        return f"{title}\n\nBUG=v8:{chance.randint(1000, 5000)}", {path: "".join(lines)}

    def _apply(self, change: Change, cpus: list[str]) -> dict[str, str]:
        for cpu in cpus:
            self._backends[cpu, change.file][change.line] = change.text
        return {_backend_path(cpu, change.file): "".join(self._backends[cpu, change.file]) for cpu in cpus}

    def _change_list(self) -> tuple[str, dict[str, str]]:
        chance = self._chance
        suite, _, name = names.invent(chance).partition("/")
        rules = self._rules[suite][chance.choice(CONDITIONS)]
        if rules and chance.random() < 0.2:
            del rules[chance.randrange(len(rules))]
            title = f"Enable a test of {suite}"
        else:
            expect = chance.choice(["SKIP", "SKIP", "FAIL", "FAIL", "PASS, FAIL"])
            rules.append(f"  # BUG(v8:{chance.randint(1000, 5000)})\n  '{name}': [{expect}],\n\n")
            title = f"Disable {name}"
        sections = (f"[{condition}, {{\n{''.join(lines)}}}],\n" for condition, lines in self._rules[suite].items())
        return title, {f"test/{suite}/{suite}.status": f"[\n{''.join(sections)}]\n"}

    def _source(self, functions: int) -> list[str]:
        lines = []
        for _ in range(functions):
            body = [self._statement() for _ in range(LINES_PER_FUNCTION - 2)]
            lines += [f"void Generate{self._identifier()}(Assembler* masm) {{\n", *body, "}\n\n"]
        return lines

    def _some_line(self, lines: list[str]) -> int:
        return self._chance.randrange(0, len(lines), LINES_PER_FUNCTION) + self._chance.randint(
            1, LINES_PER_FUNCTION - 2
        )

    def _statement(self) -> str:
        return f"  masm->{self._identifier()}(k{self._identifier()}, {self._chance.randrange(256)});\n"

    def _identifier(self) -> str:
        return "".join(map(str.title, self._chance.sample(names.WORDS, 3)))


def _backend_path(cpu: str, file: str) -> str:
    return f"src/{cpu}/{file}-{cpu}.cc"
