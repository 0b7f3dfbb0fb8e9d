"""Load a project of V8's size, and time every page and every GET of the API.

Simulated workers store the results of the newest commits on every target, with regressions, fixes, flaky tests,
skips, durations and logs, and answer what the server asks. The server then restarts, and the routes are timed twice:
with nothing else going on, and while commits are pushed and their results come in.

A tenth of the size is --commits 100. `scripts/bench compare` divides one report by another.
"""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path

from bench import service
from bench.fleet.story import Rule
from bench.options import add_binary, add_postgres, add_size, positive
from bench.postgres import Postgres
from bench.process import scratch_folder
from bench.report import BenchError, Json, rounded, say, verify
from bench.scale import history, loading, routes, storage
from bench.scale.pouring import pour
from bench.scale.site import LEDGER_PER_COMMIT, ROUTE, Site
from bench.scale.subjects import Subjects
from bench.scale.timing import time_routes


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    add_postgres(parser)
    add = parser.add_argument
    add("--keep", type=Path, metavar="DIR", help="keep the data here; a later run with the same sizes loads nothing")
    add("--repo", metavar="PATH", help="a local repository, in place of a made-up one; it is only read")
    add("--rev", default="HEAD", help="its newest commit to use [default: HEAD]")
    add("--preset", default=history.PRESET, metavar="NAME", help=f"its ports and lists [default: {history.PRESET}]")
    ledger = f"landings, which of --repo are its newest [default: {LEDGER_PER_COMMIT} x --commits, or all of --repo]"
    add("--ledger", type=positive, metavar="N", help=ledger)
    add("--targets", nargs="+", default=["x87", "ia32", "ppc64"], metavar="NAME", help="[default: x87 ia32 ppc64]")
    add_size(parser, "--commits", 1000, "commits with results")
    add_size(parser, "--tests", 30_000, "tests at the oldest of them")
    add_size(parser, "--lanes", 4, "tests that a worker runs at a time, which shuffles their places in the log")
    add("--no-drafts", action="store_true", help="turn off the server's drafting of ports")
    add_size(parser, "--workers", 3, "simulated workers")
    add_size(parser, "--samples", 20, "requests to each route")
    add("--match", default="", metavar="TEXT", help="time only the routes that have this in them")
    add("--no-pour", action="store_true", help="time only the idle server; a pour adds its commits to kept data")
    add_size(parser, "--push-ms", 1000, "the pause between two pushes of the pour")
    add_size(parser, "--pour-seconds", 20, "the least that the pour lasts")


def run(options: argparse.Namespace, cleanup: ExitStack) -> Json:
    folder = options.keep.resolve() if options.keep else scratch_folder(cleanup)
    folder.mkdir(parents=True, exist_ok=True)
    site = Site(folder, options)
    postgres = Postgres(cleanup, folder) if options.postgres else None

    def start() -> service.Server:
        server = service.Server(cleanup, options.binary, folder, [site.config], postgres)
        say(f"the server is ready after {server.ready_s:.1f} s")
        return server

    loaded = site.loaded
    if loaded is None:
        server = start()
        loaded = loading.load(server, site, options.workers)
        server.stop()
        say(f"load: {rounded(loaded['figures'])}")
    report = service.describe(options.binary)
    report |= {"settings": site.settings, "load_was_kept": site.loaded is not None, "load": loaded["figures"]}
    server = start()
    began = time.monotonic() - server.ready_s
    server.wait_until_available(f"{ROUTE}/disabled")
    lists_s = time.monotonic() - began
    server.wait_until_quiet()
    report["restart"] = {
        "listening_s": server.listening_s,
        "ready_s": server.ready_s,
        "lists_read_s": lists_s,
        "quiet_s": time.monotonic() - began,
        "memory": server.memory(),
    }

    jobs = [job for job in server.api.every(f"{ROUTE}/jobs") if job["run"]]
    results = sum(sum(job["run"]["counts"].values()) for job in jobs)
    verify(
        "the loaded results that outlast a restart", min(results, report["load"]["results"]), report["load"]["results"]
    )
    report["landings"] = server.api.get(ROUTE)["tip"]["landing"]
    report["storage"] = storage.measure(server.data, postgres, results)
    say(f"storage: {rounded(report['storage'])}")

    story = site.story([Rule(*rule) for rule in loaded["rules"]])
    subjects = Subjects(server.api, site, story, jobs)
    wanted = [route for route in routes.discover(server.api) if options.match in route]
    report["not_timed"] = {route: f"no {words[0]} to ask for" for route in wanted if (words := subjects.lacking(route))}
    timed = [route for route in wanted if route not in report["not_timed"]]
    if not timed:
        raise BenchError(f"no route that can be timed has `{options.match}` in it; change --match")

    say(f"timing {len(timed)} routes on the idle server; not timed: {report['not_timed']}")
    server.wait_until_quiet()
    meter = server.meter()
    timings = time_routes(server.api, subjects, timed, options.samples)
    report["idle"] = {**meter.read(), "memory": server.memory(), **timings}
    if not options.no_pour:
        say("timing them while results pour in")
        report["pouring"] = pour(server, site, site.runs(story), subjects, timed, options)
    report["memory"] = server.memory()
    return report
