"""What the ledger holds, as CSV."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

from cachepin.analysis.rebuilds import Rebuild
from cachepin.analysis.report import Report
from cachepin.analysis.totals import Totals
from cachepin.analysis.words import printable


def report_rows(report: Report) -> tuple[list[str], Iterable[Sequence[object]]]:
    return ["session", "project", "agent", "name", "parent", *Totals().as_json()], (
        [session.id, session.project, agent.id, agent.name, agent.parent, *agent.totals.as_json().values()]
        for session in report.sessions
        for _, agent in session.nested()
    )


def rebuild_rows(rebuilds: Iterable[Rebuild]) -> tuple[list[str], Iterable[Sequence[object]]]:
    headers = ["time", "session", "agent", "agent_name", "cause", "location", "certain", "estimated"]
    headers += ["lost_tokens", "lost_usd", "lost_seconds", "explanation"]
    return headers, ([values[name] for name in headers] for values in map(Rebuild.as_json, rebuilds))


def write_csv(file: TextIO, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(headers)
    writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{printable(cell)}" if cell.lstrip().startswith(("=", "+", "-", "@")) else printable(cell)
