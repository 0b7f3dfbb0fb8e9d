"""The programs that the benchmark starts, and the folder that they work in."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from bench.api import PATIENCE_S
from bench.report import BenchError

STOP_GRACE_S = 60


def scratch_folder(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="portbot-bench-"))).resolve()


def output_of(*command: str | Path, feed: bytes | None = None) -> str:
    done = subprocess.run(command, input=feed, capture_output=True, check=False)
    if done.returncode != 0:
        said = (done.stderr or done.stdout)[-2000:].decode(errors="replace")
        raise BenchError(f"`{' '.join(map(str, command))}` failed:\n{said}")
    return done.stdout.decode(errors="replace").strip()


class Daemon:
    """A program that runs until it is stopped. Of the caller's settings it sees only PATH."""

    def __init__(self, command: Sequence[str | Path], log: Path, variables: Mapping[str, str] | None = None) -> None:
        self._log = log
        environment = {"PATH": os.environ["PATH"], "HOME": str(log.parent / "home"), **(variables or {})}
        with log.open("wb") as output:
            # In a session of its own, so that after Ctrl-C the programs still stop in order.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def wait_until(self, what: str, is_so: Callable[[], object], pause_s: float = 0.02) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not is_so():
            if self._process.poll() is not None or time.monotonic() > deadline:
                ending = self._log.read_text(errors="replace")[-2000:]
                raise BenchError(f"gave up waiting for {what}; {self._log.name} ends:\n{ending}")
            time.sleep(pause_s)

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(STOP_GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
