"""The addresses to time. A `{word}` in one stands for a value that `subjects` draws anew for each request."""

import re
from pathlib import Path

from bench.api import PREFIX, Api
from bench.report import BenchError

PAGE_SOURCES = Path(__file__).parents[2] / "server/src/http/web"
PROJECT_API, PROJECT_PAGE = f"{PREFIX}/projects/{{project}}", "/p/{project}"
# It never ends.
NOT_TIMED = [f"{PREFIX}/events/stream"]
# Its time is that of all its pages together.
WHOLE_HISTORY = f"{PROJECT_API}/tests/history?test={{test}}&limit=1000"

# The parameters that a route cannot do without.
NEEDS = {
    "/tests/history": "?test={test}",
    "/tests/compare": "?test={failing}",
    "/disabled/patch": "?target={rule_target}&test={rule_test}",
    "/search": "?q={word}",
    "/file": "?path={path}",
}
# Routes that answer only for some tasks.
TASKS = {"/draft": "{drafted}", "/draft.patch": "{drafted}", "/workbench": "{port_task}"}

# Filters and later pages, for both the API and the dashboard.
FILTERED = [
    "/tasks?state=all",
    "/tasks?state=all&q={word}",
    "/tasks?kind=regression&target={target}",
    "/tests?q={word}",
    "/tests?show=failing",
    "/tests?show=only_here&target={target}",
    "/tests/history?test={test}&changes=true",
    "/regressions?all=true",
    "/disabled?target={target}&specific=true",
    "/jobs?target={target}&state=done",
    "/jobs?purpose=bisect",
    "/jobs?commit={commit}",
    "/search?q={commit}",
]
OTHERS = [
    WHOLE_HISTORY,
    f"{PROJECT_API}/commits?from={{commit}}",
    f"{PROJECT_API}/tasks?port={{port}}&state=closed",
    f"{PREFIX}/events?after={{job}}",
    f"{PREFIX}/jobs/{{job}}/tests?outcome=fail",
    f"{PREFIX}/jobs/{{job}}/tests?q={{word}}",
    f"{PREFIX}/openapi.json",
    f"{PROJECT_PAGE}/console?from={{commit}}",
    f"{PROJECT_PAGE}/ports/{{port}}?state=closed",
    "/jobs/{job}?test={test}",
    "/metrics",
]


def discover(api: Api) -> list[str]:
    """Every GET in the OpenAPI document and in the dashboard's routers, so that none can be forgotten."""
    paths = [PREFIX + path for path, item in api.get("/openapi.json")["paths"].items() if "get" in item]
    sources = "".join(source.read_text() for source in PAGE_SOURCES.rglob("*.rs"))
    pages = re.findall(r'\.route\(\s*"(/[^"]*)",\s*get\(', sources)
    if not pages:
        raise BenchError(f"no page has a route in {PAGE_SOURCES}; bring `bench/scale/routes.py` up to date")
    routes = [_complete(path) for path in paths + pages if path not in NOT_TIMED]
    routes += [base + rest for base in (PROJECT_API, PROJECT_PAGE) for rest in FILTERED]
    return sorted({*routes, *OTHERS})


def _complete(path: str) -> str:
    for ending, task in TASKS.items():
        if path.endswith(ending):
            return path.replace("{task}", task)
    return path + next((query for ending, query in NEEDS.items() if path.endswith(ending)), "")
