"""Run the five workloads by which Portbot is compared with Buildbot.

dispatch  pushes in a row, each one commit on every target, with the step `true` in the sandbox
latency   single pushes to an idle server, each until its step reads the clock
results   a run in which one test in 50 fails, until it is stored with its verdict, timed from three points:
          report, from the worker's sending it; upload, from a team's CI sending its file; job, from the push
log       one step prints distinct lines, from the push until the job has finished
memory    the server's, when idle before the first push and at its peak

One server with SQLite has a project for each. Its workers have built each project's first commit beforehand.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from bench import service
from bench.options import add_binary, add_size
from bench.peer import baseline
from bench.peer.workloads import Workloads
from bench.process import scratch_folder
from bench.report import Json, rounded, say

WORKLOADS = ["dispatch", "latency", "results", "log", "memory"]


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    parser.add_argument("--only", action="append", choices=WORKLOADS, help="run only this; can be repeated")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="Buildbot's figures, to print ratios too")
    add_size(parser, "--pushes", 100, "pushes in a row for dispatch")
    add_size(parser, "--targets", 3, "targets for dispatch")
    add_size(parser, "--workers", 2, "worker processes")
    add_size(parser, "--slots", 3, "slots of each")
    add_size(parser, "--samples", 20, "pushes for latency")
    add_size(parser, "--results", 20_000, "results in a report")
    add_size(parser, "--repeats", 5, "reports after the first, whose names are known")
    parser.add_argument("--format", choices=["junit", "tap"], default="junit", help="of the report [default: junit]")
    add_size(parser, "--log-mb", 50, "the size of the log")


def run(options: argparse.Namespace, cleanup: ExitStack) -> Json:
    theirs = baseline.read(options.baseline) if options.baseline else None
    folder = scratch_folder(cleanup)
    workloads = Workloads(folder, options)
    server = service.Server(cleanup, options.binary, folder, workloads.configs)
    for number in range(options.workers):
        server.start_worker(f"worker-{number}", f"--slots={options.slots}")
    server.wait_until_idle()
    idle_mb = server.memory()["rss_mb"]

    measures = {
        "dispatch": workloads.dispatch,
        "latency": workloads.latency,
        "results": workloads.results,
        "log": workloads.log,
    }
    report = service.describe(options.binary)
    for name, measure in measures.items():
        if name in (options.only or WORKLOADS):
            report[name] = measure(server)
            say(f"{name}: {rounded(report[name])}")
    report["memory"] = {"idle_mb": idle_mb, "peak_mb": server.memory()["peak_mb"]}
    if theirs is not None:
        report |= {"baseline": theirs, "times_better": baseline.times_better(report, theirs)}
    return report
