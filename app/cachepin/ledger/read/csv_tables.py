"""What the ledger holds, as CSV."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

from cachepin.pricing.formatting import printable
from cachepin.usage.groups import Group
from cachepin.usage.model_choice import ModelChoice
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.report import Report
from cachepin.usage.totals import Totals

Table = tuple[Sequence[str], Iterable[Sequence[object]]]
"""The headers, and the rows."""
_REBUILD_HEADERS = (
    *("time", "session", "agent", "agent_name", "cause", "location", "certain", "estimated"),
    *("lost_tokens", "lost_usd", "lost_seconds", "explanation", "evidence"),
)


def report_rows(report: Report) -> Table:
    rows = []
    for session in report.sessions:
        for _, agent in session.nested():
            figures = agent.totals.as_json().values()
            rows.append([session.id, session.project, agent.id, agent.name, agent.parent, *figures])
    return ["session", "project", "agent", "name", "parent", *Totals().as_json()], rows


def group_rows(groups: Iterable[Group], keys: int) -> Table:
    headers = [*("key", "second_key")[:keys], *Totals().as_json()]
    return headers, [[*one.keys, *one.totals.as_json().values()] for one in groups]


def choice_rows(choices: Iterable[ModelChoice]) -> Table:
    headers = ("project", "agent_type", "model", "cheaper_model", "cost_usd", "cheaper_usd")
    return headers, [[getattr(choice, name) for name in headers] for choice in choices]


def rebuild_rows(rebuilds: Iterable[Rebuild]) -> Table:
    rows = []
    for rebuild in rebuilds:
        values = rebuild.as_json()
        rows.append([values[name] for name in _REBUILD_HEADERS])
    return _REBUILD_HEADERS, rows


def write_csv(file: TextIO, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(headers)
    writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{printable(cell)}" if cell.lstrip().startswith(("=", "+", "-", "@")) else printable(cell)
