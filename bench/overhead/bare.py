"""What a person would write in place of the service: a shell script that checks out, builds and tests."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bench.process import output_of
from bench.report import BenchError, Json

CHECKOUT_FAILED, BUILD_FAILED = 10, 11


class BareTarget:
    """One target's checkout, and the commands and variables of the plan that the server gives for it."""

    def __init__(self, folder: Path, upstream: Path, plan: Json, jobs: int) -> None:
        self._tree, self._script, self._log = folder / "tree", folder / "run.sh", folder / "log"
        for part in "home", "tmp":
            (folder / part).mkdir(parents=True)
        output_of("git", "clone", "--quiet", "--shared", "--no-checkout", upstream, self._tree)
        self._script.write_text(_script(plan))
        target = plan["target"]
        self._variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "PAGER": "cat",
            "TARGET": target["name"],
            "JOBS": str(jobs),
            "PURPOSE": "history",
            **{key.upper(): target[key] for key in ("cc", "cxx", "cflags", "emulator")},
            **target["env"],
        }

    def run(self, commit: str) -> bool:
        """Whether the commit built."""
        with self._log.open("wb") as log:
            script = subprocess.Popen(
                ["sh", self._script],
                cwd=self._tree,
                env=self._variables | {"COMMIT": commit},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            # With a timeout this would poll, and add its pauses to the time.
            status = script.wait()
        finally:
            if script.poll() is None:
                os.killpg(script.pid, signal.SIGKILL)
                script.wait()
        if status == CHECKOUT_FAILED:
            raise BenchError(f"cannot check out {commit}:\n{self._log.read_text(errors='replace')}")
        return status != BUILD_FAILED


def _script(plan: Json) -> str:
    lines = [
        "ulimit -c 0",
        f'git checkout --quiet --force --detach "$COMMIT" || exit {CHECKOUT_FAILED}',
        f"[ ! -f .gitmodules ] || git submodule update --quiet --init --recursive || exit {CHECKOUT_FAILED}",
    ]
    for step in filter(None, [plan["prepare"], plan["build"]]):
        lines.append(f"{_command(step['run'], step['env'])} || exit {BUILD_FAILED}")
    for suite in plan["suites"]:
        for variant in suite["variants"]:
            variables = suite["step"]["env"] | variant["env"] | {"VARIANT": variant["name"], "FLAGS": variant["flags"]}
            if suite["list"] is None:
                lines.append(_command(suite["step"]["run"], variables))
            else:
                each = _command(
                    f'export TEST="$0"\n{suite["step"]["run"]}', variables, "xargs -d '\\n' -n 1 -P \"$JOBS\""
                )
                lines.append(f"{_command(suite['list'], variables)} | {each}")
    return "\n".join([*lines, "exit 0\n"])


def _command(script: str, variables: Mapping[str, str], runner: str = "") -> str:
    assignments = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return " ".join([*assignments, runner, "sh", "-c", shlex.quote(script)]).strip()
