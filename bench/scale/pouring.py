"""Times the routes while commits are pushed and their results come in."""

import argparse
import multiprocessing
import time
from collections.abc import Sequence

from bench.fleet.crew import Crew
from bench.fleet.runs import Runs
from bench.fleet.worker import Pace
from bench.report import Json
from bench.scale import history, loading
from bench.scale.site import PROJECT, ROUTE, Site
from bench.scale.subjects import Subjects
from bench.scale.timing import time_routes
from bench.service import Server
from bench.upstream import Commit

PREPARED_AT_ONCE = 200
# Pushing waits while the workers are this many commits behind.
LONGEST_BACKLOG = 3


def pour(
    server: Server, site: Site, runs: Runs, subjects: Subjects, routes: Sequence[str], options: argparse.Namespace
) -> Json:
    runs.warm_up()
    position, targets = server.api.get(ROUTE)["tip"]["position"] or 0, len(options.targets)
    prepared, pushed = _prepare(site, position), list[str]()
    # A process of its own, so that no timing waits for the interpreter while a worker splices a report.
    with multiprocessing.get_context("fork").Pool(1) as timer:
        meter, began = server.meter(), time.monotonic()
        with Crew(server, options.workers, runs, Pace()) as crew:
            task = (server.api.another(), subjects, routes, options.samples, options.pour_seconds)
            timed = timer.apply_async(time_routes, task)
            while not timed.ready():
                if len(crew.receipts()) >= (len(pushed) - LONGEST_BACKLOG) * targets:
                    prepared = prepared or _prepare(site, position + len(pushed))
                    pushed.append(prepared.pop(0))
                    site.upstream.move_to(pushed[-1])
                    server.api.post(f"{ROUTE}/hooks/push")
                crew.watch(options.push_ms / 1000)
            seconds, used = time.monotonic() - began, meter.read()
            results = sum(sum(receipt.counts.values()) for receipt in crew.receipts())
            server.api.post(f"{ROUTE}/sync")
            loading.drain(server, crew)
        timings: Json = timed.get()
    work = crew.account(server.api, PROJECT, time.monotonic() - began)
    loading.verify_coverage(server.api, pushed, targets)
    poured = {"seconds": seconds, "commits": len(pushed), "results_per_s": results / seconds}
    return {**poured, **{key: work[key] for key in ("jobs", "lost_leases", "calls")}, **used, **timings}


def _prepare(site: Site, after: int) -> list[str]:
    positions = range(after + 1, after + 1 + PREPARED_AT_ONCE)
    commits = (Commit(history.positioned("Raise the version", it), {"BENCH": f"{it}\n"}) for it in positions)
    return site.upstream.prepare(commits)
