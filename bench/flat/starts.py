"""Times a first start and a restart, each from starting the process until the first right list of tasks."""

import time
import tomllib
from contextlib import ExitStack
from http import HTTPStatus
from pathlib import Path

from bench.api import RefusedError
from bench.report import BenchError, Json, say
from bench.service import Server

ASK_EVERY_S = 0.01
# What follows from the history. A draft, for one, comes later.
FIELDS = ["id", "title", "state", "reason", "commit", "blocked_by"]


def measure(cleanup: ExitStack, binary: Path, folder: Path, config: Path) -> tuple[Json, Server]:
    """Gives the times, and the restarted server. The right list is the one that the first server settles on."""
    try:
        route = f"/projects/{tomllib.loads(config.read_text())['project']['name']}/tasks?kind=port"
    except (tomllib.TOMLDecodeError, KeyError) as error:
        raise BenchError(f"{config} needs a [project] table with a name: {error}") from error

    first = Server(cleanup, binary, folder, [config], wait=False)
    answers = []

    def has_read_all() -> bool:
        is_ready = first.is_ready()
        answers.append((_tasks(first, route), time.monotonic() - first.began))
        return is_ready

    first.wait_until("the server to read the history", has_read_all, ASK_EVERY_S)
    first.wait_until_quiet()
    has_read_all()
    right = answers[-1][0]
    if not right:
        raise BenchError(f"{config} gives no open port task, so no list can be told from a wrong one")
    first_s = next(seconds for tasks, seconds in answers if tasks == right)
    say(f"the first start took {first_s:.2f} s")
    first.stop()

    second = Server(cleanup, binary, folder, [config], wait=False)
    second.wait_until("the same list of tasks", lambda: _tasks(second, route) == right, ASK_EVERY_S)
    restart_s = time.monotonic() - second.began
    say(f"the restart took {restart_s:.2f} s")
    second.wait_until_ready()
    second.wait_until_quiet()
    return {"first_start_s": first_s, "restart_s": restart_s, "restart_share": restart_s / first_s}, second


def _tasks(server: Server, route: str) -> list[Json] | None:
    try:
        return [{field: task[field] for field in FIELDS} for task in server.api.get(route)["items"]]
    except RefusedError as error:
        if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
            raise
        return None
