"""What was used in the period, and where it went."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QSizePolicy, QWidget

from cachepin.desktop.dashboard import figures
from cachepin.desktop.dashboard.overview.breakdown import Breakdown, shares
from cachepin.desktop.dashboard.overview.day_plot import DayPlot
from cachepin.desktop.dashboard.overview.share_table import ShareTable
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row
from cachepin.desktop.widgets.legend import Legend, LegendEntry
from cachepin.desktop.widgets.makers import Choice, Prose, label, named, show_text
from cachepin.diagnosis.causes import Cause
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import Measure
from cachepin.usage.groups import Grouping
from cachepin.usage.model_choice import CAVEAT, largest_choice, model_choices
from cachepin.usage.payments import mixed_payments, payments_in_words
from cachepin.usage.totals import Totals

_PLOT_HEIGHT = 180
_MOST_GAPS = 3
_NO_SECOND_KEY = "and nothing else"
_LOST = LegendEntry("■", "Lost to rebuilds", lambda theme: theme.loss)


class UsageCard(QWidget):
    regrouped = Signal()

    def __init__(self, open_behind: Callable[[Focus | Cause], object]) -> None:
        super().__init__()
        self._summary: Summary | None = None
        self.total = label(role="heading", wrap=False)
        self.details = label(role="muted")
        self.breakdowns = Choice("Group by", Breakdown.PROJECT)
        self.then_by = named(QComboBox(), "Then by")
        self.then_by.addItems([_NO_SECOND_KEY, *(f"then by {one.label.lower()}" for one in Grouping)])
        self.table = ShareTable()
        self.days = DayPlot()
        self.days.setFixedHeight(_PLOT_HEIGHT)
        self.days.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.legend = Legend()
        self.caveats = Prose(role="muted")

        table = column(row(label("By", wrap=False), self.breakdowns, self.then_by, SPACE), self.table, SPACE, spacing=4)
        plot = column(self.legend, self.days, SPACE, spacing=4)
        self._evidence = holding(QWidget(), row(Stretch(table, 5), Stretch(plot, 3), spacing=18))
        heading = row(self.total, Stretch(self.details), spacing=12)
        holding(self, column(card(heading, self._evidence, self.caveats, spacing=8)))
        self.table.opened.connect(open_behind)
        self.days.opened.connect(lambda day: open_behind(Focus.on_a_group(day, Grouping.DAY)))
        self.breakdowns.currentIndexChanged.connect(self._regroup)
        self.then_by.currentIndexChanged.connect(self._regroup)

    @property
    def by(self) -> tuple[Grouping, ...]:
        first = self.breakdowns.chosen.grouping
        second = [None, *Grouping][self.then_by.currentIndex()]
        return tuple(dict.fromkeys(filter(None, (first, second)))) if first else (Grouping.PROJECT,)

    def group_by(self, breakdown: Breakdown, then: Grouping | None = None) -> None:
        self.breakdowns.choose(breakdown)
        self.then_by.setCurrentIndex([None, *Grouping].index(then))

    def _regroup(self) -> None:
        self.then_by.setVisible(self.breakdowns.chosen.grouping is not None)
        self._show_table()
        self.regrouped.emit()

    def show_summary(self, summary: Summary) -> None:
        self._summary = summary
        totals = summary.report.totals
        self.total.setText(_total(summary))
        self.details.setText(" · ".join(_details(summary)) if totals.requests else "")
        self._evidence.setVisible(totals.requests > 0)
        by_day = LegendEntry("■", f"{summary.measured} by day", lambda theme: theme.bar)
        self.legend.show_entries([by_day, _LOST] if totals.rebuilds else [by_day])
        self.days.show_days(summary.by_day, summary.days, summary.report.measure)
        self._show_table()

    def _show_table(self) -> None:
        if self._summary:
            breakdown = self.breakdowns.chosen
            self.table.show_shares(shares(self._summary, breakdown), self._summary.measured)
            show_text(self.caveats, _caveats(self._summary, breakdown))


def _amount(totals: Totals, summary: Summary) -> str:
    if summary.is_spending:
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
    return f"{'Spent' if summary.is_spending else 'Used'} {_amount(totals, summary)}"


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


def _caveats(summary: Summary, breakdown: Breakdown) -> str:
    totals = summary.report.totals
    sentences = []
    choice = largest_choice(model_choices(summary.report.slices), totals)
    if choice and (summary.is_spending or breakdown is Breakdown.CHEAPER):
        sentences += [choice, CAVEAT]
    if mixed_payments(totals):
        sentences.append(f"{payments_in_words(totals)}.")
    elif summary.report.measure is Measure.DOLLARS and not summary.is_spending:
        sentences.append("Your plan does not bill list prices; they only compare one use with another.")
    if len(summary.gaps) > _MOST_GAPS:
        sentences.append(f"{len(summary.gaps)} sources cover only a part of this period. See Export, History, Sources.")
    else:
        sentences += summary.gaps
    sentences += totals.caveats
    if summary.damaged_lines:
        sentences.append(f"{formatting.counted(summary.damaged_lines, 'damaged transcript line')} skipped.")
    return " ".join(sentences)
