"""The command line. Each command prints one JSON object, and its progress on stderr."""

import argparse
import json
import signal
import sys
from contextlib import ExitStack

from bench import builds, compare, flat, overhead, peer, scale, shards, workers
from bench.report import BenchError, rounded

COMMANDS = {
    "peer": peer,
    "scale": scale,
    "flat": flat,
    "workers": workers,
    "overhead": overhead,
    "builds": builds,
    "shards": shards,
    "compare": compare,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measure Portbot. Data goes under TMPDIR.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = str(module.__doc__).partition("\n")[0]
        command = commands.add_parser(
            name, help=summary, description=module.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        module.add_options(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args()
    # Unwinding is what stops the servers and removes their data.
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        with ExitStack() as cleanup:
            report = options.run(options, cleanup)
    except (BenchError, OSError) as error:
        sys.exit(f"scripts/bench: {error}")
    print(json.dumps(rounded(report), indent=1))


main()
