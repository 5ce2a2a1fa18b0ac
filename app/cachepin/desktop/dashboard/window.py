"""The dashboard answers in order: is the cache healthy now, what was lost and why, and what to do."""

from functools import partial

from PySide6.QtCore import QEvent, QMargins, QSize
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QCheckBox, QLabel, QMenu, QPushButton, QTabWidget, QWidget

from cachepin.analysis import words
from cachepin.analysis.rebuilds import Rebuild
from cachepin.desktop.actions import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.data import PERIODS, Query, Summary, load_summary
from cachepin.desktop.dashboard.export import EXPORTS, export
from cachepin.desktop.dashboard.headline import Headline
from cachepin.desktop.dashboard.losses_page import LossesPage
from cachepin.desktop.dashboard.model_page import ModelPage
from cachepin.desktop.dashboard.sessions_page import SessionsPage
from cachepin.desktop.dashboard.settings_page import SettingsPage
from cachepin.desktop.dashboard.trend_page import TrendPage
from cachepin.desktop.icons import health_icon
from cachepin.desktop.jobs import Refresher
from cachepin.desktop.widgets import button, choice, column, holding, label, row, show_text
from cachepin.fixes import betas, pin_stamp

_DEMO = "Simulated traffic to a simulated local server. Switch off the pin, and watch the chart."


class Dashboard(QWidget):
    def __init__(self, controller: Controller, actions: Actions) -> None:
        super().__init__(windowTitle="cachepin demo (simulated)" if controller.demo else "cachepin")
        self._controller, self._query = controller, Query()
        self.summary: Summary | None = None
        self._period_chosen = self._ready = False
        self._failure = self._health = ""
        self._refresh = Refresher(
            controller.jobs, lambda: load_summary(controller.home, self._query), self._show_summary, self._fail
        )
        self.icon, self.health, self.setup = QLabel(), label(role="title", wrap=False), label(role="muted")
        self.problems, self.caveats, self.headline = label(role="warning"), label(role="muted"), Headline()
        controls = self._controls(actions)
        self.sessions, self.losses, self.trend = (
            SessionsPage(controller, self._ask),
            LossesPage(self._open_rebuild),
            TrendPage(),
        )
        self.pages: dict[str, QWidget] = {"Sessions": self.sessions, "Losses": self.losses, "Trend": self.trend}
        self.pages |= {} if controller.demo else {"Local model": ModelPage(controller, actions)}
        self.pages["Settings"] = SettingsPage(controller, actions)
        self.tabs = QTabWidget()
        for number, (name, page) in enumerate(self.pages.items(), 1):
            self.tabs.addTab(holding(QWidget(), column(page), (0, 8, 0, 0)), name)
            QShortcut(QKeySequence(f"Ctrl+{number}"), self, partial(self.bring_up, name))
        QShortcut(QKeySequence.StandardKey.Find, self, self._find)
        QShortcut(QKeySequence.StandardKey.Close, self, self.close)
        self.tabs.currentChanged.connect(self._draw_page)
        top = row(self.icon, (column(self.health, self.setup, spacing=0), 1), *controls)
        holding(self, column(top, self.problems, self.headline, (self.tabs, 1), self.caveats), (14, 10, 14, 8))
        self.resize(self.screen().availableSize().shrunkBy(QMargins(0, 30, 0, 0)).boundedTo(QSize(1360, 820)))
        self.tabs.setFocus()
        self._ready = True
        controller.changed.connect(self._show_state)
        controller.ledger_changed.connect(self._reload)
        self._show_state()

    def _controls(self, actions: Actions) -> list[QWidget]:
        self.period = choice("Period", PERIODS, self._ask)
        self.period.setCurrentText(self._query.period)
        self.period.activated.connect(lambda: setattr(self, "_period_chosen", True))
        self.exports, exporting = QMenu(self), QPushButton("Export")
        for title, name in EXPORTS.items():
            self.exports.addAction(title, partial(self._export, name))
        exporting.setMenu(self.exports)
        self.start, self.undo = button("Start the service", actions.start_service), button("Undo", actions.undo)
        self.fix = button("Fix Claude Code cache", actions.fix, role="primary")
        titles = {"pin_stamp": pin_stamp.FIX.title, "betas": betas.TITLE} if self._controller.demo else {}
        self.toggles = {option: QCheckBox(title) for option, title in titles.items()}
        for option, box in self.toggles.items():
            box.toggled.connect(partial(self._toggled, actions, option))
        return [self.start, *self.toggles.values(), self.period, exporting, self.undo, self.fix]

    def _toggled(self, actions: Actions, option: str, on: bool) -> None:
        if on != self._controller.is_on(option):
            actions.toggle(option, on)

    def bring_up(self, page: str | None = None, session: str | None = None) -> None:
        if page in self.pages:
            self.tabs.setCurrentIndex(list(self.pages).index(page))
        if session:
            self.sessions.open_session(session)
        self.showNormal() if self.isMinimized() else self.show()
        self.raise_()
        self.activateWindow()

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.__dict__.get("_ready"):
            self._draw_page()

    def _find(self) -> None:
        self.bring_up("Sessions")
        self.sessions.list.search.setFocus()

    def _export(self, name: str) -> None:
        if self.summary:
            export(self, name, self.summary.report)

    def _open_rebuild(self, rebuild: Rebuild) -> None:
        self.bring_up("Sessions")
        self.sessions.open_session(rebuild.session, call=rebuild.id)

    def _ask(self) -> None:
        if self._ready:
            self._query = self.sessions.list.query(self.period.currentText())
            self._refresh(at_once=True)

    def _reload(self) -> None:
        if self.isVisible() and not self.isMinimized():
            self.sessions.reload()
            self._refresh()

    def _fail(self, why: str) -> None:
        self._failure = why
        self._show_state()

    def _show_summary(self, summary: Summary) -> None:
        self.summary, self._failure = summary, ""
        if summary.has_history and not (summary.report.sessions or self._period_chosen):
            self.period.setCurrentText("All time")
        damaged = [f"{words.counted(summary.damaged_lines, 'damaged transcript line')} skipped."] * bool(
            summary.damaged_lines
        )
        show_text(self.caveats, " ".join(summary.report.totals.caveats + damaged))
        self.headline.show_summary(summary)
        self._draw_page()
        self._show_state()

    def _draw_page(self) -> None:
        page = list(self.pages.values())[self.tabs.currentIndex()]
        has_figures = isinstance(page, SessionsPage | LossesPage | TrendPage)
        self.headline.setVisible(has_figures)
        self.caveats.setVisible(has_figures and bool(self.caveats.text()))
        if self.summary and isinstance(page, SessionsPage | LossesPage | TrendPage):
            page.show_summary(self.summary)

    def _show_state(self) -> None:
        controller, overview = self._controller, self._controller.pulse.overview
        health, sentence = controller.health
        self.health.setText(sentence)
        if health != self._health:
            self._health = health
            self.icon.setPixmap(health_icon(health, mask=False).pixmap(40, 40))
        losses = self.summary.losses if self.summary else []
        largest = f" Largest loss in this period: {losses[0].cause.label.lower()}." if losses else ""
        self.setup.setText(_DEMO if controller.demo else (overview.sentence if overview else "") + largest)
        show_text(
            self.problems, "\n".join(list(dict.fromkeys(filter(None, [*controller.problems, self._failure])))[:4])
        )
        self.start.setVisible(controller.trouble is not None)
        self.fix.setVisible(not controller.demo)
        self.undo.setVisible(bool(overview and overview.fixed_at))
        for option, box in self.toggles.items():
            box.setChecked(controller.is_on(option))
