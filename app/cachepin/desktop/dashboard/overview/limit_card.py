"""One of a plan's limits, or a budget."""

from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar, QWidget

from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import ShownLimit
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.makers import button, label, named, set_role, show_text
from cachepin.pricing import formatting
from cachepin.usage.limits import Taker

_BAR_HEIGHT = 8
_LONGEST_TITLE = 50


class LimitCard(QWidget):
    def __init__(self, open_sessions: Callable[[Focus], object]) -> None:
        super().__init__()
        self._focus = Focus("")
        self.state = label(role="strong")
        self.bar = named(QProgressBar(textVisible=False), "Share used")
        self.bar.setMaximumHeight(_BAR_HEIGHT)
        self.pace = label()
        self.takers = label(role="muted")
        self.open = button("Who used it", lambda: open_sessions(self._focus))
        heading = row(Stretch(self.state), self.open)
        holding(self, column(card(heading, self.bar, self.pace, self.takers, SPACE, spacing=4)))
        self.hide()

    def show_limit(self, shown: ShownLimit | None) -> None:
        self.setVisible(shown is not None)
        if shown is None:
            return
        limit = shown.use.limit
        self._focus = Focus(f"{limit.name}, estimated shares", limit=limit.name)
        self.state.setText(limit.state)
        self.bar.setValue(round(min(limit.used, 1) * 100))
        set_role(self.bar, "alert" if limit.deserves_a_warning else "")
        self.pace.setText(f"⚠ {limit.pace}" if limit.deserves_a_warning else limit.pace)
        self.open.setVisible(bool(shown.use.takers))
        show_text(self.takers, who_used_it(shown.use.takers, shown.largest_title))


def who_used_it(takers: list[Taker], title: str) -> str:
    """`title` is that of the first taker."""
    if not takers:
        return ""
    if len(title) > _LONGEST_TITLE:
        title = f"{title[:_LONGEST_TITLE].rsplit(' ', 1)[0]} …"
    sentence = f"About {formatting.share(takers[0].share)} went to “{title}”"
    in_rebuilds = sum(taker.share_in_rebuilds for taker in takers)
    return f"{sentence}. Rebuilds took {formatting.share(in_rebuilds)}." if in_rebuilds else f"{sentence}."
