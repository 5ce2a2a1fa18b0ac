"""Prints text, JSON and tables. Text from users, transcripts or models stays text."""

import sys
from collections.abc import Iterable, Sequence

import msgspec

from cachepin.pricing.formatting import printable


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def warn(line: str) -> None:
    print(f"cachepin: {printable(line)}", file=sys.stderr)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("\n".join(table_lines(headers, rows)))


def table_lines(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """A header that starts with ">" makes a column of figures.

    Plain padding, since rich takes seconds over thousands of rows, and folds figures to fit.
    """
    lines = [[header.lstrip(">") for header in headers], *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligns = [">" if header.startswith(">") else "<" for header in headers]
    pattern = "  ".join(f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True))
    return [pattern.format(*line).rstrip() for line in lines]
