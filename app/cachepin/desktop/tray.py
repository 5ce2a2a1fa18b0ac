"""The tray icon. Its menu is rebuilt from the current state each time that it opens."""

import html
import sys
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon

from cachepin.actions.model_words import describe_model
from cachepin.analysis.alerts import Alert
from cachepin.desktop.actions import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.icons import health_icon
from cachepin.desktop.widgets import menu_text
from cachepin.engine.protocol import EngineState
from cachepin.fixes import betas, pin_stamp
from cachepin.login import login_item

Opener = Callable[[str | None, str | None], object]


class Tray(QSystemTrayIcon):
    def __init__(self, controller: Controller, actions: Actions, open_dashboard: Opener) -> None:
        super().__init__()
        self._controller, self._actions, self._open = controller, actions, open_dashboard
        self._alerted_session: str | None = None
        self.health = ""
        self.menu, self._model_menu = QMenu(), QMenu("Local model")
        self.menu.aboutToShow.connect(self.rebuild)
        self.setContextMenu(self.menu)
        self.activated.connect(self._clicked)
        self.messageClicked.connect(lambda: open_dashboard("Sessions", self._alerted_session))
        controller.changed.connect(self._show_health)
        controller.alerted.connect(self._notify)
        self._show_health()
        self.rebuild()

    def _clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason == self.ActivationReason.Trigger and sys.platform != "darwin":  # there, a click opens the menu
            self._open(None, None)

    def _show_health(self) -> None:
        health, sentence = self._controller.health
        self.setToolTip(f"cachepin: {sentence}")
        if health != self.health:
            self.health = health
            self.setIcon(health_icon(health))

    def _notify(self, alert: Alert) -> None:
        self._alerted_session = alert.session
        # Linux notification servers read markup, and the text may name a tool.
        self.showMessage(alert.title, html.escape(alert.text, quote=False) if sys.platform == "linux" else alert.text)

    def rebuild(self) -> None:
        controller, actions, menu = self._controller, self._actions, self.menu
        overview, real, undoable = controller.pulse.overview, not controller.demo, controller.home.undo_record.exists()
        menu.clear()
        _note(menu, controller.health[1], *([overview.sentence] if overview and real else []))
        for problem in controller.problems[:3]:
            menu.addAction(menu_text(f"⚠ {problem}"), partial(self._open, None, None))
        if controller.trouble:
            menu.addAction("Start the service", actions.start_service)
        menu.addSeparator()
        menu.addAction("Fix Claude Code cache", lambda: actions.fix()).setEnabled(real)
        menu.addAction("Undo", actions.undo).setEnabled(undoable)
        menu.addAction("Open dashboard", lambda: self._open(None, None))
        menu.addSeparator()
        for title, option in ((pin_stamp.FIX.title, "pin_stamp"), (betas.TITLE, "betas")):
            _switch(menu, title, controller.is_on(option), partial(actions.toggle, option))
        menu.addSeparator()
        if real:
            menu.addMenu(self._rebuilt_model_menu())
            _switch(menu, "Start at login", login_item().is_on(), actions.start_at_login)
        menu.addAction("Settings…", lambda: self._open("Settings", None))
        menu.addSeparator()
        menu.addAction("Quit (the service keeps running)" if real else "Quit", lambda: QApplication.exit())
        menu.addAction("Undo and quit", actions.undo_and_quit).setEnabled(undoable)

    def _rebuilt_model_menu(self) -> QMenu:
        controller, actions, menu = self._controller, self._actions, self._model_menu
        state, chosen = (
            controller.status.engine if controller.status else EngineState(),
            bool(controller.options["model"]),
        )
        menu.clear()
        _note(menu, *describe_model(state))
        menu.addSeparator()
        menu.addAction("Choose a GGUF file…", actions.choose_model)
        menu.addAction("Download or set up…", lambda: self._open("Local model", None))
        if state.phase in ("ready", "loading"):
            menu.addAction("Unload", actions.unload_model)
        else:
            menu.addAction("Load", actions.load_model).setEnabled(chosen)
        menu.addAction("Use the local model", actions.use_local_model).setEnabled(chosen)
        return menu


def _note(menu: QMenu, *lines: str) -> None:
    for line in lines:
        menu.addAction(menu_text(line)).setEnabled(False)


def _switch(menu: QMenu, title: str, on: bool, switched: Callable[[bool], object]) -> None:
    action = menu.addAction(title)
    action.setCheckable(True)
    action.setChecked(on)
    action.triggered.connect(lambda: switched(not on))
