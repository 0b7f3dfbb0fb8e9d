"""Have hundreds of simulated workers hold leases, send heartbeats and logs, and report, on one server.

Each has a connection of its own. The queue is long enough never to empty, so every wait for a lease is the server's.
Some commits fail, so the server confirms and bisects meanwhile.
"""

import argparse
import math
import time
from contextlib import ExitStack

from bench import service
from bench.fleet import names
from bench.fleet.crew import Crew
from bench.fleet.runs import Runs
from bench.fleet.story import Story
from bench.fleet.worker import Pace
from bench.options import add_binary, add_postgres, add_size
from bench.postgres import Postgres
from bench.process import scratch_folder
from bench.project import native_targets, project_table
from bench.report import BenchError, Json, say, spread_ms
from bench.upstream import Upstream, numbered_commits

PROJECT = "fleet"
TARGETS = ["first", "second", "third"]
# As a real worker does.
POLL_S = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    add_postgres(parser)
    add_size(parser, "--workers", 500, "simulated workers")
    add_size(parser, "--seconds", 60, "for how long they take new jobs")
    add_size(parser, "--job-seconds", 10, "the mean time that a job is held")
    add_size(parser, "--log-ms", 1000, "the pause between two pieces of a log")
    add_size(parser, "--heartbeat-ms", 3000, "the pause between two heartbeats")
    add_size(parser, "--tests", 500, "results in a report")


def run(options: argparse.Namespace, cleanup: ExitStack) -> Json:
    folder = scratch_folder(cleanup)
    most_jobs = options.workers * math.ceil(2 * options.seconds / options.job_seconds + 2)
    upstream, config = Upstream(folder / "upstream.git"), folder / "portbot.toml"
    commits = upstream.create(numbered_commits(most_jobs // len(TARGETS) + 1))
    tables = native_targets(TARGETS) + names.suite_tables()
    config.write_text(f'{project_table(PROJECT, upstream.path)}start = "{commits[0]}"\n{tables}')
    runs = Runs(Story(len(commits), options.tests, TARGETS), commits, lanes=1)
    runs.warm_up()
    postgres = Postgres(cleanup, folder) if options.postgres else None
    server = service.Server(cleanup, options.binary, folder, [config], postgres)
    server.wait_until_quiet()

    say(f"{options.workers} workers begin on {server.api.unfinished()} jobs")
    pace = Pace(options.job_seconds, options.log_ms / 1000, options.heartbeat_ms / 1000, POLL_S)
    meter, began = server.meter(), time.monotonic()
    with Crew(server, options.workers, runs, pace) as crew:
        crew.watch(options.seconds)
    seconds, used = time.monotonic() - began, meter.read()
    left = server.api.unfinished()
    if not left:
        raise BenchError("the queue ran empty, so the waits say nothing; give more --workers or --seconds")

    done = [len(worker.receipts) for worker in crew.workers]
    return {
        **service.describe(options.binary),
        "database": "postgres" if postgres else "sqlite",
        "workers": options.workers,
        "fewest_jobs": min(done),
        "most_jobs": max(done),
        "wait_for_a_lease": spread_ms([wait for worker in crew.workers for wait in worker.waits]),
        "jobs_left": left,
        **crew.account(server.api, PROJECT, seconds),
        **used,
        "memory": server.memory(),
    }
