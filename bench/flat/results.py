"""What uploaded results cost a server, as regressions, parts, runs and test names add up."""

import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench import machine
from bench.process import scratch_folder
from bench.project import project_table
from bench.report import Json, verify
from bench.service import Server
from bench.upstream import Upstream, numbered_commits

ROUTE = "/projects/flat"
TIMED_RUNS = 7
# After its last part, a run may still cause work this much later.
POSTPONED_S = 0.3


def regressions(binary: Path, shrink: int) -> Json:
    """Each regression begins at a commit of its own. Every failure has to be read and stored, which weighs more in a
    small run, so that is timed too."""
    sizes = [max(10, tests // shrink) for tests in (3000, 30_000)]

    def costs(count: int) -> list[Json]:
        commits, medians = itertools.count(1), []
        with _server(binary, count + 1 + len(sizes) * (TIMED_RUNS + 1)) as server:
            for failing in range(count + 1):
                _upload(server, next(commits), _tap(range(count), failing))
            for tests in sizes:
                report = _tap(range(tests), count)
                _upload(server, next(commits), report)
                server.wait_until_quiet()
                seconds = [_cpu_s(server, partial(_upload, server, next(commits), report)) for _ in range(TIMED_RUNS)]
                medians.append({"regressions": count, "tests": tests, "cpu_ms": 1000 * statistics.median(seconds)})
            found = [it["last_bad"]["landing"] for it in server.api.every(f"{ROUTE}/regressions")]
            verify("the last failure of each regression", found, [next(commits) - 1] * count)
        return medians

    few, many = costs(max(1, 50 // shrink)), costs(max(10, 500 // shrink))
    return {**_compared(few[1], many[1], "cpu_ms"), "small_runs": _compared(few[0], many[0], "cpu_ms")}


def parts(binary: Path, shrink: int) -> Json:
    """Three runs of the same 30,000 tests. Each part comes on a connection of its own, as from a CI job."""
    tests = max(200, 30_000 // shrink)

    def cost(count: int) -> Json:
        reports = [_tap(range(tests * part // count, tests * (part + 1) // count)) for part in range(count)]

        def send(commit: int) -> None:
            for part, report in enumerate(reports, 1):
                server.api = server.api.another()
                job = _upload(server, commit, report, f"&part={part}/{count}")
            verify("the run", (job["run"]["status"], job["run"]["counts"]), ("pass", {"pass": tests}))
            time.sleep(POSTPONED_S)

        with _server(binary, 3) as server:
            seconds = [_cpu_s(server, partial(send, commit)) for commit in (1, 2, 3)]
        return {"parts": count, "cpu_ms": 1000 * sum(seconds) / len(seconds)}

    return _compared(cost(10), cost(200), "cpu_ms")


def memory(binary: Path, shrink: int) -> Json:
    """Runs of 500 tests of which 50 fail, and runs of 10,000 tests whose names are all new."""

    def growth(runs: int, report: Callable[[int], bytes]) -> Json:
        sizes = []
        with _server(binary, runs) as server:
            for commit in range(1, runs + 1):
                _upload(server, commit, report(commit))
                if commit in (runs // 10, runs):
                    server.wait_until_quiet()
                    sizes.append({"runs": commit, **server.memory()})
        return _compared(sizes[0], sizes[1], "rss_mb")

    same = _tap(range(500), 50)
    runs = growth(max(10, 3000 // shrink), lambda _: same)
    names = growth(max(10, 200 // shrink), lambda commit: _tap(range(commit * 10_000, (commit + 1) * 10_000)))
    return {"runs": runs, "names": names, "ratio": max(runs["ratio"], names["ratio"])}


@contextmanager
def _server(binary: Path, commits: int) -> Iterator[Server]:
    with ExitStack() as cleanup:
        folder = scratch_folder(cleanup)
        upstream, config = Upstream(folder / "upstream.git"), folder / "portbot.toml"
        upstream.create(numbered_commits(commits))
        config.write_text(f"{project_table('flat', upstream.path)}[targets.x87]\n")
        server = Server(cleanup, binary, folder, [config])
        server.wait_until_quiet()
        yield server


def _tap(tests: range, failing: int = 0) -> bytes:
    def point(test: int) -> str:
        return f"not ok - heap/case-{test} # wrong sum\n" if test < failing else f"ok - heap/case-{test}\n"

    return f"1..{len(tests)}\n{''.join(map(point, tests))}".encode()


def _upload(server: Server, commit: int, report: bytes, more: str = "") -> Json:
    job: Json = json.loads(server.api.post_bytes(f"{ROUTE}/uploads/file?commit=r{commit}&target=x87{more}", report))
    return job


def _cpu_s(server: Server, work: Callable[[], object]) -> float:
    """Includes what the server goes on to do in the background."""
    before = machine.cpu_s(server.pid)
    work()
    server.wait_until_quiet()
    return machine.cpu_s(server.pid) - before


def _compared(small: Json, large: Json, figure: str) -> Json:
    return {"small": small, "large": large, "ratio": large[figure] / small[figure]}
