"""The list of sessions, or of rebuilds, beside the chart of the chosen session."""

from PySide6.QtCore import QMargins
from PySide6.QtWidgets import QCheckBox, QFrame, QSplitter, QStackedWidget, QTabWidget, QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.detail import RebuildDetail, describe_call
from cachepin.desktop.dashboard.query import Focus, Query
from cachepin.desktop.dashboard.sessions.chart import Chart
from cachepin.desktop.dashboard.sessions.context_panel import ContextPanel
from cachepin.desktop.dashboard.sessions.rebuild_list import RebuildList
from cachepin.desktop.dashboard.sessions.session_list import SessionList
from cachepin.desktop.dashboard.sessions.session_rows import RowKey
from cachepin.desktop.dashboard.sessions.session_view import SessionView, load_session
from cachepin.desktop.dashboard.sessions.timeline import Axis, Mark
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.refresher import Refresher
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.legend import Legend, LegendEntry
from cachepin.desktop.widgets.makers import Choice, button, elided_label, label, named
from cachepin.diagnosis.causes import Cause
from cachepin.ledger.read.reader import CallPoint
from cachepin.usage.rebuilds import Rebuild

_LIST_MARGINS = QMargins(0, 8, 0, 0)
_LIST_WIDTH = 630
_CHART_WIDTH = 670
_HINT = "Point at a bar, or click a mark for its cause. Scroll to zoom."
_NO_REQUESTS = (
    "No requests yet.\n\n"
    "Use Claude Code, and its sessions appear here within a second. No set-up is needed.\n\n"
    "For simulated traffic, run: cachepin demo"
)


class SessionsPage(QSplitter):
    def __init__(self, controller: Controller, query: Query) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=8)
        self._controller = controller
        self._session_id: str | None = None
        """None follows whichever session is the latest."""
        self._only_agent: str | None = None
        self._call_to_choose: int | None = None
        """Chosen as soon as its session has loaded."""
        self._chosen_call: CallPoint | None = None
        self._selected_row: RowKey | None = None
        self._opens_the_first = False
        self.reload = Refresher(controller.jobs, self._load, self._show_session, self._show_message)

        self.list = SessionList(query)
        self.rebuilds = RebuildList()
        self.lists = named(QTabWidget(), "Lists")
        self.lists.tabBar().setProperty("role", "small")
        for title, one in (("By session", self.list), ("By rebuild", self.rebuilds)):
            self.lists.addTab(holding(QWidget(), column(one), _LIST_MARGINS), title)
        self.chart = Chart()
        self.detail = RebuildDetail(controller)
        self.context = ContextPanel()
        self.message = label("Loading…")
        self._message_card = card(SPACE, row(SPACE, Stretch(self.message, 3), SPACE), SPACE)
        self._chart_card = self._make_chart_card()
        self._cards = QStackedWidget()
        self._cards.addWidget(self._message_card)
        self._cards.addWidget(self._chart_card)
        self.addWidget(self.lists)
        self.addWidget(holding(QWidget(), column(Stretch(self._cards), self.context, self.detail)))
        self.setSizes([_LIST_WIDTH, _CHART_WIDTH])

        self.list.table.picked.connect(self._open_row)
        self.rebuilds.picked.connect(lambda rebuild: self.open_session(rebuild.session, call=rebuild.id))
        self.lists.currentChanged.connect(self._open_the_largest_rebuild)
        self.axis.currentIndexChanged.connect(lambda: self._show_session(self.chart.view))
        self.follow.clicked.connect(self.chart.follow)
        self.chart.following_changed.connect(self.follow.setChecked)
        self.chart.hovered.connect(self._read_out)
        self.chart.chosen.connect(self._show_call)

    def _make_chart_card(self) -> QFrame:
        self.title = elided_label(role="strong")
        self.axis = Choice("Horizontal axis", Axis.REQUESTS)
        self.follow = QCheckBox("Follow live")
        self.legend = Legend()
        self.readout = elided_label(role="muted")
        self.readout.setText(_HINT)
        controls = row(self.axis, self.follow, SPACE, button("Show all", self.chart.show_all))
        return card(self.title, controls, self.legend, Stretch(self.chart), self.readout, spacing=4)

    def open_session(self, session: str, agent: str | None = None, call: int | None = None) -> None:
        self._session_id = session
        self._only_agent = agent
        self._call_to_choose = call
        self.chart.choose(None)
        self.reload(at_once=True)

    def focus_on(self, focus: Focus) -> None:
        """Lists the sessions behind a figure, and charts the one that has most of it."""
        self._opens_the_first = True
        self.show_the_sessions()
        self.list.focus_on(focus)

    def show_the_sessions(self) -> None:
        self.lists.setCurrentIndex(0)

    def open_cause(self, cause: Cause) -> None:
        self.lists.setCurrentIndex(1)
        self.rebuilds.open_cause(cause)

    def _open_the_largest_rebuild(self, tab: int) -> None:
        if tab:
            self.rebuilds.open_cause(None)

    def _open_row(self, key: RowKey | None) -> None:
        if key:
            self.open_session(key.session, key.agent)

    def show_summary(self, summary: Summary) -> None:
        self.list.show_summary(summary)
        self.rebuilds.show_summary(summary)
        is_the_answer = summary.query == self.list.narrowed(summary.query)
        if self._opens_the_first and is_the_answer:
            self._opens_the_first = False
            if summary.listed:
                self.open_session(summary.listed[0].report.id)
        self._select_charted_row()

    def _load(self) -> SessionView | None:
        return load_session(self._controller.home, self._session_id)

    def _show_message(self, text: str) -> None:
        self.message.setText(text)
        self._cards.setCurrentWidget(self._message_card)

    def _show_session(self, view: SessionView | None) -> None:
        if view is None:
            self._show_message(_NO_REQUESTS)
            return
        if self.chart.view and self.chart.view.id != view.id:
            self.chart.choose(None)
        self._cards.setCurrentWidget(self._chart_card)
        self.title.setText(view.title)
        self.legend.show_entries(_legend_entries(view))
        only_agent = self._only_agent if self._only_agent in view.agent_titles else None
        self.chart.show_session(view, only_agent, self.axis.chosen)
        if self.detail.isHidden():
            self.context.show_session(view)
        self.list.show_charted(view)
        self._select_charted_row()

        for call in view.calls:
            if call.id == self._call_to_choose:
                self._call_to_choose = None
                self.chart.choose(call)

    def _select_charted_row(self) -> None:
        view = self.chart.view
        if view is None:
            return
        if self._session_id is not None and self._session_id != view.id:
            return  # the user has picked another session, which is still loading
        key = RowKey(view.id, self._only_agent)
        table = self.list.table
        if key != self._selected_row and key in table.items_by_key:
            self._selected_row = key
            table.select_quietly(key)
            table.items_by_key[key].setExpanded(True)

    def _show_below_the_chart(self, rebuild: Rebuild | None) -> None:
        self.detail.show_rebuild(rebuild)
        self.context.show_session(None if rebuild else self.chart.view)

    def _read_out(self, hovered: CallPoint | None) -> None:
        call = hovered or self._chosen_call
        self.readout.setText(describe_call(call) if call else _HINT)

    def _show_call(self, call: CallPoint | None) -> None:
        self._chosen_call = call
        self._read_out(call)
        view = self.chart.view
        if call is None or view is None:
            self._show_below_the_chart(None)
            return

        self._session_id = view.id  # so that a newer session does not replace the one that is being read
        rebuild = view.rebuilds.get(call.id)
        self._show_below_the_chart(rebuild)
        description = describe_call(call)
        if rebuild:
            description += f". {rebuild.sentence}"
        self.chart.setAccessibleDescription(description)


def _legend_entries(view: SessionView) -> list[LegendEntry]:
    entries = [
        LegendEntry("■", "Read", lambda theme: theme.read),
        LegendEntry("■", "Created", lambda theme: theme.creation),
        LegendEntry("■", "Uncached", lambda theme: theme.uncached),
    ]
    if any(call.read is None for call in view.calls):
        entries.append(LegendEntry("▒", "Reusable (estimate)", lambda theme: theme.read))
    entries += [
        LegendEntry("▼", Mark.REBUILD.label, lambda theme: theme.loss),
        LegendEntry("◆", Mark.COMPACTION.label, lambda theme: theme.good),
        LegendEntry("▪", Mark.REFRESH.label, lambda theme: theme.text),
    ]
    return entries
