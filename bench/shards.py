"""Time a suite of sleeping tests on one worker with no shards, and on two workers with `shards = 2`.

Each worker has one slot and runs one test at a time. Every fifth test sleeps three times as long as the others. A
commit is timed from its push hook until its job has finished, and the first commit's run gives the durations.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from bench import service
from bench.events import Finishes
from bench.options import add_binary, add_size
from bench.process import scratch_folder
from bench.project import Project, native_targets
from bench.report import Json, say, verify

LONGEST_JOB_S = 3600


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    add_size(parser, "--tests", 20, "tests in the suite")
    add_size(parser, "--test-ms", 1000, "how long a short test sleeps")
    add_size(parser, "--commits", 3, "commits to time")


def run(options: argparse.Namespace, cleanup: ExitStack) -> Json:
    one, two = (_measure(options, scratch_folder(cleanup), workers) for workers in (1, 2))
    return {**service.describe(options.binary), "one": one, "two": two, "ratio": two["median_s"] / one["median_s"]}


def _tables(options: argparse.Namespace, shards: int) -> str:
    short, long = options.test_ms / 1000, 3 * options.test_ms / 1000
    return f"""{native_targets(["host"])}
[build]
run = 'echo $COMMIT >built; head -c 10000000 /dev/urandom >program'
[[tests]]
name = "sleep"
list = "seq {options.tests}"
run = 'grep -q $COMMIT built && case $TEST in *[05]) sleep {long};; *) sleep {short};; esac'
shards = {shards}
"""


def _measure(options: argparse.Namespace, folder: Path, workers: int) -> Json:
    project = Project(folder, "shards", options.commits, _tables(options, workers))
    times, builds = [], []
    with ExitStack() as cleanup:
        server = service.Server(cleanup, options.binary, folder, [project.config])
        for number in range(workers):
            server.start_worker(f"worker-{number}", "--slots=1", "--cores=1")
        server.wait_until_idle()
        for _ in range(options.commits):
            commit = project.advance()
            with Finishes(server.api, project.name) as finishes:
                began = time.time()
                project.announce(server.api)
                while True:
                    finish = finishes.next(LONGEST_JOB_S)
                    if result := server.api.get(f"/jobs/{finish.job}")["run"]:
                        break
            times.append(finish.heard_at - began)
            say(f"{commit[:10]} on {workers}: {times[-1]:.2f} s")
            verify("the results", result["counts"], {"pass": options.tests})
            server.wait_until_idle()
            jobs = server.api.every(f"{project.route}/jobs?commit={commit}")
            builds.append(sum(b"\n--- build: " in server.api.log(job["id"]) for job in jobs))
    return {"median_s": statistics.median(times), "most_builds_of_a_commit": max(builds)}
