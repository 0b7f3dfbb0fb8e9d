"""Times each workload from its first push hook, and then checks that all of its work was stored."""

import argparse
import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from bench.api import PREFIX
from bench.events import Finishes
from bench.fleet.worker import lease_request
from bench.peer import inputs
from bench.process import scratch_folder
from bench.project import Project, native_targets, toml_string
from bench.report import BenchError, Json, verify
from bench.service import Server

TARGET = "native"


class Timed(NamedTuple):
    job: Json
    began: float
    seconds: float
    used: Json


class Workloads:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self._options = options
        self._targets = [f"{TARGET}-{number}" for number in range(options.targets)]
        prepared = folder / "prepared"
        prepared.mkdir()
        # Both start out next to empty, so that the first commits leave no work done in advance.
        self._report_file, self._log_file = prepared / "report", prepared / "log"
        self._report_file.write_bytes(inputs.report(options.format, 1))
        self._log_file.touch()

        one = native_targets([TARGET])
        reading = f"{one}env = {{ PREPARED = {toml_string(prepared)} }}\n[sandbox]\nread = [{toml_string(prepared)}]\n"
        suite = f'[[tests]]\nname = "tests"\nformat = "{options.format}"\nreports = ["report"]\n'
        reports = options.repeats + 1
        self._dispatch = Project(folder, "dispatch", options.pushes, native_targets(self._targets) + _build("true"))
        self._latency = Project(folder, "latency", options.samples, one + _build("date +%s.%N"))
        self._results = Project(folder, "results", reports, f"{reading}{suite}run = 'cp \"$PREPARED/report\" .'\n")
        self._uploads = Project(folder, "uploads", reports, one)
        # On a server of its own, where the bench is the only worker.
        self._reports = Project(folder, "reports", reports, f"{one}{suite}run = 'true'\n")
        self._log = Project(folder, "log", 1, reading + _build('cat "$PREPARED/log"'))
        self.configs = [it.config for it in (self._dispatch, self._latency, self._results, self._uploads, self._log)]

    def dispatch(self, server: Server) -> Json:
        project, commits, count = self._dispatch, [], self._options.pushes * len(self._targets)
        server.wait_until_idle()
        with Finishes(server.api, project.name) as finishes:
            meter, began = server.meter(), time.time()
            for _ in range(self._options.pushes):
                commits.append(project.advance())
                project.announce(server.api)
            seconds = max(finishes.next().heard_at for _ in range(count)) - began
            used = meter.read()
        jobs = (job for job in server.api.every(f"{project.route}/jobs") if job["commit"]["hash"] in commits)
        passed = {(job["commit"]["hash"], job["target"]) for job in jobs if _status(job) == "pass"}
        verify("commits that passed on a target", len(passed), count)
        return {
            "jobs": count,
            "jobs_per_s": count / seconds,
            "seconds": seconds,
            "server_cpu_s_per_job": used["server_cpu_s"] / count,
            **used,
        }

    def latency(self, server: Server) -> Json:
        meter, delays = server.meter(), []
        for _ in range(self._options.samples):
            push = _push(server, self._latency)
            clock = re.search(rb"^\d+\.\d{9}\b", server.api.log(push.job["id"]), re.MULTILINE)
            if clock is None:
                raise BenchError(f"the step printed no time: {push.job['run']}")
            delays.append(1000 * (float(clock[0]) - push.began))
        return {"median_ms": statistics.median(delays), "min_ms": min(delays), "max_ms": max(delays), **meter.read()}

    def results(self, server: Server) -> Json:
        report = inputs.report(self._options.format, self._options.results)
        self._report_file.write_bytes(report)
        first, following = self._store_reports(server, lambda: _push(server, self._results))
        first_upload, following_uploads = self._store_reports(server, lambda: _upload(server, self._uploads, report))
        with ExitStack() as cleanup:
            alone = Server(cleanup, self._options.binary, scratch_folder(cleanup), [self._reports.config])
            body = inputs.run_report(self._options.results)
            first_report, following_reports = self._store_reports(alone, lambda: _report(alone, self._reports, body))
        return {
            "first_report": first_report,
            "following_reports": following_reports,
            "first_job": first,
            "following_jobs": following,
            "first_upload": first_upload,
            "following_uploads": following_uploads,
        }

    def log(self, server: Server) -> Json:
        log = inputs.build_log(self._options.log_mb * 10**6)
        self._log_file.write_bytes(log)
        push = _push(server, self._log)
        verify("the job's status", _status(push.job), "pass")
        verify("the stored log holds all that was printed", log in server.api.log(push.job["id"]), True)
        return {"mb": len(log) / 1e6, "mb_per_s": len(log) / 1e6 / push.seconds, "seconds": push.seconds, **push.used}

    def _store_reports(self, server: Server, store: Callable[[], Timed]) -> tuple[Json, Json]:
        """The figures of the first report, and of the one of the others that took the median time."""
        count, figures = self._options.results, []
        runs = [store() for _ in range(self._options.repeats + 1)]
        for run in runs:
            verify("the run's counts", run.job["run"]["counts"], inputs.outcomes(count))
            figures.append({"results_per_s": count / run.seconds, "seconds": run.seconds, **run.used})
        for run in runs[0], runs[-1]:
            stored = Counter(test["outcome"] for test in server.api.every(f"/jobs/{run.job['id']}/tests"))
            verify("the stored results", dict(stored), inputs.outcomes(count))
        following = sorted(figures[1:], key=lambda figure: figure["seconds"])
        return figures[0], following[len(following) // 2]


def _build(command: str) -> str:
    return f"[build]\nrun = {toml_string(command)}\n"


def _status(job: Json) -> str | None:
    return str(job["run"]["status"]) if job["run"] else None


def _push(server: Server, project: Project) -> Timed:
    server.wait_until_idle()
    commit = project.advance()
    with Finishes(server.api, project.name) as finishes:
        meter, began = server.meter(), time.time()
        project.announce(server.api)
        finish = finishes.next()
        used = meter.read()
    job = server.api.get(f"/jobs/{finish.job}")
    verify("the commit of the job that finished", job["commit"]["hash"], commit)
    return Timed(job, began, finish.heard_at - began, used)


def _report(server: Server, project: Project, body: bytes) -> Timed:
    """A worker's last call, until the server says that the results and the run's verdict are on disk."""
    commit = project.advance()
    server.api.post(f"{project.route}/sync")
    offers: list[Json] = [{"project": project.name, "target": TARGET, "problem": None}]
    lease = server.api.post("/leases", lease_request("bench", offers, 0))
    verify("the commit of the job that was handed out", lease["commit"], commit)
    server.wait_until_quiet()
    meter, began = server.meter(), time.time()
    server.api.send("POST", f"{PREFIX}/leases/{lease['id']}/finish", body)
    seconds, used = time.time() - began, meter.read()
    return Timed(server.api.get(f"/jobs/{lease['job']}"), began, seconds, used)


def _upload(server: Server, project: Project, report: bytes) -> Timed:
    """The server knows the commit already, as it does by the time that a team's own CI has run it."""
    commit = project.advance()
    server.api.post(f"{project.route}/sync")
    server.wait_until_idle()
    meter, began = server.meter(), time.time()
    answer = server.api.post_bytes(f"{project.route}/uploads/file?commit={commit}&target={TARGET}", report)
    seconds = time.time() - began
    return Timed(json.loads(answer), began, seconds, meter.read())
