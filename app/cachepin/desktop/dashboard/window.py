"""The dashboard answers in order: is the cache healthy now, what was lost and why, and what to do."""

from functools import partial

from PySide6.QtCore import QEvent, QMargins, QSize
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from cachepin.analysis import words
from cachepin.analysis.rebuilds import Rebuild
from cachepin.desktop.actions import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.export import Export, export
from cachepin.desktop.dashboard.headline import Headline
from cachepin.desktop.dashboard.losses_page import LossesPage
from cachepin.desktop.dashboard.model_page import ModelPage
from cachepin.desktop.dashboard.query import Period, Query
from cachepin.desktop.dashboard.sessions_page import SessionsPage
from cachepin.desktop.dashboard.settings_page import SettingsPage
from cachepin.desktop.dashboard.summary import Summary, load_summary
from cachepin.desktop.dashboard.top_bar import TopBar
from cachepin.desktop.dashboard.trend_page import TrendPage
from cachepin.desktop.layouts import Stretch, column, holding
from cachepin.desktop.pages import Page
from cachepin.desktop.refresher import Refresher
from cachepin.desktop.widgets import label, show_text

_PREFERRED_SIZE = QSize(1360, 820)
_ROOM_FOR_TITLE_BAR = QMargins(0, 30, 0, 0)
_MARGINS = QMargins(14, 10, 14, 8)
_PAGE_MARGINS = QMargins(0, 8, 0, 0)
_MOST_PROBLEMS = 4  # more would crowd out the figures


class Dashboard(QWidget):
    _built = False  # Qt sends the first events before the pages exist

    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__(windowTitle="cachepin demo (simulated)" if controller.demo else "cachepin")
        self._controller = controller
        self._query = Query()
        self._user_chose_period = False
        self._load_failure: str | None = None
        self.summary: Summary | None = None
        self._refresh = Refresher(controller.jobs, self._load, self._show_summary, self._show_load_failure)

        self.top_bar = TopBar(controller, actions, self._query.period)
        self.problems = label(role="warning")
        self.headline = Headline()
        self.tabs = QTabWidget()
        self.caveats = label(role="muted")
        self._add_pages(actions)
        layout = column(self.top_bar, self.problems, self.headline, Stretch(self.tabs), self.caveats)
        holding(self, layout, _MARGINS)
        room = self.screen().availableSize().shrunkBy(_ROOM_FOR_TITLE_BAR)
        self.resize(_PREFERRED_SIZE.boundedTo(room))
        self.tabs.setFocus()
        self._built = True

        QShortcut(QKeySequence.StandardKey.Find, self, self._find)
        QShortcut(QKeySequence.StandardKey.Close, self, self.close)
        self.top_bar.period.currentIndexChanged.connect(self._change_query)
        self.top_bar.period.activated.connect(self._remember_period_was_chosen)
        self.top_bar.export_chosen.connect(self._export)
        self.sessions.list.query_changed.connect(self._change_query)
        self.tabs.currentChanged.connect(self._draw_page)
        controller.changed.connect(self._show_state)
        controller.ledger_changed.connect(self._reload)
        self._show_state()

    def _add_pages(self, actions: Actions) -> None:
        controller = self._controller
        self.sessions = SessionsPage(controller, self._query)
        self.losses = LossesPage(self._open_rebuild)
        self.trend = TrendPage()
        self.pages: dict[Page, QWidget] = {
            Page.SESSIONS: self.sessions,
            Page.LOSSES: self.losses,
            Page.TREND: self.trend,
        }
        if not controller.demo:
            self.pages[Page.LOCAL_MODEL] = ModelPage(controller, actions)
        self.pages[Page.SETTINGS] = SettingsPage(controller, actions)

        for number, (page, widget) in enumerate(self.pages.items(), start=1):
            self.tabs.addTab(holding(QWidget(), column(widget), _PAGE_MARGINS), page.label)
            QShortcut(QKeySequence(f"Ctrl+{number}"), self, partial(self.bring_up, page))

    def bring_up(self, page: Page | None = None, session: str | None = None) -> None:
        if page in self.pages:
            self.tabs.setCurrentIndex(list(self.pages).index(page))
        if session:
            self.sessions.open_session(session)
        if self.isMinimized():
            self.showNormal()
        else:
            self.show()
        self.raise_()
        self.activateWindow()

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self._built:
            self._draw_page()

    def _find(self) -> None:
        self.bring_up(Page.SESSIONS)
        self.sessions.list.search.setFocus()

    def _export(self, kind: Export) -> None:
        if self.summary:
            export(kind, self, self.summary.report)

    def _open_rebuild(self, rebuild: Rebuild) -> None:
        self.bring_up(Page.SESSIONS)
        self.sessions.open_session(rebuild.session, call=rebuild.id)

    def _remember_period_was_chosen(self) -> None:
        self._user_chose_period = True

    def _change_query(self) -> None:
        self._query = self.sessions.list.query(self.top_bar.period.chosen)
        self._refresh(at_once=True)

    def _reload(self) -> None:
        if self.isVisible() and not self.isMinimized():
            self.sessions.reload()
            self._refresh()

    def _load(self) -> Summary:
        return load_summary(self._controller.home, self._query)

    def _show_load_failure(self, why: str) -> None:
        self._load_failure = why
        self._show_state()

    def _show_summary(self, summary: Summary) -> None:
        self.summary = summary
        self._load_failure = None
        history_is_all_older = summary.has_history and not summary.report.sessions
        if history_is_all_older and not self._user_chose_period:
            self.top_bar.period.choose(Period.ALL_TIME)
        show_text(self.caveats, _caveats(summary))
        self.headline.show_summary(summary)
        self._draw_page()
        self._show_state()

    def _draw_page(self) -> None:
        """Only the page in front is drawn. The others catch up when they are opened."""
        page = list(self.pages.values())[self.tabs.currentIndex()]
        if not isinstance(page, SessionsPage | LossesPage | TrendPage):
            self.headline.hide()
            self.caveats.hide()
            return
        self.headline.show()
        self.caveats.setVisible(bool(self.caveats.text()))
        if self.summary:
            page.show_summary(self.summary)

    def _show_state(self) -> None:
        self.top_bar.show_state(self.summary)
        problems = self._controller.problems
        if self._load_failure and self._load_failure not in problems:
            problems = [*problems, self._load_failure]
        show_text(self.problems, "\n".join(problems[:_MOST_PROBLEMS]))


def _caveats(summary: Summary) -> str:
    sentences = list(summary.report.totals.caveats)
    if summary.damaged_lines:
        damaged = words.counted(summary.damaged_lines, "damaged transcript line")
        sentences.append(f"{damaged} skipped.")
    return " ".join(sentences)
