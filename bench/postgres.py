"""A PostgreSQL server of the benchmark's own, with its default settings, so every commit is durable."""

import os
import pwd
import stat
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from bench.process import Daemon, output_of
from bench.report import BenchError

USER = "portbot"


class Postgres:
    """Its data is in `folder`, and is used again if it is there."""

    def __init__(self, cleanup: ExitStack, folder: Path) -> None:
        programs = os.environ.get("BENCH_POSTGRES_PROGRAMS")
        if not programs:
            raise BenchError("PostgreSQL was not found; run scripts/bench with --postgres spelt out, which installs it")
        # Where the folder only has links, psql is beside what they lead to.
        self._programs, data = Path(programs, "initdb").resolve().parent, folder / "postgres"
        # A socket's path must be short. No password is asked, so other users must not be able to enter.
        self._sockets = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="portbot-socket-", dir="/tmp")))
        data.mkdir(mode=0o700, exist_ok=True)
        as_owner = _hand_over(folder, [data, self._sockets]) if os.getuid() == 0 else []
        if not (data / "PG_VERSION").exists():
            settings = ["--username", USER, "--auth", "trust", "--encoding", "UTF8", "--no-locale"]
            output_of(*as_owner, self._programs / "initdb", "--pgdata", data, *settings)
        command = [*as_owner, str(self._programs / "postgres"), "-D", str(data), "-k", str(self._sockets), "-h", ""]
        daemon = Daemon(command, folder / "postgres.log")
        cleanup.callback(daemon.stop)
        daemon.wait_until("PostgreSQL to start", self._answers, pause_s=0.1)
        self.pid = daemon.pid
        self.url = f"postgres://{USER}@{quote(str(self._sockets), safe='')}:5432/postgres"

    def rows(self, query: str) -> list[list[str]]:
        connection = f"host={self._sockets} port=5432 user={USER} dbname=postgres"
        answer = output_of(self._programs / "psql", "--no-psqlrc", "-At", "--command", query, connection)
        return [line.split("|") for line in answer.splitlines()]

    def _answers(self) -> bool:
        try:
            return bool(self.rows("SELECT 1"))
        except BenchError:
            return False


def _hand_over(parent: Path, folders: list[Path]) -> list[str]:
    """PostgreSQL refuses to run as root. Gives the words that run a command as the folders' new owner."""
    owner = pwd.getpwnam("postgres" if any(user.pw_name == "postgres" for user in pwd.getpwall()) else "nobody")
    for above in parent.parents:
        if not above.stat().st_mode & stat.S_IXOTH:
            raise BenchError(f"the user {owner.pw_name} cannot enter {above}; choose another TMPDIR or --keep")
    parent.chmod(parent.stat().st_mode | stat.S_IXOTH)
    for folder in folders:
        os.chown(folder, owner.pw_uid, owner.pw_gid)
    return ["setpriv", "--reuid", str(owner.pw_uid), "--regid", str(owner.pw_gid), "--clear-groups"]
