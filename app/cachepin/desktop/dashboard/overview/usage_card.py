"""What was used in the period, and where it went."""

from collections.abc import Callable

from PySide6.QtWidgets import QSizePolicy, QTabBar, QWidget

from cachepin.desktop.dashboard import figures
from cachepin.desktop.dashboard.overview.breakdown import Breakdown, shares
from cachepin.desktop.dashboard.overview.day_plot import DayPlot
from cachepin.desktop.dashboard.overview.share_table import ShareTable
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.legend import Legend, LegendEntry
from cachepin.desktop.widgets.makers import Prose, label, named, show_text
from cachepin.diagnosis.causes import Cause
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import Measure
from cachepin.usage.groups import Grouping
from cachepin.usage.totals import Totals

_PLOT_HEIGHT = 180
_LOST = LegendEntry("■", "Lost to rebuilds", lambda theme: theme.loss)


class UsageCard(QWidget):
    def __init__(self, open_behind: Callable[[Focus | Cause], object]) -> None:
        super().__init__()
        self._summary: Summary | None = None
        self.total = label(role="heading", wrap=False)
        self.details = label(role="muted")
        self.breakdowns = named(QTabBar(drawBase=False, expanding=False, usesScrollButtons=False), "Group by")
        self.breakdowns.setProperty("role", "small")
        for breakdown in Breakdown:
            self.breakdowns.addTab(breakdown.label)
        self.table = ShareTable()
        self.days = DayPlot()
        self.days.setFixedHeight(_PLOT_HEIGHT)
        self.days.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.legend = Legend()
        self.caveats = Prose(role="muted")

        table = column(self.breakdowns, self.table, SPACE, spacing=0)
        plot = column(self.legend, self.days, SPACE, spacing=4)
        self._evidence = holding(QWidget(), row(Stretch(table, 5), Stretch(plot, 3), spacing=18))
        heading = row(self.total, Stretch(self.details), spacing=12)
        holding(self, column(card(heading, self._evidence, self.caveats, spacing=8)))
        self.table.opened.connect(open_behind)
        self.days.opened.connect(lambda day: open_behind(Focus.on_a_group(Grouping.DAY, day)))
        self.breakdowns.currentChanged.connect(self._show_table)

    def group_by(self, breakdown: Breakdown) -> None:
        self.breakdowns.setCurrentIndex(list(Breakdown).index(breakdown))

    def show_summary(self, summary: Summary) -> None:
        self._summary = summary
        totals = summary.report.totals
        self.total.setText(_total(summary))
        self.details.setText(" · ".join(_details(summary)) if totals.requests else "")
        show_text(self.caveats, _caveats(summary))
        self._evidence.setVisible(totals.requests > 0)
        self._offer(Breakdown.CAUSE, bool(summary.causes))
        self._offer(Breakdown.SOURCE, len(summary.sources) > 1)
        by_day = LegendEntry("■", f"{summary.measured} by day", lambda theme: theme.bar)
        self.legend.show_entries([by_day, _LOST] if totals.rebuilds else [by_day])
        self.days.show_days(summary.groups[Grouping.DAY], summary.days, summary.report.measure)
        self._show_table()

    def _offer(self, breakdown: Breakdown, is_of_use: bool) -> None:
        index = list(Breakdown).index(breakdown)
        if self.breakdowns.isTabVisible(index) != is_of_use:  # a call that changes nothing cancels Qt's new layout
            self.breakdowns.setTabVisible(index, is_of_use)
            self.breakdowns.updateGeometry()

    def _show_table(self) -> None:
        if self._summary:
            breakdown = list(Breakdown)[self.breakdowns.currentIndex()]
            self.table.show_shares(shares(self._summary, breakdown), self._summary.measured)


def _is_spending(summary: Summary) -> bool:
    return summary.report.measure is Measure.DOLLARS and not summary.subscriber


def _amount(totals: Totals, summary: Summary) -> str:
    if _is_spending(summary):
        return figures.used(totals, Measure.DOLLARS)
    if totals.all_tokens is None:
        return f"tokens {formatting.NOT_REPORTED}"
    return f"{formatting.short_tokens(totals.all_tokens)} tokens"


def _total(summary: Summary) -> str:
    totals = summary.report.totals
    if not totals.requests:
        return "No requests in this period"
    if totals.all_tokens is None:
        return f"Use is {formatting.NOT_REPORTED}"
    return f"{'Spent' if _is_spending(summary) else 'Used'} {_amount(totals, summary)}"


def _details(summary: Summary) -> list[str]:
    totals = summary.report.totals
    details = [formatting.counted(totals.requests, "request")]
    if totals.hit_ratio is None:
        details.append(f"cache use {formatting.NOT_REPORTED}")
    else:
        details.append(f"{formatting.percent(totals.hit_ratio)} read from the cache")
    if totals.rebuilds:
        lost = f"{formatting.short_tokens(totals.lost_tokens)} tokens" if summary.subscriber else figures.lost(totals)
        details.append(f"{lost} lost to {formatting.counted(totals.rebuilds, 'rebuild')}")
    if summary.before and summary.before.requests:
        details.append(f"{_amount(summary.before, summary)} in the period before")
    return details


def _caveats(summary: Summary) -> str:
    sentences = list(summary.report.totals.caveats)
    if summary.subscriber and summary.report.measure is Measure.DOLLARS:
        sentences.insert(0, "Your plan does not bill list prices; they only compare one use with another.")
    if summary.damaged_lines:
        sentences.append(f"{formatting.counted(summary.damaged_lines, 'damaged transcript line')} skipped.")
    return " ".join(sentences)
