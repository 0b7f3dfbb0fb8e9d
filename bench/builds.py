"""Count the clean builds that a regression and a broken port cost.

Each workload has a server and a worker with one slot, and begins once a good commit is built. The build itself notes
when it finds its tree empty. Counting goes on until the queue is empty, so backfill and checks of the tip count too.
"""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bench import service
from bench.options import add_binary, add_size
from bench.process import scratch_folder
from bench.project import native_targets, project_table, toml_string
from bench.report import Json, say, verify
from bench.upstream import Commit, Upstream

PROJECT = "builds"
GOOD = {"build.sh": "true\n", "test.sh": "true\n"}
FAILING = {"test.sh": "echo wrong sum; false\n"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add_binary(parser)
    add_size(parser, "--suspects", 64, "commits in the push that breaks a test")
    add_size(parser, "--broken", 20, "commits that do not compile")


def run(options: argparse.Namespace, _: ExitStack) -> Json:
    culprit = options.suspects // 3
    regression = [FAILING if number == culprit else {} for number in range(options.suspects)]
    # The error moves down its file, as a real one does.
    broken = [
        {"build.sh": f"echo 'port.cc:{10 + number}:3: error: no member named f'; false\n"}
        for number in range(options.broken)
    ]
    return {
        **service.describe(options.binary),
        "culprit_in_one_push": _count(options.binary, regression, culprit, len(regression)),
        "broken_commit_by_commit": _count(options.binary, broken, 0, 1),
        "broken_in_one_push": _count(options.binary, broken, 0, len(broken)),
    }


def _count(binary: Path, changes: Sequence[dict[str, str]], culprit: int, per_push: int) -> Json:
    say(f"pushing {len(changes)} commits, {per_push} at a time")
    with ExitStack() as cleanup:
        folder = scratch_folder(cleanup)
        upstream, config, tally = Upstream(folder / "upstream.git"), folder / "portbot.toml", folder / "tally"
        upstream.create([Commit("Begin", GOOD)])
        commits = upstream.prepare(Commit(f"Change {number}", files) for number, files in enumerate(changes))
        config.write_text(
            f"""{project_table(PROJECT, upstream.path)}{native_targets(["host"])}
            [build]
            sandbox = false
            env.TALLY = {toml_string(tally)}
            run = '[ -e built ] || echo >>"$TALLY"; touch built; sh build.sh'
            [[tests]]
            name = "unit"
            format = "exit"
            run = "sh test.sh"
            """
        )
        server = service.Server(cleanup, binary, folder, [config])
        server.start_worker("worker")
        server.wait_until_idle()
        tally.write_text("")
        for tip in commits[per_push - 1 :: per_push]:
            upstream.move_to(tip)
            server.api.post(f"/projects/{PROJECT}/sync")
            server.wait_until_idle()
        found = server.api.every(f"/projects/{PROJECT}/regressions")
        named = [(it["culprit"] and it["culprit"]["hash"], it["confirmed"]) for it in found]
        verify("the confirmed culprits", named, [(commits[culprit], True)])
        jobs = sum(job["run"] is not None for job in server.api.every(f"/projects/{PROJECT}/jobs")) - 1
        return {"commits": len(commits), "jobs": jobs, "clean_builds": len(tally.read_text())}
