"""Fills the database: every commit's results, the inquiries that they call for, some tries and some verdicts."""

import base64
import time
from collections import Counter

from bench.api import PATIENCE_S, Api
from bench.fleet.crew import Crew
from bench.fleet.story import Rule, Story
from bench.fleet.worker import Pace
from bench.report import BenchError, Json, say, verify
from bench.scale.site import PROJECT, ROUTE, Site
from bench.service import Server

PROGRESS_EVERY_S = 5
COMMITS_PER_TRY, COMMITS_PER_VERDICT = 100, 5
PATCH = "diff --git a/TRY b/TRY\nnew file mode 100644\n--- /dev/null\n+++ b/TRY\n@@ -0,0 +1 @@\n+{}\n"


def load(server: Server, site: Site, workers: int) -> Json:
    """Gives the site's record of the load."""
    api = server.api
    server.wait_until_available(f"{ROUTE}/disabled")
    rules = [Rule(rule["target"], rule["test"], rule["expect"]) for rule in api.every(f"{ROUTE}/disabled")]
    story = site.story(rules)
    runs = site.runs(story)
    for number in range(len(site.commits) // COMMITS_PER_TRY + 1):
        patch = base64.b64encode(PATCH.format(number).encode()).decode()
        api.post(f"{ROUTE}/tries", {"patch": patch, "title": f"Experiment {number}"})

    meter, began = server.meter(), time.monotonic()
    with Crew(server, workers, runs, Pace()) as crew:
        drain(server, crew)
        seconds, used = time.monotonic() - began, meter.read()
    figures = {"first_ready_s": server.ready_s, **used, "memory": server.memory()}
    figures |= crew.account(api, PROJECT, seconds)
    verify_coverage(api, site.commits, len(story.targets))
    largest = max(crew.receipts(), key=lambda receipt: sum(receipt.counts.values()))
    stored = Counter(test["outcome"] for test in api.every(f"/jobs/{largest.job}/tests"))
    verify(f"the results of job {largest.job}", dict(stored), largest.counts)
    _give_verdicts(api, len(site.commits) // COMMITS_PER_VERDICT + 1)
    return site.remember(rules, figures | _culprits(api, site, story))


def drain(server: Server, crew: Crew) -> None:
    """Waits until the workers have done all that the server wants."""
    done, progressed, said = 0, time.monotonic(), time.monotonic()
    while True:
        crew.watch(1)
        before, done, now = done, len(crew.receipts()), time.monotonic()
        if done > before:
            progressed = now
        elif server.is_idle():
            return
        elif now - progressed > PATIENCE_S:
            raise BenchError(f"no job has finished for {PATIENCE_S} s, and the server is not idle")
        if now - said >= PROGRESS_EVERY_S:
            said = now
            say(f"{done} jobs are done; the server has {server.memory()['rss_mb']:.0f} MB")


def verify_coverage(api: Api, commits: list[str], targets: int) -> None:
    wanted = set(commits)
    jobs = (job for job in api.every(f"{ROUTE}/jobs") if job["run"] and not job["only"] and job["purpose"] != "try")
    covered = {(job["commit"]["hash"], job["target"]) for job in jobs if job["commit"]["hash"] in wanted}
    verify("commits with a whole run on a target", len(covered), len(commits) * targets)


def _give_verdicts(api: Api, count: int) -> None:
    for task in api.get(f"{ROUTE}/tasks?state=all&limit={count}")["items"]:
        api.post(f"{ROUTE}/verdicts", {"tasks": [task["id"]], "action": "note", "text": "Seen in the weekly review."})


def _culprits(api: Api, site: Site, story: Story) -> Json:
    """A culprit beside a commit that does not build cannot be named, so these need not be equal."""
    planted = {(site.commits[it.commits.start], target) for it in story.regressions for target in it.targets}
    found = [it for it in api.every(f"{ROUTE}/regressions?all=true") if it["culprit"]]
    named = {(it["culprit"]["hash"], it["target"]) for it in found}
    return {
        "culprits": {"planted": len(planted), "named": len(named & planted), "blamed_wrongly": len(named - planted)}
    }
