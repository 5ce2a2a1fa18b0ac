"""One of a plan's limits, or a budget."""

from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar, QWidget

from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import ShownLimit
from cachepin.desktop.widgets.layouts import Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import button, elided_label, label, named
from cachepin.pricing import formatting

_BAR_HEIGHT = 8


class LimitCard(QWidget):
    def __init__(self, open_sessions: Callable[[Focus], object]) -> None:
        super().__init__()
        self._focus = Focus("")
        self.state = label(role="strong", wrap=False)
        self.bar = named(QProgressBar(textVisible=False), "Share used")
        self.bar.setMaximumHeight(_BAR_HEIGHT)
        self.pace = elided_label()
        self.takers = elided_label(role="muted")
        self.open = button("Sessions", lambda: open_sessions(self._focus))
        lines = column(self.pace, self.takers, spacing=0)
        holding(self, column(card(row(self.state, Stretch(self.bar)), row(Stretch(lines), self.open), spacing=2)))
        self.hide()

    def show_limit(self, shown: ShownLimit | None) -> None:
        self.setVisible(shown is not None)
        if shown is None:
            return
        limit, takers = shown.use
        self._focus = Focus(f"{limit.name}, estimated shares", limit=limit.name)
        self.state.setText(limit.state)
        self.bar.setValue(round(min(limit.used, 1) * 100))
        self.pace.setText(f"⚠ {limit.pace}" if limit.deserves_a_warning else limit.pace)
        if not takers:
            self.takers.setText("No session here has used it.")
            return
        rebuilds = formatting.share(sum(taker.share_in_rebuilds for taker in takers))
        largest = f"{formatting.share(takers[0].share)} went to “{shown.largest_title}”"
        self.takers.setText(f"Estimate: {rebuilds} went to rebuilds, and {largest}")
