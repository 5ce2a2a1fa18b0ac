"""The causes of rebuilds, ranked by what they cost, and the largest rebuilds of each."""

import heapq
import time
from collections.abc import Callable, Hashable

from PySide6.QtWidgets import QWidget

from cachepin.analysis import words
from cachepin.analysis.rebuilds import CauseTotals, Rebuild
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.dashboard.table import Column, Row, Table
from cachepin.desktop.layouts import Stretch, card, column, holding, row
from cachepin.desktop.widgets import label

MOST_REBUILDS = 100
"""The table is refilled after each request, so it is kept short. The export has them all."""

_HINT = "Double-click a rebuild, or press Enter, to see it in its session. A question mark means inferred."
_CAUSE_COLUMNS = (
    Column("Cause"),
    Column("Rebuilds", 9, figures=True),
    Column("Tokens", 8, figures=True),
    Column("Share", 7, figures=True),
    Column("Cost", 10, figures=True),
)
_REBUILD_COLUMNS = (
    Column("When", 16),
    Column("What happened"),
    Column("Tokens", 10, figures=True),
    Column("Cost", 9, figures=True),
)


class LossesPage(QWidget):
    def __init__(self, open_rebuild: Callable[[Rebuild], object]) -> None:
        super().__init__()
        self._open_rebuild = open_rebuild
        self._all_rebuilds: list[Rebuild] = []
        self._listed_by_id: dict[Hashable, Rebuild] = {}
        self.causes = Table("Losses by cause", _CAUSE_COLUMNS)
        self.rebuilds = Table("Largest rebuilds", _REBUILD_COLUMNS)
        self.advice = label("Loading…")

        left = column(Stretch(self.causes), card(label("What to do", role="strong"), self.advice))
        right = column(Stretch(self.rebuilds), label(_HINT, role="muted"))
        holding(self, row(Stretch(left, 2), Stretch(right, 3)))
        self.causes.picked.connect(self._show_cause)
        self.rebuilds.itemActivated.connect(self._open_selected)

    def show_summary(self, summary: Summary) -> None:
        self._all_rebuilds = summary.report.rebuilds
        all_lost_tokens = summary.report.totals.lost_tokens
        self.causes.show_rows([_cause_row(totals, all_lost_tokens) for totals in summary.causes])
        if summary.causes and self.causes.current_key is None:
            self.causes.select_quietly(summary.causes[0].cause)
        self._show_cause(self.causes.current_key)

    def _show_cause(self, cause: Hashable | None) -> None:
        rebuilds = [rebuild for rebuild in self._all_rebuilds if rebuild.cause == cause]
        largest = heapq.nlargest(MOST_REBUILDS, rebuilds, key=lambda rebuild: rebuild.lost_tokens)
        self._listed_by_id = {rebuild.id: rebuild for rebuild in largest}
        if largest:
            self.advice.setText(largest[0].advice.text)
        else:
            self.advice.setText("Nothing: no tokens were lost to rebuilds in this period.")
        self.rebuilds.show_rows([_rebuild_row(rebuild) for rebuild in largest])

    def _open_selected(self) -> None:
        self._open_rebuild(self._listed_by_id[self.rebuilds.current_key])


def _cause_row(totals: CauseTotals, all_lost_tokens: int) -> Row:
    cells = (
        totals.cause.label,
        f"{totals.rebuilds:,}",
        words.short_tokens(totals.tokens),
        f"{totals.tokens / all_lost_tokens:.0%}",
        totals.cost,
    )
    return Row(totals.cause, cells)


def _rebuild_row(rebuild: Rebuild) -> Row:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(rebuild.started))
    what = rebuild.sentence
    if not rebuild.certain:
        what += " (?)"
    tokens = f"{rebuild.lost_tokens:,}"
    if rebuild.estimated:
        tokens = f"~{tokens}"
    return Row(rebuild.id, (when, what, tokens, rebuild.cost))
