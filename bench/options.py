"""Options that several commands share."""

import argparse
import os
from pathlib import Path


def add_binary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=_program, metavar="PATH", help="in place of a release build")


def add_postgres(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--postgres", action="store_true", help="start a durable PostgreSQL, in place of SQLite")


def add_size(parser: argparse.ArgumentParser, name: str, default: int, meaning: str) -> None:
    parser.add_argument(name, type=positive, default=default, metavar="N", help=f"{meaning} [default: {default}]")


def _program(text: str) -> Path:
    path = Path(text).resolve()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not a program; give the path of a portbot binary")
    return path


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not `{text}`")
    return int(text)
