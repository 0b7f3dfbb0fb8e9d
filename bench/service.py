"""A real server and its real workers, with the settings that a user gets."""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from http import HTTPStatus
from pathlib import Path

from bench import machine
from bench.api import Api, RefusedError
from bench.postgres import Postgres
from bench.process import Daemon, output_of
from bench.report import BenchError, Json

QUIET_S = 0.3
# Waiting workers and timers keep a server from ever using nothing.
QUIET_CORES = 0.05


def describe(binary: Path) -> Json:
    return {"portbot": output_of(binary, "--version"), "machine": machine.describe()}


class Server:
    """Once made, it has read every project's history. Without `wait`, it only listens."""

    def __init__(
        self,
        cleanup: ExitStack,
        binary: Path,
        folder: Path,
        configs: Sequence[Path],
        postgres: Postgres | None = None,
        wait: bool = True,
    ) -> None:
        self.data = folder / "data"
        self._cleanup, self._binary, self._folder, self._postgres = cleanup, binary, folder, postgres
        command: list[str | Path] = [binary, "serve", "--data", self.data, "--listen", "127.0.0.1:0"]
        command += [f"--config={config}" for config in configs]
        command += ["--rate-limit", "0"]
        address = self.data / "address"
        address.unlink(missing_ok=True)

        self.began = began = time.monotonic()
        self._daemon = Daemon(command, folder / "server.log", {"PORTBOT_DATABASE": postgres.url} if postgres else {})
        cleanup.callback(self.stop)
        self.pid = self._daemon.pid
        self._daemon.wait_until("the server to listen", address.exists, pause_s=0.005)
        self.api = Api(address.read_text().strip().removeprefix("http://"), (self.data / "token").read_text().strip())
        self.listening_s = time.monotonic() - began
        if wait:
            self.wait_until_ready()
        self.ready_s = time.monotonic() - began

    def stop(self) -> None:
        self._daemon.stop()

    def meter(self) -> machine.Meter:
        return machine.Meter(self.pid, self._postgres.pid if self._postgres else None)

    def worker_api(self, name: str) -> Api:
        """A client with a new token that has the worker role alone."""
        identity = {"name": f"{name}-{secrets.token_hex(4)}", "roles": ["worker"]}
        return Api(self.api.address, self.api.post("/tokens", identity)["secret"])

    def memory(self) -> Json:
        return {"rss_mb": machine.memory_mb(self.pid, "VmRSS"), "peak_mb": machine.memory_mb(self.pid, "VmHWM")}

    def start_worker(self, name: str, *settings: str) -> None:
        """Returns once the worker has shown that it can serve every target."""
        worker = Daemon(
            [self._binary, "worker", "--name", name, "--folder", self._folder / name, *settings],
            self._folder / f"{name}.log",
            {"PORTBOT_SERVER": f"http://{self.api.address}", "PORTBOT_TOKEN": self.worker_api(name).token},
        )
        self._cleanup.callback(worker.stop)

        def offers() -> list[Json]:
            return [offer for known in self.api.get("/workers") if known["name"] == name for offer in known["offers"]]

        worker.wait_until(f"{name} to check its targets", offers, pause_s=0.1)
        for offer in offers():
            if offer["problem"]:
                raise BenchError(f"this machine cannot serve {offer['target']}: {offer['problem']}")

    def wait_until(self, what: str, is_so: Callable[[], object], pause_s: float = 0.02) -> None:
        self._daemon.wait_until(what, is_so, pause_s)

    def wait_until_ready(self) -> None:
        self._daemon.wait_until("the server to read the history", self.is_ready)

    def wait_until_available(self, route: str) -> None:
        def answers() -> bool:
            try:
                self.api.get(route)
            except RefusedError as error:
                if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
                return False
            return True

        self._daemon.wait_until(f"{route} to answer", answers, pause_s=0.05)

    def wait_until_quiet(self) -> None:
        self._daemon.wait_until("the server to go quiet", self._is_quiet, pause_s=0)

    def wait_until_idle(self) -> None:
        self._daemon.wait_until("the queue to empty", self.is_idle, pause_s=QUIET_S)

    def is_idle(self) -> bool:
        """No job is left, and no analysis that might queue one."""
        return all(self.api.unfinished() == 0 and self._is_quiet() for _ in range(2))

    def _is_quiet(self) -> bool:
        before = machine.usage(self.pid).own_s
        time.sleep(QUIET_S)
        return machine.usage(self.pid).own_s - before <= QUIET_CORES * QUIET_S

    def is_ready(self) -> bool:
        unread = [project for project in self.api.get("/projects") if project["synced_at"] is None]
        for project in unread:
            problems = [warning for warning in project["warnings"] if "is being read" not in warning]
            if project["tip"] is None and problems:
                raise BenchError(f"{project['name']}: {'; '.join(problems)}")
        return not unread
