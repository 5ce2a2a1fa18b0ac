"""The window: one sentence on top, and below it the pages, which share a period, a source and a project."""

from functools import partial

from PySide6.QtCore import QEvent, QMargins, QSize
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.export import Export, export
from cachepin.desktop.dashboard.first_prompt_panel import FirstPromptPanel
from cachepin.desktop.dashboard.model.page import ModelPage
from cachepin.desktop.dashboard.overview.page import OverviewPage
from cachepin.desktop.dashboard.period import Period
from cachepin.desktop.dashboard.period_choice import PeriodChoice
from cachepin.desktop.dashboard.query import Focus, Query
from cachepin.desktop.dashboard.save_report import save_report
from cachepin.desktop.dashboard.sessions.page import SessionsPage
from cachepin.desktop.dashboard.settings_page import SettingsPage
from cachepin.desktop.dashboard.summary import Summary, load_summary
from cachepin.desktop.dashboard.top_bar import TopBar
from cachepin.desktop.pages import Page
from cachepin.desktop.refresher import Refresher
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import OneOrAll, Prose, show_text, without_backticks
from cachepin.diagnosis.causes import Cause
from cachepin.ledger.transfer.extent import Extent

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

        self.top_bar = TopBar(controller, actions, self._extent_to_export)
        self.problems = Prose(role="warning")
        self.period = PeriodChoice(self._query.period)
        self.source = OneOrAll("Source", "All sources")
        self.project = OneOrAll("Project", "All projects")
        self.tabs = QTabWidget()
        self.tabs.setCornerWidget(holding(QWidget(), row(self.source, self.project, self.period)))
        self._add_pages(actions)
        layout = column(self.top_bar, self.problems, Stretch(self.tabs))
        holding(self, layout, _MARGINS)
        room = self.screen().availableSize().shrunkBy(_ROOM_FOR_TITLE_BAR)
        self.resize(_PREFERRED_SIZE.boundedTo(room))
        self.setFocus()
        self._built = True

        QShortcut(QKeySequence.StandardKey.Find, self, self._find)
        QShortcut(QKeySequence.StandardKey.Close, self, self.close)
        self.period.changed.connect(self._change_query)
        self.source.currentIndexChanged.connect(self._change_query)
        self.project.currentIndexChanged.connect(self._change_query)
        self.overview.usage.regrouped.connect(self._change_query)
        self.top_bar.report_wanted.connect(lambda: save_report(self, controller, self._query))
        self.period.kind.activated.connect(self._remember_period_was_chosen)
        self.top_bar.export_chosen.connect(self._export)
        self.sessions.list.query_changed.connect(self._change_query)
        self.tabs.currentChanged.connect(self._draw_page)
        controller.changed.connect(self._show_state)
        controller.ledger_changed.connect(self._reload)
        self._show_state()

    def _add_pages(self, actions: Actions) -> None:
        controller = self._controller
        self.sessions = SessionsPage(controller, self._query)
        self.overview = OverviewPage(controller, actions, self._open_behind, partial(self.bring_up, Page.SESSIONS))
        self.pages: dict[Page, QWidget] = {
            Page.OVERVIEW: self.overview,
            Page.SESSIONS: self.sessions,
            Page.FIRST_PROMPT: FirstPromptPanel(controller),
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
        self.sessions.show_the_sessions()
        self.sessions.list.search.setFocus()

    def _export(self, kind: Export) -> None:
        if self.summary:
            export(kind, self, self.summary.chosen_report)

    def _extent_to_export(self) -> Extent:
        return Extent(sessions=self.summary.chosen if self.summary and self.summary.is_narrowed else None)

    def _open_behind(self, figure: Focus | Cause) -> None:
        self.bring_up(Page.SESSIONS)
        if isinstance(figure, Cause):
            self.sessions.open_cause(figure)
        else:
            self.sessions.focus_on(figure)

    def _remember_period_was_chosen(self) -> None:
        self._user_chose_period = True

    def _change_query(self) -> None:
        period = (self.period.kind.chosen, self.period.chosen_days)
        query = Query(*period, self.source.chosen, self.project.chosen, self.overview.usage.by)
        self._query = self.sessions.list.narrowed(query)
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
            self.period.kind.choose(Period.ALL_TIME)
        self.source.offer({label: label for label in summary.sources})
        self.project.offer(summary.projects)
        self._draw_page()
        self._show_state()

    def _draw_page(self) -> None:
        """Only the page in front is drawn. The others catch up when they are opened."""
        page = list(self.pages.values())[self.tabs.currentIndex()]
        self.tabs.cornerWidget().setVisible(isinstance(page, OverviewPage | SessionsPage))
        if self.summary and isinstance(page, OverviewPage | SessionsPage | SettingsPage):
            page.show_summary(self.summary)

    def _show_state(self) -> None:
        self.top_bar.show_state(self.summary)
        problems = self._controller.problems
        if self._load_failure and self._load_failure not in problems:
            problems = [*problems, self._load_failure]
        said = self.top_bar.headline.text()
        others = [problem for problem in problems if without_backticks(problem) not in said]
        show_text(self.problems, "\n".join(others[:_MOST_PROBLEMS]))
