"""The reports and the log that the steps hand in."""

import json
import random

FAILS_ONE_IN = 50
LINE_BYTES = 100


def outcomes(tests: int) -> dict[str, int]:
    failures = tests // FAILS_ONE_IN
    return {outcome: count for outcome, count in (("pass", tests - failures), ("fail", failures)) if count}


def report(kind: str, tests: int) -> bytes:
    cases = [(n, f"suite{n // 100}", f"test{n}", n % FAILS_ONE_IN == 0) for n in range(1, tests + 1)]
    if kind == "tap":
        lines = [f"{'not ok' if fails else 'ok'} {n} - {group}.{name}" for n, group, name, fails in cases]
        return "\n".join([f"1..{tests}", *lines, ""]).encode()
    failure = '><failure message="wrong answer"/></testcase>'
    lines = [
        f'<testcase classname="{group}" name="{name}" time="{n % 997 / 1000}"{failure if fails else "/>"}'
        for n, group, name, fails in cases
    ]
    return "\n".join([f'<testsuite name="tests" tests="{tests}">', *lines, "</testsuite>", ""]).encode()


def run_report(tests: int) -> bytes:
    """What a worker sends for the JUnit report above."""
    results = [
        {
            "suite": "tests",
            "name": f"suite{n // 100}.test{n}",
            **({"outcome": "fail", "detail": "wrong answer"} if n % FAILS_ONE_IN == 0 else {"outcome": "pass"}),
            "duration_ms": n % 997,
            "log": {"start": 64 * n, "end": 64 * (n + 1)},
        }
        for n in range(1, tests + 1)
    ]
    run = {"status": "fail", "reason": "", "fingerprint": "cc", "clean": False, "steps": [], "tests": results}
    return json.dumps(run, separators=(",", ":")).encode()


def build_log(size: int) -> bytes:
    """Compiler commands. Each has a counter and 64 random bits, which no compression can take away."""
    count, chance = size // LINE_BYTES, random.Random(0)
    lines = (
        f"[{n:06}/{count}] gcc -O2 -Wall -Werror -c lib/folder{n % 991:03}/file{n:06}.c "
        f"-o build/{chance.getrandbits(64):016x}.o"
        for n in range(count)
    )
    return "".join(f"{line:<{LINE_BYTES - 1}}\n" for line in lines).encode()
