"""Prints figures as the manual has them."""

from collections.abc import Iterable, Sequence


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.1%})" if whole else "0 of 0"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells]]
    print(f"## {title}\n", *lines, "", sep="\n", flush=True)
