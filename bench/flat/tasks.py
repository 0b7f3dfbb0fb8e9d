"""Times pages of tasks and searches on two servers in turn, so that both see the same load on the machine."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from bench.api import PREFIX
from bench.flat.history import COMMITS_PER_DEBT, PORT, PROJECT
from bench.report import Json, verify
from bench.service import Server

ROUTE = f"/projects/{PROJECT}"
ROUNDS = 30
VERDICTS = 10
# Both servers have enough tasks to fill it, so they send the same amount.
PAGE = "/tasks?limit=20"
AFTER_A_VERDICT = f"{PAGE} after a verdict"
REQUESTS = [
    PAGE,
    f"{PAGE}&cursor={{last_page}}",
    f"{PAGE}&state=all",
    f"{PAGE}&state=closed",
    f"{PAGE}&state=claimed",
    f"{PAGE}&kind=regression",
    f"{PAGE}&port={PORT}",
    f"{PAGE}&port=ia32",
    f"{PAGE}&target={PORT}",
    f"{PAGE}&assignee=nobody",
    f"{PAGE}&confidence=high",
    f"{PAGE}&commit={{last_commit}}",
    f"{PAGE}&q=handle",
    f"{PAGE}&state=all&q=handle+trampoline",
    "/search?q=handle",
    "/search?q=trampoline",
    "/search?q={last_commit}",
]


def measure(servers: Sequence[Server], commits: Sequence[int]) -> Json:
    """The ratio is that of the request whose median time grows most."""
    sides = [_Side(server, count // COMMITS_PER_DEBT) for server, count in zip(servers, commits, strict=True)]
    for _ in range(ROUNDS):
        for request in REQUESTS:
            for side in sides:
                side.time(request, request)
    for number in range(VERDICTS):
        for side in sides:
            task = side.tasks[number * len(side.tasks) // VERDICTS]
            side.server.api.post(f"{ROUTE}/verdicts", {"tasks": [task["id"]], "action": "claim"})
            side.time(AFTER_A_VERDICT, PAGE)
            side.server.wait_until_quiet()
    requests = {}
    for name in sides[0].seconds:
        small, large = (1000 * statistics.median(side.seconds[name]) for side in sides)
        requests[name] = {"small_ms": small, "large_ms": large, "ratio": large / small}
    worst = max(requests, key=lambda name: requests[name]["ratio"])
    counts = [len(side.tasks) for side in sides]
    return {"tasks": counts, "requests": requests, "worst": worst, "ratio": requests[worst]["ratio"]}


class _Side:
    def __init__(self, server: Server, debts: int) -> None:
        self.server = server
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.tasks = list(server.api.every(f"{ROUTE}/tasks"))
        verify("open tasks", len(self.tasks), debts)
        cursor, left = "", len(self.tasks) - 20
        while left > 0:
            page = server.api.get(f"{ROUTE}/tasks?limit={min(left, 1000)}&cursor={cursor}")
            cursor, left = quote(page["next"], safe=""), left - len(page["items"])
        self._words = {"last_page": cursor, "last_commit": self.tasks[-1]["commit"]["hash"]}

    def time(self, name: str, request: str) -> None:
        began = time.perf_counter()
        self.server.api.send("GET", PREFIX + ROUTE + request.format_map(self._words))
        self.seconds[name].append(time.perf_counter() - began)
