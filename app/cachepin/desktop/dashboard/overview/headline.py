"""The figures for the chosen period."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QMargins, QSize, Qt
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import label, named, tooltip
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import CostPart, Measure
from cachepin.usage.totals import Totals

_NOTHING = "—"
_MARGINS = QMargins(12, 6, 8, 6)
_NARROWEST_TILE = 130


@dataclass(frozen=True)
class Figure:
    value: str
    detail: str


class Tile(QPushButton):
    def __init__(self, title: str, opened: Callable[[], object]) -> None:
        super().__init__()
        named(self, title)
        self.heading = label(title, role="muted", wrap=False)
        self.figure = label("…", role="figure", wrap=False)
        self.detail = label(role="muted", wrap=False)
        for line in (self.heading, self.figure, self.detail):
            line.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._lines = column(self.heading, self.figure, self.detail, spacing=0)
        holding(self, self._lines, _MARGINS)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: opened())

    def sizeHint(self) -> QSize:
        return self._lines.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(_NARROWEST_TILE, self.sizeHint().height())

    def show_figure(self, figure: Figure) -> None:
        self.figure.setText(figure.value)
        self.detail.setText(figure.detail)
        description = f"{figure.value}, {figure.detail}"
        self.setAccessibleDescription(description)
        self.setToolTip(tooltip(description))


class Headline(QWidget):
    def __init__(self, open_sessions: Callable[[Focus], object], open_losses: Callable[[], object]) -> None:
        super().__init__()
        self.spent = Tile("Spent", lambda: open_sessions(Focus("")))
        self.hit_ratio = Tile("Hit ratio", lambda: open_sessions(Focus("")))
        self.saved = Tile("Saved by caching", lambda: open_sessions(Focus.on_a_part(CostPart.READS)))
        self.lost = Tile("Lost to rebuilds", open_losses)
        self.keep_warm = Tile("Keep-warm, net", lambda: open_sessions(Focus("With refreshes", only_refreshed=True)))
        tiles = (self.spent, self.hit_ratio, self.saved, self.lost, self.keep_warm)
        holding(self, row(*map(Stretch, tiles)))
        self.keep_warm.hide()

    def show_summary(self, summary: Summary) -> None:
        totals = summary.report.totals
        in_dollars = summary.report.measure is Measure.DOLLARS
        self.spent.heading.setText("Spent" if in_dollars and not summary.subscriber else "Used")
        self._show_keep_warm(totals)
        if not totals.requests:
            for tile in (self.hit_ratio, self.spent, self.saved, self.lost):
                tile.show_figure(Figure(_NOTHING, "no requests"))
            return
        self.spent.show_figure(_spent(summary))
        self.hit_ratio.show_figure(_hit_ratio(totals, summary.before))
        saved = totals.saved_usd if in_dollars else None
        self.saved.show_figure(_amount(totals.cache_read_tokens, saved, summary.subscriber, "not read again"))
        self.lost.show_figure(_lost(summary))

    def _show_keep_warm(self, totals: Totals) -> None:
        self.keep_warm.setVisible(totals.refreshes > 0)
        net = formatting.dollars(totals.avoided_usd - totals.refresh_usd)
        self.keep_warm.show_figure(Figure(net, f"{formatting.counted(totals.avoided_rebuilds, 'rebuild')} avoided"))
        self.keep_warm.setToolTip(tooltip(totals.keep_warm_result))


def _hit_ratio(totals: Totals, before: Totals | None) -> Figure:
    requests = formatting.counted(totals.requests, "request")
    if totals.hit_ratio is None:
        return Figure(_NOTHING, f"{formatting.NOT_REPORTED}, {requests}")
    was = f"; was {formatting.percent(before.hit_ratio)}" if before and before.hit_ratio is not None else ""
    return Figure(formatting.percent(totals.hit_ratio), requests + was)


def _spent(summary: Summary) -> Figure:
    totals = summary.report.totals
    measure = summary.report.measure
    if totals.all_tokens is None:
        return Figure(_NOTHING, formatting.NOT_REPORTED)
    tokens = formatting.short_tokens(totals.all_tokens)
    if measure is Measure.TOKENS:
        figure = Figure(tokens, "tokens on a local server" if totals.local_requests else "tokens, unpriced")
    elif summary.subscriber:
        figure = Figure(tokens, f"tokens, {totals.spent} at list price")
    else:
        figure = Figure(totals.spent, f"{tokens} tokens")
    before = measure.amount(summary.before) if summary.before else 0
    if not before:
        return figure
    return Figure(figure.value, f"{figure.detail}; {measure.amount(totals) / before - 1:+.0%} on the period before")


def _lost(summary: Summary) -> Figure:
    totals = summary.report.totals
    if totals.hit_ratio is None and not totals.rebuilds:
        return Figure(_NOTHING, formatting.NOT_REPORTED)
    rebuilds = formatting.counted(totals.rebuilds, "rebuild")
    tokens = formatting.short_tokens(totals.lost_tokens)
    if not totals.rebuilds:
        return Figure("None", "no rebuilds")
    if totals.lost_seconds is not None:
        return Figure(totals.lost, f"of waiting, in {rebuilds}")
    if totals.unpriced_rebuilds == totals.rebuilds:
        return Figure(tokens, f"tokens in {rebuilds}, unpriced")
    if summary.subscriber:
        return Figure(tokens, f"tokens, {totals.lost} at list price")
    return Figure(totals.lost, f"{tokens} tokens in {rebuilds}")


def _amount(tokens: int | None, usd: float | None, on_a_plan: bool, without_price: str) -> Figure:
    """Dollars lead only for those who pay by the token."""
    if tokens is None:
        return Figure(_NOTHING, formatting.NOT_REPORTED)
    count = formatting.short_tokens(tokens)
    if usd is None:
        return Figure(count, f"tokens {without_price}")
    if on_a_plan:
        return Figure(count, f"tokens, {formatting.dollars(usd)} at list price")
    return Figure(formatting.dollars(usd), f"{count} tokens read")
