"""The causes of rebuilds, ranked by what they cost, and the largest rebuilds of each."""

import heapq
import time
from collections.abc import Callable, Hashable

from PySide6.QtWidgets import QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.detail import RebuildDetail
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import button, label
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.diagnosis.causes import Cause
from cachepin.operations.titles import session_title
from cachepin.pricing import formatting
from cachepin.usage.rebuilds import CauseTotals, Rebuild
from cachepin.usage.report import SessionReport

MOST_REBUILDS = 100
"""The table is refilled after each request, so it is kept short. The export has them all."""

_ALL_CAUSES = "all"
_CAUSE_COLUMNS = (Column("Cause"), Column("Rebuilds", 7, figures=True), Column("Cost", 8, figures=True))
_REBUILD_COLUMNS = (
    Column("When", 14),
    Column("Session", 20),
    Column("What happened"),
    Column("Tokens", 8, figures=True),
    Column("Cost", 7, figures=True),
)


class LossesPage(QWidget):
    def __init__(self, controller: Controller, open_rebuild: Callable[[Rebuild], object]) -> None:
        super().__init__()
        self._open_rebuild = open_rebuild
        self._all_rebuilds: list[Rebuild] = []
        self._sessions: dict[str, SessionReport] = {}
        self._listed_by_id: dict[Hashable, Rebuild] = {}
        self.causes = Table("Losses by cause", _CAUSE_COLUMNS)
        self.rebuilds = Table("Largest rebuilds", _REBUILD_COLUMNS)
        self.detail = RebuildDetail(controller, button("Show in its session", self._open_selected))
        self.nothing = label("No tokens were lost to rebuilds in this period.")

        lists = row(Stretch(self.causes, 3), Stretch(self.rebuilds, 7))
        holding(self, column(self.nothing, Stretch(lists), self.detail))
        self.causes.picked.connect(self._show_cause)
        self.rebuilds.picked.connect(lambda key: self.detail.show_rebuild(self._listed_by_id.get(key)))
        self.rebuilds.itemActivated.connect(self._open_selected)

    def show_summary(self, summary: Summary) -> None:
        totals = summary.report.totals
        self._all_rebuilds = summary.report.rebuilds
        self._sessions = {session.id: session for session in summary.report.sessions}
        self.nothing.setVisible(not summary.causes)
        everything = Row(_ALL_CAUSES, ("All causes", f"{totals.rebuilds:,}", totals.lost))
        self.causes.show_rows([everything, *map(_cause_row, summary.causes)])
        self.open_cause(self.causes.current_key)

    def open_cause(self, cause: Hashable | None) -> None:
        self.causes.select_quietly(cause if cause in self.causes.items_by_key else _ALL_CAUSES)
        self._show_cause(self.causes.current_key)

    def _show_cause(self, cause: Hashable | None) -> None:
        rebuilds = [one for one in self._all_rebuilds if not isinstance(cause, Cause) or one.cause is cause]
        largest = heapq.nlargest(MOST_REBUILDS, rebuilds, key=lambda rebuild: rebuild.weight)
        self._listed_by_id = {rebuild.id: rebuild for rebuild in largest}
        self.rebuilds.show_rows([_rebuild_row(rebuild, self._sessions[rebuild.session]) for rebuild in largest])
        if largest and self.rebuilds.current_key is None:
            self.rebuilds.select_quietly(largest[0].id)
        self.detail.show_rebuild(self._listed_by_id.get(self.rebuilds.current_key))

    def _open_selected(self) -> None:
        self._open_rebuild(self._listed_by_id[self.rebuilds.current_key])


def _cause_row(totals: CauseTotals) -> Row:
    has_a_cost = totals.usd is not None or totals.seconds is not None
    cost = totals.cost if has_a_cost else f"{formatting.short_tokens(totals.tokens)} tokens"
    return Row(totals.cause, (totals.cause.label, f"{totals.rebuilds:,}", cost))


def _rebuild_row(rebuild: Rebuild, session: SessionReport) -> Row:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(rebuild.started))
    what = rebuild.sentence if rebuild.certain else f"Inferred: {rebuild.what}."
    tokens = f"{rebuild.lost_tokens:,}"
    if rebuild.estimated:
        tokens = f"~{tokens}"
    name = ": ".join(filter(None, (session.project_name, session_title(session))))
    return Row(rebuild.id, (when, name, what, tokens, rebuild.cost))
