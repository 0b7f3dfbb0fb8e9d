"""Divide each figure of one saved report by the same figure of another."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from bench.report import BenchError, Json, load


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", type=Path, help="such as that of the full size")
    parser.add_argument("base", type=Path, help="the one to divide by, such as that of a tenth of the size")


def run(options: argparse.Namespace, _: ExitStack) -> Json:
    ratios = _ratios(load(options.report), load(options.base))
    if not ratios:
        raise BenchError("the reports have no figure in common; give two from the same command")
    return ratios


def _ratios(report: Json, base: Json) -> Json:
    ratios: Json = {}
    for key, value in report.items():
        other = base.get(key)
        if isinstance(value, dict) and isinstance(other, dict):
            if inner := _ratios(value, other):
                ratios[key] = inner
        elif type(value) in (int, float) and type(other) in (int, float) and other:
            ratios[key] = value / other
    return ratios
