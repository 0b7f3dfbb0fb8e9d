"""A client of one server, on one kept connection. Each thread needs its own."""

import json
import time
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote

from bench.report import BenchError, Json

PREFIX = "/api/v1"
PATIENCE_S = 900
# A server may close a connection that has been unused for longer.
KEEP_S = 5


class RefusedError(BenchError):
    def __init__(self, request: str, status: int, body: bytes) -> None:
        super().__init__(f"{request} got {status}: {body[:400].decode(errors='replace')}")
        self.status = status


class Api:
    def __init__(self, address: str, token: str) -> None:
        self.address, self.token = address, token
        self._connection = HTTPConnection(address, timeout=PATIENCE_S)
        self._used = time.monotonic()

    def another(self) -> "Api":
        return Api(self.address, self.token)

    def send(self, method: str, path: str, body: bytes | None = None, kind: str = "application/json") -> bytes:
        """`path` is from the server's root, so that pages can be asked for too."""
        if time.monotonic() - self._used > KEEP_S:
            self._connection.close()
        try:
            self._connection.request(
                method, path, body, {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
            )
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, HTTPException) as error:
            self._connection.close()
            raise BenchError(f"{method} {path} failed: {error!r}") from error
        self._used = time.monotonic()
        if response.status >= 400:
            raise RefusedError(f"{method} {path}", response.status, answer)
        return answer

    def get(self, route: str) -> Any:
        return json.loads(self.send("GET", PREFIX + route))

    def post(self, route: str, message: Json | None = None) -> Any:
        answer = self.send("POST", PREFIX + route, None if message is None else json.dumps(message).encode())
        return json.loads(answer) if answer else None

    def post_bytes(self, route: str, body: bytes) -> bytes:
        return self.send("POST", PREFIX + route, body, "application/octet-stream")

    def every(self, route: str) -> Iterator[Json]:
        """The items of all the pages of a list."""
        first = f"{route}{'&' if '?' in route else '?'}limit=1000"
        page = self.get(first)
        yield from page["items"]
        while page["next"] is not None:
            page = self.get(f"{first}&cursor={quote(page['next'], safe='')}")
            yield from page["items"]

    def log(self, job: int) -> bytes:
        log, length = bytearray(), self.get(f"/jobs/{job}")["attempts"][-1]["log_bytes"]
        while len(log) < length and (part := self.send("GET", f"{PREFIX}/jobs/{job}/log?start={len(log)}")):
            log += part
        return bytes(log)

    def unfinished(self) -> int:
        """The jobs that are queued or running, in all projects."""
        targets = (target for project in self.get("/projects") for target in project["targets"])
        return sum(target["queued"] + target["running"] for target in targets)
