"""The list of sessions, with its search, filter and order."""

import time
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from cachepin.desktop.dashboard.query import Filter, Focus, Order, Query
from cachepin.desktop.dashboard.sessions.session_rows import COLUMNS, session_rows
from cachepin.desktop.dashboard.sessions.session_view import SessionView
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import Choice, button, label, named, show_text, tooltip
from cachepin.desktop.widgets.table import Table

_COLUMN_ORDERS = list(COLUMNS)
_LAST_USE_HELP = "When it was last used. While its cache lives, how long that has left."


class SessionList(QWidget):
    query_changed = Signal()

    def __init__(self, initial: Query) -> None:
        super().__init__()
        self._summary: Summary | None = None
        self._charted: SessionView | None = None
        self.search = named(QLineEdit(placeholderText="Search", clearButtonEnabled=True), "Search")
        self.only = Choice("Which sessions", initial.only)
        self.order = Choice("Sort by", initial.order)
        self.table = Table("Sessions", COLUMNS.values(), nested=True)
        self.table.header().setSectionsClickable(True)
        self.table.headerItem().setToolTip(_COLUMN_ORDERS.index(Order.LAST_USE), tooltip(_LAST_USE_HELP))
        self.note = label(role="muted")
        self._focus = initial.focus
        self.unfocus = named(button("", lambda: self.focus_on(Focus(""))), "Show all sessions again")
        self.unfocus.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.unfocus.hide()
        self._sort_by_choice()

        controls = row(Stretch(self.search), self.only, self.order)
        holding(self, column(controls, self.unfocus, Stretch(self.table), self.note))
        self.search.textChanged.connect(self.query_changed)
        self.only.currentIndexChanged.connect(self.query_changed)
        self.order.currentIndexChanged.connect(self._sort_by_choice)
        self.table.header().sortIndicatorChanged.connect(self.query_changed)

        self._countdown = QTimer(self, interval=1000)
        self._countdown.timeout.connect(self._draw)

    def _sort_by_choice(self) -> None:
        """The table's header holds the order, since a click on it sorts too."""
        order = self.order.chosen
        direction = Qt.SortOrder.AscendingOrder if order.is_alphabetical else Qt.SortOrder.DescendingOrder
        self.table.header().setSortIndicator(_COLUMN_ORDERS.index(order), direction)

    def focus_on(self, focus: Focus) -> None:
        self._focus = focus
        self.unfocus.setText(f"{focus.label.replace('&', '&&')}  ✕")
        self.unfocus.setVisible(bool(focus.label))
        self.search.clear()
        self.only.choose(Filter.ALL)
        self.order.choose(Order.COST)
        self._sort_by_choice()
        self.query_changed.emit()

    def narrowed(self, query: Query) -> Query:
        header = self.table.header()
        return replace(
            query,
            focus=self._focus,
            search=self.search.text(),
            only=self.only.chosen,
            order=_COLUMN_ORDERS[header.sortIndicatorSection()],
            descending=header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )

    def show_summary(self, summary: Summary) -> None:
        self._summary = summary
        show_text(self.note, _note(summary))
        self._fit_columns(summary)
        with QSignalBlocker(self.order):
            self.order.choose(_COLUMN_ORDERS[self.table.header().sortIndicatorSection()])
        self._draw()

    def _fit_columns(self, summary: Summary) -> None:
        projects = {listed.report.project_name for listed in summary.listed}
        self.table.setColumnHidden(_COLUMN_ORDERS.index(Order.PROJECT), not any(projects))
        title = "Share" if summary.query.focus.limit else summary.measured
        self.table.set_title(_COLUMN_ORDERS.index(Order.COST), title)

    def show_charted(self, view: SessionView) -> None:
        self._charted = view
        self._draw()

    def _draw(self) -> None:
        if self._summary is None:
            return
        now = time.time()
        self.table.show_rows(session_rows(self._summary, self._charted, now))
        any_cache_lives = any(cache.expires > now for cache in self._summary.caches.values())
        if any_cache_lives and self.isVisible():
            self._countdown.start()
        else:
            self._countdown.stop()


def _note(summary: Summary) -> str:
    listed = len(summary.listed)
    if listed < summary.matching:
        return f"The first {listed} of {summary.matching:,} sessions. Search to find others."
    if summary.has_history and not listed:
        return "No session matches. Try a longer period, or another search."
    return ""
