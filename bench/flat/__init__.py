"""Show which costs stay flat, by measuring each at two sizes and dividing the larger's by the smaller's.

  regressions  the server's CPU time for one more run, with 500 open regressions and with 50
  parts        its CPU time for a run that is uploaded in 200 parts, and in 10
  memory       its memory after 3,000 runs and after 300, and with 2,000,000 past test names and with 200,000
  tasks        the time of each kind of page and search, with 30,000 tasks and with 3,000
  restart      the time from a start until the first right list of tasks, with 300,000 commits and with 30,000

With --config, it times only the first start and a restart of that project.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from bench import service
from bench.flat import results, starts, tasks
from bench.flat.history import make_project
from bench.options import add_binary, add_size
from bench.process import scratch_folder
from bench.report import Json, rounded, say

OF_RESULTS = {"regressions": results.regressions, "parts": results.parts, "memory": results.memory}
WORKLOADS = [*OF_RESULTS, "tasks", "restart"]
COMMITS = [30_000, 300_000]


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    add = parser.add_argument
    add("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help="[default: all five]")
    add_size(parser, "--shrink", 1, "divide the sizes by this")
    add("--config", type=Path, metavar="FILE", help="a portbot.toml that names a real repository, which is only read")


def run(options: argparse.Namespace, cleanup: ExitStack) -> Json:
    report = service.describe(options.binary)
    if options.config:
        times, _ = starts.measure(cleanup, options.binary, scratch_folder(cleanup), options.config.resolve())
        return report | times

    def add(name: str, figures: Json) -> None:
        say(f"{name}: {rounded(figures['ratio'])} times")
        report[name] = figures

    report["shrink"] = options.shrink
    for name, measure in OF_RESULTS.items():
        if name in options.only:
            add(name, measure(options.binary, options.shrink))
    if {"tasks", "restart"} & set(options.only):
        sizes, servers = [], []
        for commits in (max(100, count // options.shrink) for count in COMMITS):
            say(f"making a history of {commits} commits")
            folder = scratch_folder(cleanup)
            times, server = starts.measure(cleanup, options.binary, folder, make_project(folder, commits))
            sizes.append({"commits": commits, **times})
            servers.append(server)
        small, large = sizes
        add("restart", {"small": small, "large": large, "ratio": large["restart_s"] / small["restart_s"]})
        if "tasks" in options.only:
            add("tasks", tasks.measure(servers, [size["commits"] for size in sizes]))
    return report
