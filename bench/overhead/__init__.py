"""Time a project's builds and tests in the service, and in a bare shell loop.

The service is a server and a worker with one slot, timed from each commit's push hook until its last target's job has
finished. The two take turns at going first. Both build A beforehand, so choose one that builds, and a range whose
tests end: the bare loop has no timeouts. On both sides ccache is off, every variant runs and no test is disabled.
Jobs that confirm or bisect a failure are counted but not timed.
"""

import argparse
import os
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from bench import service
from bench.api import Api
from bench.events import Finishes
from bench.fleet.worker import lease_request
from bench.options import add_binary, add_size
from bench.overhead import config
from bench.overhead.bare import BareTarget
from bench.process import scratch_folder
from bench.report import BenchError, Json, say, verify
from bench.upstream import Upstream

LONGEST_JOB_S = 4 * 3600


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="with a local `repo`")
    parser.add_argument("--range", required=True, metavar="A..B", help="the landings after A, up to B")
    add_size(parser, "--jobs", len(os.sched_getaffinity(0)), "$JOBS on both sides")


def run(options: argparse.Namespace, cleanup: ExitStack) -> Json:
    original, folder = config.read(options.config), scratch_folder(cleanup)
    project, upstream = original["project"]["name"], Upstream(folder / "upstream.git")
    first, commits = _borrow_range(upstream, options.config.parent / original["project"]["repo"], options.range)
    upstream.move_to(first)
    (folder / "portbot.toml").write_text(config.for_timing(original, upstream.path))
    server = service.Server(cleanup, options.binary, folder, [folder / "portbot.toml"])
    plans = {target: _plan(server.api, project, target) for target in original["targets"]}
    bare = {name: BareTarget(folder / "bare" / name, upstream.path, plan, options.jobs) for name, plan in plans.items()}

    say(f"building {first[:10]} on both sides, untimed")
    server.start_worker("worker", f"--cores={options.jobs}")
    server.wait_until_idle()
    for target in bare.values():
        target.run(first)

    in_service, in_loop, built = {}, {}, {}

    def time_service(commit: str) -> None:
        upstream.move_to(commit)
        with Finishes(server.api, project) as finishes:
            began = time.time()
            server.api.post(f"/projects/{project}/hooks/push")
            finished = [finishes.next(LONGEST_JOB_S) for _ in bare]
        in_service[commit] = finished[-1].heard_at - began
        server.wait_until_idle()
        # A tip's jobs go before any inquiry, or else this has timed the wrong ones.
        purposes = {server.api.get(f"/jobs/{finish.job}")["purpose"] for finish in finished}
        verify("the purpose of the jobs that were timed", purposes, {"history"})

    def time_loop(commit: str) -> None:
        began = time.time()
        built.update({(commit, name): target.run(commit) for name, target in bare.items()})
        in_loop[commit] = time.time() - began

    meter = server.meter()
    for number, commit in enumerate(commits):
        for side in (time_service, time_loop) if number % 2 else (time_loop, time_service):
            side(commit)
        say(f"{commit[:10]}: {in_service[commit]:.2f} s in the service, {in_loop[commit]:.2f} s bare")
    used = meter.read()

    jobs = list(server.api.every(f"/projects/{project}/jobs"))
    timed = [job for job in jobs if job["purpose"] == "history" and job["commit"]["hash"] != first and job["run"]]
    statuses = {(job["commit"]["hash"], job["target"]): job["run"]["status"] for job in timed}
    for key, has_built in built.items():
        ran = statuses.get(key) in (("pass", "fail", "incomplete") if has_built else ("build_error",))
        verify(f"{key} went the same way on both sides, with the status {statuses.get(key)}", ran, True)
    service_s, bare_s = sum(in_service.values()), sum(in_loop.values())
    return {
        **service.describe(options.binary),
        "commits": len(commits),
        "jobs": dict(Counter(statuses.values())),
        "untimed_inquiries": sum(job["purpose"] != "history" for job in jobs),
        "service_s": service_s,
        "service_steps_s": sum(step["duration_ms"] for job in timed for step in job["run"]["steps"]) / 1000,
        "bare_s": bare_s,
        "added_percent": 100 * (service_s / bare_s - 1),
        "median_added_percent": statistics.median(100 * (in_service[it] / in_loop[it] - 1) for it in commits),
        "added_ms_per_job": 1000 * (service_s - bare_s) / len(timed),
        **used,
    }


def _borrow_range(upstream: Upstream, repo: Path, span: str) -> tuple[str, list[str]]:
    after, dots, last = span.partition("..")
    if not (after and dots and last):
        raise BenchError(f"--range takes A..B, not `{span}`")
    if not repo.is_dir():
        raise BenchError(f"{repo} is not a folder; clone the project, and name the clone as `repo`")
    first, tip = (Upstream(repo).resolve(revision) for revision in (after, last))
    upstream.borrow(repo)
    if not (commits := upstream.landings(f"{first}..{tip}")):
        raise BenchError(f"`{span}` holds no commit; write the older one first")
    return first, commits


def _plan(api: Api, project: str, target: str) -> Json:
    """Borrows a lease, so that the bare loop gets the very commands and variables that a worker does."""
    offers = [{"project": project, "target": target, "problem": None}]
    lease = api.post("/leases", lease_request("plan-reader", offers, wait_s=30))
    if lease is None:
        raise BenchError(f"the server has no job for {target}")
    api.post(f"/leases/{lease['id']}/release")
    return dict(lease["plan"])
