"""Runs simulated workers side by side, and holds what they reported against what the server has."""

from collections import Counter
from threading import Event, Thread
from types import TracebackType
from typing import Self

from bench.api import Api
from bench.fleet.runs import Runs
from bench.fleet.worker import Pace, Receipt, SimulatedWorker
from bench.report import Json, spread_ms, verify
from bench.service import Server

LOGS_CHECKED = 20


class Crew:
    """They work while this is entered. On leaving it, each finishes the job that it holds."""

    def __init__(self, server: Server, size: int, runs: Runs, pace: Pace) -> None:
        api = server.worker_api("simulated")
        self.workers = [SimulatedWorker(api.another(), f"simulated-{number}", runs, pace) for number in range(size)]
        self._threads = [Thread(target=self._work, args=[worker], daemon=True) for worker in self.workers]
        self._stop = Event()
        self._errors: list[Exception] = []

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._stop.set()
        if error is None:
            for thread in self._threads:
                thread.join()
            self.watch(0)

    def watch(self, seconds: float) -> None:
        """Waits, and raises the error of any worker that has failed."""
        self._stop.wait(seconds)
        if self._errors:
            raise self._errors[0]

    def receipts(self) -> list[Receipt]:
        return [receipt for worker in self.workers for receipt in worker.receipts]

    def account(self, api: Api, project: str, seconds: float) -> Json:
        """The figures of their work, once it is verified."""
        receipts, jobs = self.receipts(), {job["id"]: job for job in api.every(f"/projects/{project}/jobs")}
        verify("jobs that were finished once", len({receipt.job for receipt in receipts}), len(receipts))
        for receipt in receipts:
            run = jobs.get(receipt.job, {}).get("run")
            verify(f"the counts of job {receipt.job}", run and run["counts"], receipt.counts)
        for receipt in receipts[:: len(receipts) // LOGS_CHECKED + 1]:
            verify(f"the bytes in the log of job {receipt.job}", len(api.log(receipt.job)), receipt.log_bytes)
        results = sum(sum(receipt.counts.values()) for receipt in receipts)
        calls = sorted({call for worker in self.workers for call in worker.calls})
        return {
            "seconds": seconds,
            "jobs": dict(Counter(jobs[receipt.job]["purpose"] for receipt in receipts)),
            "jobs_per_s": len(receipts) / seconds,
            "results": results,
            "results_per_s": results / seconds,
            "lost_leases": sum(worker.lost_leases for worker in self.workers),
            "calls": {call: spread_ms([s for worker in self.workers for s in worker.calls[call]]) for call in calls},
        }

    def _work(self, worker: SimulatedWorker) -> None:
        try:
            worker.work(self._stop)
        except Exception as error:
            self._errors.append(error)
            self._stop.set()
