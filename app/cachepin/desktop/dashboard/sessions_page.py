"""The list of sessions beside the chart of the chosen one."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QCheckBox, QSizePolicy, QSplitter, QStackedWidget, QWidget

from cachepin.actions.changed_text import find_changed_text
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.chart import Chart
from cachepin.desktop.dashboard.data import SessionView, Summary, load_session
from cachepin.desktop.dashboard.detail import RebuildDetail, describe_call
from cachepin.desktop.dashboard.legend import Legend
from cachepin.desktop.dashboard.session_list import SessionList
from cachepin.desktop.jobs import Refresher
from cachepin.desktop.widgets import button, card, choice, column, holding, label, row
from cachepin.ledger.reader import CallPoint

_HINT = "Point at a bar for its figures, and click a mark for the cause. Scroll to zoom, drag to pan."
_EMPTY = (
    "No requests yet.\n\nUse Claude Code, and its sessions appear here within a second. No set-up is needed.\n\n"
    "For simulated traffic, run: cachepin demo"
)
_LEGEND = [("■", "read", "Read"), ("■", "creation", "Created"), ("■", "uncached", "Uncached")]
_MARKS = [("▼", "loss", "Rebuild"), ("◆", "good", "Compaction"), ("┆", "muted", "Idle")]


class SessionsPage(QSplitter):
    def __init__(self, controller: Controller, asked: Callable[[], object]) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=8)
        self._controller = controller
        self._session: str | None = None
        """None follows whichever session is the latest."""
        self._agent: str | None = None
        self._wanted_call: int | None = None
        self._chosen: CallPoint | None = None
        self._marked: object = None
        self.reload = Refresher(
            controller.jobs, lambda: load_session(controller.home, self._session), self._show, self._fail
        )
        self.list, self.chart, self.detail = SessionList(asked), Chart(), RebuildDetail()
        self.title, self.readout, self.message = (
            label(role="strong", wrap=False),
            label(_HINT, role="muted", wrap=False),
            label("Loading…"),
        )
        for line in (self.title, self.readout):
            line.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.axis = choice("Horizontal axis", ("By request", "By time"), lambda: self._show(self.chart.view))
        self.follow, self.legend = QCheckBox("Follow live"), Legend()
        controls = row((self.title, 1), self.axis, self.follow, button("Show all", self.chart.show_all))
        self.figure = card(controls, self.legend, (self.chart, 1), self.readout, spacing=4)
        self._states = QStackedWidget()
        self._states.addWidget(card(None, row(None, (self.message, 3), None), None))
        self._states.addWidget(self.figure)
        self.addWidget(self.list)
        self.addWidget(holding(QWidget(), column((self._states, 1), self.detail)))
        self.setSizes([580, 670])
        self.list.table.picked.connect(lambda key: self.open_session(*key) if key else None)
        self.follow.clicked.connect(self.chart.follow)
        self.chart.following_changed.connect(self.follow.setChecked)
        self.chart.hovered.connect(self._read_out)
        self.chart.chosen.connect(self._choose)

    def open_session(self, session: str, agent: str | None = None, call: int | None = None) -> None:
        self._session, self._agent, self._wanted_call = session, agent, call
        self.chart.choose(None)
        self.reload(at_once=True)

    def show_summary(self, summary: Summary) -> None:
        self.list.show_summary(summary)
        self._mark()

    def _fail(self, why: str) -> None:
        self.message.setText(why)
        self._states.setCurrentIndex(0)

    def _show(self, view: SessionView | None) -> None:
        if view is None:
            self._fail(_EMPTY)
            return
        if self.chart.view and self.chart.view.id != view.id:
            self.chart.choose(None)
        self._states.setCurrentIndex(1)
        self.title.setText(view.title)
        estimated = any(call.read is None for call in view.calls)
        self.legend.show_entries(*_LEGEND, *[("▒", "read", "Reusable (estimate)")] * estimated, *_MARKS)
        self.chart.show_session(view, self._agent if self._agent in view.lanes else None, self.axis.currentIndex() == 1)
        self.list.show_view(view)
        self._mark()
        for call in (call for call in view.calls if call.id == self._wanted_call):
            self._wanted_call = None
            self.chart.choose(call)

    def _mark(self) -> None:
        table, key = self.list.table, (self.chart.view and self.chart.view.id, self._agent)
        if key != self._marked and key in table.items_by_key and self._session in (None, key[0]):
            self._marked = key
            table.mark(key)
            table.items_by_key[key].setExpanded(True)

    def _read_out(self, call: CallPoint | None) -> None:
        call = call or self._chosen
        self.readout.setText(describe_call(call) if call else _HINT)

    def _choose(self, call: CallPoint | None) -> None:
        view, self._chosen = self.chart.view, call
        rebuild = view.rebuilds.get(call.id) if view and call else None
        self._read_out(call)
        self.detail.show_rebuild(rebuild)
        if call and view:
            self._session = view.id  # another session must not take over while this one is being read
            self.chart.setAccessibleDescription(describe_call(call) + (f". {rebuild.sentence}" if rebuild else ""))
        if call and rebuild and rebuild.location:
            show = partial(self._show_changed_text, call)
            self._controller.jobs.run(partial(find_changed_text, self._controller.home, rebuild.id), show, show)

    def _show_changed_text(self, call: CallPoint, text: str) -> None:
        if call is self._chosen:
            self.detail.text.setPlainText(text)
