"""The sessions, with their subagents under them."""

import time
from collections.abc import Callable, Iterator

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLineEdit, QWidget

from cachepin.analysis import words
from cachepin.analysis.health import LiveCache
from cachepin.analysis.report import SessionReport
from cachepin.analysis.totals import Totals
from cachepin.desktop.dashboard.data import FILTERS, LIVE_SECONDS, Query, SessionView, Summary
from cachepin.desktop.dashboard.table import Row, Table
from cachepin.desktop.widgets import choice, column, holding, label, named, row, show_text, tooltip
from cachepin.messages.caller import MAIN

COLUMNS = {"Session": 0, "Project": 8, "Requests": -7, "Hit": -6, "Lost": -6, "Last": -12}
_ORDERS = ("By title", "By project", "By requests", "By hit ratio", "By loss", "By last use")


class SessionList(QWidget):
    def __init__(self, asked: Callable[[], object]) -> None:
        super().__init__()
        self.search = named(QLineEdit(placeholderText="Search", clearButtonEnabled=True), "Search")
        self.only = choice("Which sessions", FILTERS, asked)
        self.table = Table("Sessions", COLUMNS, nested=True)
        self.note = label(role="muted")
        self._summary: Summary | None = None
        self._view: SessionView | None = None
        header = self.table.header()
        header.setSectionsClickable(True)
        header.setSortIndicator(len(COLUMNS) - 1, Qt.SortOrder.DescendingOrder)
        header.sortIndicatorChanged.connect(lambda: asked())
        self.order = choice("Sort by", _ORDERS, self._sort)
        self.order.setCurrentIndex(len(COLUMNS) - 1)
        last = "When it was last used. While its cache lives: the time left, and the cost of letting it lapse."
        self.table.headerItem().setToolTip(len(COLUMNS) - 1, tooltip(last))
        self.search.textChanged.connect(lambda: asked())
        holding(self, column(row((self.search, 1), self.only, self.order), (self.table, 1), self.note))
        self._ticks = QTimer(self, interval=1000)
        self._ticks.timeout.connect(self._draw)

    def _sort(self) -> None:
        by_name = self.order.currentIndex() < 2
        self.table.header().setSortIndicator(
            self.order.currentIndex(), Qt.SortOrder.AscendingOrder if by_name else Qt.SortOrder.DescendingOrder
        )

    def query(self, period: str) -> Query:
        header = self.table.header()
        order = (
            list(COLUMNS)[header.sortIndicatorSection()],
            header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )
        return Query(period, self.search.text(), self.only.currentText(), *order)

    def show_summary(self, summary: Summary) -> None:
        self._summary, listed = summary, len(summary.listed)
        more = f"The first {listed} of {summary.matching:,} sessions. Search to find others." * (
            listed < summary.matching
        )
        empty = "No session matches. Try a longer period, or another search." * (summary.has_history and not listed)
        show_text(self.note, more or empty)
        self.order.setCurrentIndex(list(COLUMNS).index(summary.query.order))
        self._draw()

    def show_view(self, view: SessionView | None) -> None:
        self._view = view
        self._draw()

    def _draw(self) -> None:
        summary, now = self._summary, time.time()
        if summary:
            self.table.show_rows(
                [one for session, title in summary.listed for one in self._rows(summary, session, title, now)]
            )
            ticking = self.isVisible() and any(cache.expires > now for cache in summary.caches.values())
            self._ticks.start() if ticking else self._ticks.stop()

    def _rows(self, summary: Summary, session: SessionReport, title: str, now: float) -> Iterator[Row]:
        last = _last(session.last, summary.caches.get((session.id, MAIN)), now)
        yield Row((session.id, None), (title, session.project_name, *_figures(session.totals), last))
        names = self._view.lanes if self._view and self._view.id == session.id else {}
        parents: list[str | None] = [None]
        for depth, agent in session.nested() if len(session.agents) > 1 else ():
            parents[depth + 1 :] = [agent.id]
            cells = (*_figures(agent.totals), _last(agent.last, summary.caches.get((session.id, agent.id)), now))
            yield Row(
                (session.id, agent.id), (names.get(agent.id, agent.label), "", *cells), (session.id, parents[depth])
            )


def _figures(totals: Totals) -> tuple[str, str, str]:
    lost = words.short_tokens(totals.lost_tokens) if totals.unpriced_rebuilds else totals.lost
    return f"{totals.requests:,}", "n/a" if totals.hit_ratio is None else words.percent(totals.hit_ratio), lost


def _last(moment: float, cache: LiveCache | None, now: float) -> str:
    if cache and cache.expires > now:
        return f"● {cache.countdown(now)} · {cache.stake.removesuffix(' tokens')}"
    if now - moment < LIVE_SECONDS:
        return "● live"
    return time.strftime("%a %H:%M" if now - moment < 6 * 86400 else "%Y-%m-%d", time.localtime(moment))
