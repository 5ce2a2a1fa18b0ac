"""The top of the window: the cache's health now, and the controls that apply to every page."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QMenu, QPushButton, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.export import Export
from cachepin.desktop.history_menu import ChosenSessions, HistoryMenu
from cachepin.desktop.tray.menu import QUICK_SWITCHES
from cachepin.desktop.widgets.icons import health_icon
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import button, elided_label, without_backticks
from cachepin.usage.health import Health

_ICON_PIXELS = 40
_DEMO = "Simulated traffic to a simulated local server. Switch off the pin, and watch the chart."


class TopBar(QWidget):
    export_chosen = Signal(Export)

    def __init__(self, controller: Controller, actions: Actions, chosen_sessions: ChosenSessions) -> None:
        super().__init__()
        self._controller = controller
        self._actions = actions
        self._shown_health: Health | None = None
        self.icon = QLabel()
        self.health = elided_label(role="title")
        self.subtitle = elided_label(role="muted")
        self.start = button("Start the service", actions.start_service)
        self.undo = button("Undo", actions.undo)
        self.fix = button("Fix Claude Code cache", actions.fix, role="primary")

        self.exports = QMenu(self)
        for kind in Export:
            self.exports.addAction(kind.label, partial(self._choose_export, kind))
        self._history_menu = HistoryMenu(controller, chosen_sessions)
        self.exports.addMenu(self._history_menu)
        export = QPushButton("Export")
        export.setMenu(self.exports)

        self.switches: dict[str, QCheckBox] = {}
        if controller.demo:
            for option, title in QUICK_SWITCHES.items():
                self.switches[option] = QCheckBox(title)
                self.switches[option].toggled.connect(partial(self._switched, option))

        text = column(self.health, self.subtitle, spacing=0)
        controls = [self.start, *self.switches.values(), export, self.undo, self.fix]
        holding(self, row(self.icon, Stretch(text), *controls))

    def _choose_export(self, kind: Export) -> None:
        self.export_chosen.emit(kind)

    def _switched(self, option: str, on: bool) -> None:
        if on != self._controller.is_on(option):  # otherwise `show_state` ticked the box, not the user
            self._actions.toggle(option, on)

    def show_state(self) -> None:
        controller = self._controller
        health, sentence = controller.health
        self.health.setText(sentence)
        if health != self._shown_health:
            self._shown_health = health
            self.icon.setPixmap(health_icon(health, mask=False).pixmap(_ICON_PIXELS, _ICON_PIXELS))
        self.subtitle.setText(without_backticks(self._subtitle()))

        set_up = controller.pulse.set_up
        self.start.setVisible(controller.trouble is not None)
        self.fix.setVisible(not controller.demo)
        self.undo.setVisible(bool(set_up and set_up.can_undo))
        for option, box in self.switches.items():
            box.setChecked(controller.is_on(option))

    def _subtitle(self) -> str:
        if self._controller.demo:
            return _DEMO
        set_up = self._controller.pulse.set_up
        return set_up.sentence if set_up else ""
