"""Times requests one after another, from sending each until the last byte of its answer."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from bench.api import PATIENCE_S, Api, RefusedError
from bench.report import BenchError, Json, say, spread_ms
from bench.scale.routes import WHOLE_HISTORY
from bench.scale.subjects import Subjects

SLOWEST_NAMED = 8
# Marks a page that has parts still to come.
UNFINISHED = b" data-waiting"
LOOK_AGAIN_S = 0.05


def time_routes(api: Api, subjects: Subjects, routes: Sequence[str], samples: int, at_least_s: float = 0) -> Json:
    """Goes round all the routes, so that no request finds the caches as its own last one left them.

    A page that is sent before it is whole is asked for again until it is, as a browser would, and timed both ways.
    """
    seconds, until_whole, refusals = defaultdict(list), defaultdict(list), defaultdict(list)
    end, rounds = time.monotonic() + at_least_s, 0
    while rounds < samples or time.monotonic() < end:
        rounds += 1
        for route in routes:
            try:
                address, began = subjects.address(route), time.perf_counter()
                taken, answer = _time(api, address, every_page=route == WHOLE_HISTORY)
                seconds[route].append(taken)
                if UNFINISHED in answer:
                    _await_whole(api, address)
                    until_whole[route].append(time.perf_counter() - began)
            except RefusedError as error:
                refusals[route].append(str(error))
    spreads = {route: spread_ms(times) for route, times in seconds.items() if times}
    slowest = sorted(spreads, key=lambda route: -spreads[route]["p95_ms"])[:SLOWEST_NAMED]
    for route in slowest:
        say(f"{spreads[route]['p95_ms']:9.1f} ms  {route}")
    for errors in refusals.values():
        say(f"refused {len(errors)} times, and those are not timed: {errors[0]}")
    return {
        "worst_p95_ms": spreads[slowest[0]]["p95_ms"] if slowest else None,
        "slowest": slowest,
        "refused": {route: {"times": len(errors), "first": errors[0]} for route, errors in refusals.items()},
        "sent_unfinished": {route: spread_ms(times) for route, times in until_whole.items()},
        "routes": spreads,
    }


def _await_whole(api: Api, address: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while UNFINISHED in api.send("GET", address):
        if time.monotonic() > deadline:
            raise BenchError(f"{address} is not whole after {PATIENCE_S} s")
        time.sleep(LOOK_AGAIN_S)


def _time(api: Api, address: str, every_page: bool) -> tuple[float, bytes]:
    seconds, cursor = 0.0, ""
    while True:
        began = time.perf_counter()
        answer = api.send("GET", address + cursor)
        seconds += time.perf_counter() - began
        if not every_page or (following := json.loads(answer)["next"]) is None:
            return seconds, answer
        cursor = f"&cursor={quote(following, safe='')}"
