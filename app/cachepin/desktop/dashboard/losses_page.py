"""Losses ranked by cause, and the largest rebuilds of each."""

import heapq
import time
from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from cachepin.analysis import words
from cachepin.analysis.advice import ADVICE
from cachepin.analysis.rebuilds import Rebuild
from cachepin.desktop.dashboard.data import Summary
from cachepin.desktop.dashboard.table import Row, Table
from cachepin.desktop.widgets import card, column, holding, label, row

MOST_REBUILDS = 100


class LossesPage(QWidget):
    def __init__(self, open_rebuild: Callable[[Rebuild], object]) -> None:
        super().__init__()
        self._summary: Summary | None = None
        self._listed: dict[object, Rebuild] = {}
        self.causes = Table("Losses by cause", {"Cause": 0, "Rebuilds": -9, "Tokens": -8, "Share": -7, "Cost": -10})
        self.rebuilds = Table("Largest rebuilds", {"When": 16, "What happened": 0, "Tokens": -10, "Cost": -9})
        self.advice = label("Loading…")
        left = column((self.causes, 1), card(label("What to do", role="strong"), self.advice))
        hint = label(
            "Double-click a rebuild, or press Enter, to see it in its session. A question mark means inferred.",
            role="muted",
        )
        holding(self, row((left, 2), (column((self.rebuilds, 1), hint), 3)))
        self.causes.picked.connect(self._show_cause)
        self.rebuilds.itemActivated.connect(lambda: open_rebuild(self._listed[self.rebuilds.current_key]))

    def show_summary(self, summary: Summary) -> None:
        self._summary, total = summary, summary.report.totals.lost_tokens
        self.causes.show_rows(
            [
                Row(
                    loss.cause,
                    (
                        loss.cause.label,
                        f"{loss.rebuilds:,}",
                        words.short_tokens(loss.tokens),
                        f"{loss.tokens / total:.0%}",
                        loss.cost,
                    ),
                )
                for loss in summary.losses
            ]
        )
        if summary.losses and self.causes.current_key is None:
            self.causes.mark(summary.losses[0].cause)
        self._show_cause(self.causes.current_key)

    def _show_cause(self, cause: object) -> None:
        rebuilds = (
            (rebuild for rebuild in self._summary.report.rebuilds if rebuild.cause == cause) if self._summary else ()
        )
        largest = heapq.nlargest(MOST_REBUILDS, rebuilds, key=lambda rebuild: rebuild.lost_tokens)
        self._listed = {rebuild.id: rebuild for rebuild in largest}
        self.advice.setText(
            ADVICE[largest[0].cause] if largest else "Nothing: no tokens were lost to rebuilds in this period."
        )
        self.rebuilds.show_rows([Row(rebuild.id, _cells(rebuild)) for rebuild in largest])


def _cells(rebuild: Rebuild) -> tuple[str, ...]:
    when, what = (
        time.strftime("%Y-%m-%d %H:%M", time.localtime(rebuild.started)),
        rebuild.sentence + " (?)" * (not rebuild.certain),
    )
    return when, what, f"{'~' * rebuild.estimated}{rebuild.lost_tokens:,}", rebuild.cost
