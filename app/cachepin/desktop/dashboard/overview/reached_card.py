"""The last times that a plan's limit was reached: by what, and what would have made it last."""

import time

from PySide6.QtWidgets import QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.overview.limit_card import who_used_it
from cachepin.desktop.dashboard.summary import ReachedLimit
from cachepin.desktop.widgets.layouts import card, column, holding
from cachepin.desktop.widgets.makers import label
from cachepin.savings.lasting import what_would_have_made_it_last


class ReachedCard(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._reached: list[ReachedLimit] = []
        self.lines = label()
        holding(self, column(card(label("When you reached a limit", role="heading"), self.lines)))
        controller.changed.connect(self._show)
        self._show()

    def show_reached(self, reached: list[ReachedLimit]) -> None:
        self._reached = reached
        self._show()

    def _show(self) -> None:
        self.lines.setText("\n".join(map(self._line, self._reached)))
        self.setHidden(not self._reached)

    def _line(self, reached: ReachedLimit) -> str:
        window = reached.window
        plan = self._controller.plan
        sentences = (
            f"{window.name.label}, on {time.strftime('%d %b at %H:%M', time.localtime(window.reached_at))}.",
            who_used_it(reached.takers, reached.largest_title),
            what_would_have_made_it_last(window, plan) if plan else None,
        )
        return " ".join(filter(None, sentences))
