"""Waits for jobs on the event stream, so that nothing polls the server while it is timed."""

import json
import time
from http.client import HTTPConnection, HTTPException, HTTPResponse
from types import TracebackType
from typing import NamedTuple, Self

from bench.api import PATIENCE_S, PREFIX, Api
from bench.report import BenchError


class Finish(NamedTuple):
    job: int
    heard_at: float
    """On `time.time`. An event's own time is from before its transaction was durable."""


class Finishes:
    """The jobs of one project that finish from now on."""

    def __init__(self, api: Api, project: str) -> None:
        self._api, self._project = api, project
        self._last_id: str | None = None
        self._stream = self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._stream.close()
        self._connection.close()

    def next(self, patience_s: float = PATIENCE_S) -> Finish:
        # The server's keep-alive comments bound each read.
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline:
            try:
                line = self._stream.readline()
            except HTTPException as error:
                raise BenchError(f"the event stream broke: {error!r}") from error
            field, _, value = line.decode().partition(":")
            if not line:
                self._stream = self._connect()
            elif field == "id":
                self._last_id = value.strip()
            elif field == "data" and (event := json.loads(value))["kind"] == "job.finished":
                return Finish(event["job"], time.time())
        raise BenchError(f"no job of {self._project} finished within {patience_s} s")

    def _connect(self) -> HTTPResponse:
        self._connection = HTTPConnection(self._api.address, timeout=PATIENCE_S)
        resume = {"Last-Event-ID": self._last_id} if self._last_id else {}
        headers = {"Authorization": f"Bearer {self._api.token}", **resume}
        self._connection.request("GET", f"{PREFIX}/events/stream?project={self._project}", headers=headers)
        stream = self._connection.getresponse()
        if stream.status != 200:
            raise BenchError(f"the event stream got {stream.status}: {stream.read(400)!r}")
        return stream
