"""The figures for the chosen period."""

from PySide6.QtWidgets import QWidget

from cachepin.analysis import words
from cachepin.analysis.totals import Totals
from cachepin.desktop.dashboard.data import Summary
from cachepin.desktop.widgets import card, holding, label, named, row, tooltip

NOTHING = "—"


class Tile:
    def __init__(self, title: str) -> None:
        self.title, self.figure, self.detail = (
            label(title, role="muted", wrap=False),
            label("…", role="figure", wrap=False),
            label(role="muted", wrap=False),
        )
        self.frame = named(card(self.title, self.figure, self.detail, spacing=1), title)
        self.frame.setMinimumWidth(130)

    def show(self, figure: str, detail: str) -> None:
        self.figure.setText(figure)
        self.detail.setText(detail)
        self.frame.setAccessibleDescription(f"{figure}, {detail}")
        self.frame.setToolTip(tooltip(f"{figure}, {detail}"))


class Headline(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.tiles = {
            title: Tile(title) for title in ("Hit ratio", "Spent", "Saved by caching", "Lost to rebuilds", "Plan use")
        }
        self.proof = label()
        self._proof_card = named(card(self.proof), "Before and after the fix")
        holding(self, row(*((tile.frame, 3) for tile in self.tiles.values()), (self._proof_card, 7)))
        for optional in (self.tiles["Plan use"].frame, self._proof_card):
            optional.hide()

    def show_summary(self, summary: Summary) -> None:
        totals, use = summary.report.totals, summary.plan_use
        figures = (
            _figures(totals, summary.subscriber or use is not None)
            if totals.requests
            else [(NOTHING, "no requests")] * 4
        )
        for tile, texts in zip(self.tiles.values(), figures, strict=False):
            tile.show(*texts)
        self.tiles["Plan use"].frame.setVisible(use is not None)
        if use:
            five_hour, seven_day = (
                NOTHING if share is None else f"{share:.0%}" for share in (use.five_hour, use.seven_day)
            )
            self.tiles["Plan use"].show(five_hour, f"of 5 hours; {seven_day} of 7 days")
        self._proof_card.setVisible(summary.proof is not None)
        self.proof.setText("\n".join(summary.proof.lines) if summary.proof else "")


def _figures(totals: Totals, subscriber: bool) -> list[tuple[str, str]]:
    """Dollars lead only for those who pay them."""
    counts = (totals.input_tokens, totals.cache_read_tokens, totals.cache_creation_tokens, totals.output_tokens)
    measured = totals.hit_ratio is not None
    used = None if counts == (None,) * 4 else sum(filter(None, counts))
    requests, rebuilds = words.counted(totals.requests, "request"), words.counted(totals.rebuilds, "rebuild")
    tiles = [(words.percent(totals.hit_ratio), requests) if measured else (NOTHING, f"not reported, {requests}")]
    for tokens, usd, otherwise in (
        (used, totals.cost_usd, "on a local server" if totals.local_requests else "(unpriced)"),
        (totals.cache_read_tokens, totals.saved_usd, "not read again"),
        (
            totals.lost_tokens if measured else None,
            totals.lost_usd,
            f"in {rebuilds}" if totals.lost_seconds is None else f"({totals.lost} of waiting)",
        ),
    ):
        amount = words.short_tokens(tokens or 0)
        if tokens is None:
            tiles.append((NOTHING, words.NOT_REPORTED))
        elif usd is None:
            tiles.append((amount, f"tokens {otherwise}"))
        else:
            dollars = words.dollars(usd)
            tiles.append((amount, f"tokens, {dollars} at list price") if subscriber else (dollars, f"{amount} tokens"))
    return tiles
