"""The tray icon: its badge, its notifications, and what a click does."""

import html
import sys

from PySide6.QtWidgets import QSystemTrayIcon

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.pages import OpenDashboard, Page
from cachepin.desktop.tray.menu import TrayMenu
from cachepin.desktop.widgets.icons import health_icon
from cachepin.desktop.widgets.makers import without_backticks
from cachepin.usage.alerts import Alert, Topic
from cachepin.usage.attention import Concern
from cachepin.usage.health import Health

_BADGES = {
    None: Health.QUIET,
    Concern.FAULT: Health.FAULT,
    Concern.LIMIT: Health.POOR,
    Concern.BUDGET: Health.POOR,
    Concern.REBUILDS: Health.POOR,
}


class Tray(QSystemTrayIcon):
    def __init__(self, controller: Controller, actions: Actions, open_dashboard: OpenDashboard) -> None:
        super().__init__()
        self._controller = controller
        self._open_dashboard = open_dashboard
        self._actions = actions
        self._alert: Alert | None = None
        self.concern: Concern | None = None
        self.setIcon(health_icon(_BADGES[None]))

        self.menu = TrayMenu(controller, actions, open_dashboard)
        self.menu.aboutToShow.connect(self.rebuild)
        self.setContextMenu(self.menu)
        self.activated.connect(self._clicked)
        self.messageClicked.connect(self._answer_the_alert)
        controller.changed.connect(self._show_attention)
        controller.alerted.connect(self._notify)
        self._show_attention()
        self.rebuild()

    def rebuild(self) -> None:
        """Runs each time that the menu opens, so that the menu is never out of date."""
        self.menu.fill()

    def _clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        click_opens_the_menu = sys.platform == "darwin"
        if reason == self.ActivationReason.Trigger and not click_opens_the_menu:
            self._open_dashboard()

    def _show_attention(self) -> None:
        attention = self._controller.attention
        _, verdict = self._controller.health
        sentence = without_backticks(attention.sentence) if attention else verdict
        # Some panels read a tooltip as markup and others do not, so escaping would show in the others.
        self.setToolTip(f"cachepin: {sentence}".replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}"))
        concern = attention.kind if attention else None
        if concern is not self.concern:
            self.concern = concern
            self.setIcon(health_icon(_BADGES[concern]))

    def _notify(self, alert: Alert) -> None:
        self._alert = alert
        text = alert.text
        if sys.platform == "linux":  # its notification servers read markup, and a tool's name could look like some
            text = html.escape(text, quote=False)
        self.showMessage(alert.title, text)

    def _answer_the_alert(self) -> None:
        alert = self._alert
        if alert is None or alert.session is None:
            self._open_dashboard(Page.OVERVIEW)
        elif alert.topic is Topic.EXPIRY:
            self._actions.keep_warm(alert.session)
        else:
            self._open_dashboard(Page.SESSIONS, alert.session)
