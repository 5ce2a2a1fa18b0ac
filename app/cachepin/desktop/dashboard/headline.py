"""The figures for the chosen period."""

from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from cachepin.analysis import words
from cachepin.analysis.totals import Totals
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.layouts import Stretch, card, holding, row
from cachepin.desktop.widgets import label, named, tooltip
from cachepin.messages.exchange import PlanUse

_NOTHING = "—"
_NARROWEST_TILE = 130


@dataclass(frozen=True)
class Figure:
    value: str
    detail: str


class Tile:
    def __init__(self, title: str) -> None:
        self.figure = label("…", role="figure", wrap=False)
        self.detail = label(role="muted", wrap=False)
        heading = label(title, role="muted", wrap=False)
        self.frame = named(card(heading, self.figure, self.detail, spacing=1), title)
        self.frame.setMinimumWidth(_NARROWEST_TILE)

    def show(self, figure: Figure) -> None:
        self.figure.setText(figure.value)
        self.detail.setText(figure.detail)
        description = f"{figure.value}, {figure.detail}"
        self.frame.setAccessibleDescription(description)
        self.frame.setToolTip(tooltip(description))


class Headline(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.hit_ratio = Tile("Hit ratio")
        self.spent = Tile("Spent")
        self.saved = Tile("Saved by caching")
        self.lost = Tile("Lost to rebuilds")
        self.keep_warm = Tile("Keep-warm, net")
        self.plan_use = Tile("Plan use")
        self.comparison = label()
        self._comparison_card = named(card(self.comparison), "Before and after the fix")

        tiles = (self.hit_ratio, self.spent, self.saved, self.lost, self.keep_warm, self.plan_use)
        frames = [Stretch(tile.frame, 3) for tile in tiles]
        holding(self, row(*frames, Stretch(self._comparison_card, 7)))
        self.keep_warm.frame.hide()
        self.plan_use.frame.hide()
        self._comparison_card.hide()

    def show_summary(self, summary: Summary) -> None:
        on_a_plan = summary.subscriber or summary.plan_use is not None
        self._show_totals(summary.report.totals, on_a_plan)

        self._show_keep_warm(summary.report.totals)

        self.plan_use.frame.setVisible(summary.plan_use is not None)
        if summary.plan_use:
            self.plan_use.show(_plan_use(summary.plan_use))

        self._comparison_card.setVisible(summary.before_and_after is not None)
        if summary.before_and_after:
            self.comparison.setText("\n".join(summary.before_and_after.lines))

    def _show_keep_warm(self, totals: Totals) -> None:
        self.keep_warm.frame.setVisible(totals.refreshes > 0)
        net = words.dollars(totals.avoided_usd - totals.refresh_usd)
        self.keep_warm.show(Figure(net, f"{words.counted(totals.avoided_rebuilds, 'rebuild')} avoided"))
        self.keep_warm.frame.setToolTip(tooltip(totals.keep_warm_result))

    def _show_totals(self, totals: Totals, on_a_plan: bool) -> None:
        if not totals.requests:
            for tile in (self.hit_ratio, self.spent, self.saved, self.lost):
                tile.show(Figure(_NOTHING, "no requests"))
            return
        self.hit_ratio.show(_hit_ratio(totals))
        self.spent.show(_spent(totals, on_a_plan))
        self.saved.show(_saved(totals, on_a_plan))
        self.lost.show(_lost(totals, on_a_plan))


def _hit_ratio(totals: Totals) -> Figure:
    requests = words.counted(totals.requests, "request")
    if totals.hit_ratio is None:
        return Figure(_NOTHING, f"{words.NOT_REPORTED}, {requests}")
    return Figure(words.percent(totals.hit_ratio), requests)


def _spent(totals: Totals, on_a_plan: bool) -> Figure:
    counts = (totals.input_tokens, totals.cache_read_tokens, totals.cache_creation_tokens, totals.output_tokens)
    reported = [count for count in counts if count is not None]
    tokens = sum(reported) if reported else None
    without_price = "on a local server" if totals.local_requests else "(unpriced)"
    return _amount(tokens, totals.cost_usd, on_a_plan, without_price)


def _saved(totals: Totals, on_a_plan: bool) -> Figure:
    return _amount(totals.cache_read_tokens, totals.saved_usd, on_a_plan, without_price="not read again")


def _lost(totals: Totals, on_a_plan: bool) -> Figure:
    tokens = None if totals.hit_ratio is None else totals.lost_tokens
    if totals.lost_seconds is None:
        without_price = f"in {words.counted(totals.rebuilds, 'rebuild')}"
    else:
        without_price = f"({totals.lost} of waiting)"
    return _amount(tokens, totals.lost_usd, on_a_plan, without_price)


def _amount(tokens: int | None, usd: float | None, on_a_plan: bool, without_price: str) -> Figure:
    """Dollars lead only for those who pay by the token."""
    if tokens is None:
        return Figure(_NOTHING, words.NOT_REPORTED)
    count = words.short_tokens(tokens)
    if usd is None:
        return Figure(count, f"tokens {without_price}")
    if on_a_plan:
        return Figure(count, f"tokens, {words.dollars(usd)} at list price")
    return Figure(words.dollars(usd), f"{count} tokens")


def _plan_use(use: PlanUse) -> Figure:
    return Figure(_share(use.five_hour), f"of 5 hours; {_share(use.seven_day)} of 7 days")


def _share(share: float | None) -> str:
    return _NOTHING if share is None else f"{share:.0%}"
