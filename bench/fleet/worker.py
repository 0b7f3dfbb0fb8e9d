"""A worker that speaks the real protocol and runs nothing."""

import json
import math
import random
import time
import uuid
from collections import defaultdict
from threading import Event
from typing import NamedTuple

from bench.api import PREFIX, Api, RefusedError
from bench.fleet.runs import Runs
from bench.report import Json

PROTOCOL = 3
MAX_LOG_CHUNK_BYTES = 4 << 20


class Pace(NamedTuple):
    """By default a job takes no time. Otherwise it takes from half of `job_s` to one and a half times that."""

    job_s: float = 0
    log_every_s: float = 1
    heartbeat_every_s: float = math.inf
    poll_s: float = 2


class Receipt(NamedTuple):
    """What the server has said that it stored."""

    job: int
    counts: dict[str, int]
    log_bytes: int


def lease_request(worker: str, offers: list[Json], wait_s: float) -> Json:
    key = uuid.uuid4().hex
    return {"protocol": PROTOCOL, "worker": worker, "key": key, "offers": offers, "wait_ms": round(1000 * wait_s)}


class SimulatedWorker:
    def __init__(self, api: Api, name: str, runs: Runs, pace: Pace) -> None:
        self._api, self._name, self._runs, self._pace = api, name, runs, pace
        self.receipts: list[Receipt] = []
        self.lost_leases = 0
        self.waits: list[float] = []
        """From being free until a lease came, or until the worker was stopped."""
        self.calls: dict[str, list[float]] = defaultdict(list)

    def work(self, stop: Event) -> None:
        wanted = json.loads(self._call("targets", "GET", "/targets"))
        offers = [{"project": it["project"], "target": it["target"]["name"], "problem": None} for it in wanted]
        while not stop.is_set():
            free_since, lease = time.monotonic(), None
            while lease is None and not stop.is_set():
                request = json.dumps(lease_request(self._name, offers, self._pace.poll_s)).encode()
                lease = json.loads(self._call("lease", "POST", "/leases", request))
            self.waits.append(time.monotonic() - free_since)
            try:
                if lease is not None:
                    self._attempt(lease)
            except RefusedError as error:
                if "lease_lost" not in str(error):
                    raise
                self.lost_leases += 1

    def _attempt(self, lease: Json) -> None:
        began, route, run = time.monotonic(), f"/leases/{lease['id']}", self._runs.answer(lease)
        seconds = self._pace.job_s * random.Random(lease["id"]).uniform(0.5, 1.5)
        chunks = max(math.ceil(seconds / self._pace.log_every_s), math.ceil(len(run.log) / MAX_LOG_CHUNK_BYTES))
        size = math.ceil(len(run.log) / chunks)
        duties: list[tuple[float, int | None]] = [
            (seconds * min(1, (offset + size) / len(run.log)), offset) for offset in range(0, len(run.log), size)
        ]
        beats = int(seconds / self._pace.heartbeat_every_s)
        duties += [(beat * self._pace.heartbeat_every_s, None) for beat in range(1, beats + 1)]
        for due, offset in sorted(duties, key=lambda duty: duty[0]):
            time.sleep(max(0, began + due - time.monotonic()))
            if offset is None:
                self._call("heartbeat", "POST", f"{route}/heartbeat")
            else:
                self._call("log", "POST", f"{route}/log?offset={offset}", run.log[offset : offset + size])
        self._call("finish", "POST", f"{route}/finish", run.report)
        self.receipts.append(Receipt(lease["job"], run.counts, len(run.log)))

    def _call(self, name: str, method: str, route: str, body: bytes | None = None) -> bytes:
        kind = "application/octet-stream" if name == "log" else "application/json"
        began = time.monotonic()
        answer = self._api.send(method, PREFIX + route, body, kind)
        self.calls[name].append(time.monotonic() - began)
        return answer
