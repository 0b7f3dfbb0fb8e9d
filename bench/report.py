"""What a command gives: progress, figures, or the reason why there are none."""

import json
import math
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class BenchError(Exception):
    """The measurement cannot be made, or cannot be believed."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def verify(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BenchError(f"work was lost: {what}: expected {expected}, found {found}")


def spread_ms(seconds: Sequence[float]) -> Json:
    """Percentiles are by nearest rank, so each is a time that was seen."""
    ordered = sorted(1000 * sample for sample in seconds)
    if not ordered:
        return {"samples": 0}
    p95 = ordered[math.ceil(0.95 * len(ordered)) - 1]
    return {"samples": len(ordered), "p50_ms": statistics.median_low(ordered), "p95_ms": p95, "max_ms": ordered[-1]}


def rounded(value: Any) -> Any:
    """The same figures, to four significant digits."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def load(path: Path) -> Json:
    try:
        report = json.loads(path.read_bytes())
    except ValueError:
        report = None
    if not isinstance(report, dict):
        raise BenchError(f"{path} is not a report; save only what a run prints on stdout")
    return report
