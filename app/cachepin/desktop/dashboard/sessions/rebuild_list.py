"""The largest rebuilds of the period, of all causes or of one."""

import heapq
import time
from collections.abc import Hashable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import Stretch, column, holding
from cachepin.desktop.widgets.makers import label, named, show_text
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.diagnosis.causes import Cause
from cachepin.operations.titles import session_title
from cachepin.pricing import formatting
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.report import SessionReport

MOST_REBUILDS = 100
"""The table is refilled after each request, so it is kept short. The export has them all."""

_COLUMNS = (Column("Cause", 10), Column("Session"), Column("Day", 6, figures=True), Column("Lost", 6, figures=True))


class RebuildList(QWidget):
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._summary: Summary | None = None
        self._causes: list[Cause | None] = []
        self._cause: Cause | None = None
        self._listed: dict[Hashable, Rebuild] = {}
        self.cause = named(QComboBox(), "Cause")
        self.table = Table("Largest rebuilds", _COLUMNS)
        self.note = label(role="muted")
        holding(self, column(self.cause, Stretch(self.table), self.note))
        self.cause.activated.connect(lambda index: self.open_cause(self._causes[index]))
        self.table.picked.connect(self._pick)

    def open_cause(self, cause: Cause | None) -> None:
        """Lists its rebuilds, and picks the largest."""
        self._cause = cause
        self._draw()
        largest = next(iter(self._listed), None)
        self.table.select_quietly(largest)
        self._pick(largest)

    def show_summary(self, summary: Summary) -> None:
        self._summary = summary
        if self.isVisible():  # each session's title is read from a file
            self._draw()

    def _pick(self, key: Hashable | None) -> None:
        if key in self._listed:
            self.picked.emit(self._listed[key])

    def _draw(self) -> None:
        if self._summary is None:
            return
        report = self._summary.report
        self._show_causes(self._summary)
        rebuilds = [one for one in report.rebuilds if self._cause in (None, one.cause)]
        largest = heapq.nlargest(MOST_REBUILDS, rebuilds, key=lambda rebuild: rebuild.weight)
        sessions = {session.id: session for session in report.sessions}
        self._listed = {rebuild.id: rebuild for rebuild in largest}
        self.table.show_rows([_row(rebuild, sessions[rebuild.session]) for rebuild in largest])
        show_text(self.note, _note(len(rebuilds)))

    def _show_causes(self, summary: Summary) -> None:
        causes = [None, *(lost.cause for lost in summary.causes)]
        if causes != self._causes:
            self._causes = causes
            self.cause.clear()
            self.cause.addItems([cause.label if cause else "All causes" for cause in causes])
        if self._cause not in causes:
            self._cause = None
        self.cause.setCurrentIndex(causes.index(self._cause))


def _note(count: int) -> str:
    if count > MOST_REBUILDS:
        return f"The largest {MOST_REBUILDS} of {count:,}. The export has them all."
    return "" if count else "Nothing was lost to rebuilds in this period."


def _row(rebuild: Rebuild, session: SessionReport) -> Row:
    moment = time.localtime(rebuild.started)
    tokens = f"{formatting.short_tokens(rebuild.lost_tokens)} tokens"
    has_a_cost = rebuild.lost_usd is not None or rebuild.lost_seconds is not None
    cells = (rebuild.cause.label, session_title(session), time.strftime("%d %b", moment))
    hint = f"{time.strftime('%Y-%m-%d %H:%M', moment)}, {tokens}"
    return Row(rebuild.id, (*cells, rebuild.cost if has_a_cost else tokens), hint=hint)
