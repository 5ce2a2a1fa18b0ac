"""The top of the window: its first sentence, and the controls that apply to every page."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QMenu, QPushButton, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.export import Export
from cachepin.desktop.dashboard.headline import headline
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.history_menu import ChosenExtent, HistoryMenu
from cachepin.desktop.tray.menu import QUICK_SWITCHES
from cachepin.desktop.widgets.icons import app_icon
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, set_role

_ICON_PIXELS = 40
_DEMO = "Simulated traffic to a simulated local server. Switch off the pin, and watch the chart."


class TopBar(QWidget):
    export_chosen = Signal(Export)
    report_wanted = Signal()

    def __init__(self, controller: Controller, actions: Actions, chosen_extent: ChosenExtent) -> None:
        super().__init__()
        self._controller = controller
        self._actions = actions
        icon = QLabel(pixmap=app_icon().pixmap(_ICON_PIXELS, _ICON_PIXELS))
        self.headline = Prose(role="title")
        self.subtitle = Prose(role="muted")
        self.start = button("Start the service", actions.start_service)

        self.exports = QMenu(self)
        for kind in Export:
            self.exports.addAction(kind.label, partial(self._choose_export, kind))
        self._history_menu = HistoryMenu(controller, chosen_extent)
        self.exports.addMenu(self._history_menu)
        self.save_report = button("Save report…", self.report_wanted.emit)
        export = QPushButton("Export")
        export.setMenu(self.exports)

        self.switches: dict[str, QCheckBox] = {}
        if controller.demo:
            for option, title in QUICK_SWITCHES.items():
                self.switches[option] = QCheckBox(title)
                self.switches[option].toggled.connect(partial(self._switched, option))

        text = column(self.headline, self.subtitle, spacing=0)
        controls = [self.start, *self.switches.values(), self.save_report, export]
        holding(self, row(icon, Stretch(text), *controls, spacing=10))

    def _choose_export(self, kind: Export) -> None:
        self.export_chosen.emit(kind)

    def _switched(self, option: str, on: bool) -> None:
        if on != self._controller.is_on(option):  # otherwise `show_state` ticked the box, not the user
            self._actions.toggle(option, on)

    def show_state(self, summary: Summary | None) -> None:
        controller = self._controller
        sentence, needs_the_user = headline(controller, summary)
        self.headline.setText(f"⚠ {sentence}" if needs_the_user else sentence)
        set_role(self.headline, "alert" if needs_the_user else "title")
        self.subtitle.setText(self._subtitle())
        self.start.setVisible(controller.trouble is not None)
        for option, box in self.switches.items():
            box.setChecked(controller.is_on(option))

    def _subtitle(self) -> str:
        if self._controller.demo:
            return _DEMO
        set_up = self._controller.pulse.set_up
        return set_up.sentence if set_up else ""
