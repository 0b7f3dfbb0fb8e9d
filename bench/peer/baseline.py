"""Holds our figures against Buildbot's."""

from pathlib import Path

from bench.report import BenchError, Json, load

FIGURES = {
    "dispatch": "jobs_per_s",
    "latency": "median_ms",
    "results": "results_per_s",
    "log": "mb_per_s",
    "memory": "idle_mb",
}


def read(path: Path) -> Json:
    theirs = load(path)
    for workload, figure in FIGURES.items():
        section = theirs.get(workload)
        if not (isinstance(section, dict) and isinstance(section.get(figure), int | float) and section[figure] > 0):
            raise BenchError(f"{path} has no figure `{workload}.{figure}`; give a whole run of the baseline")
    return theirs


def times_better(ours: Json, theirs: Json) -> Json:
    """Above 1 is better for every workload: 3 is three times the rate, or a third of the time or memory."""
    ratios = {}
    for workload, figure in FIGURES.items():
        if workload not in ours:
            continue
        cases = ours[workload].items() if workload == "results" else [("", ours[workload])]
        for case, figures in cases:
            ratio = figures[figure] / theirs[workload][figure]
            ratios[f"{workload} {case}".strip()] = ratio if figure.endswith("_per_s") else 1 / ratio
    return ratios
