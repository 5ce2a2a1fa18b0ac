"""Answers in order: what did I use, where did it go, what was avoidable, and what do I do now?"""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QTabBar, QWidget

from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.cost_plot import CostPlot
from cachepin.desktop.dashboard.overview.bar_list import Bar, BarList
from cachepin.desktop.dashboard.overview.headline import Headline
from cachepin.desktop.dashboard.overview.limit_card import LimitCard
from cachepin.desktop.dashboard.overview.plan_card import PlanCard
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import Stretch, card, column, holding, row, scrolling
from cachepin.desktop.widgets.makers import Prose, label, named, show_text
from cachepin.diagnosis.causes import Cause
from cachepin.usage.cost_parts import CostPart, Measure
from cachepin.usage.groups import Grouping
from cachepin.usage.rebuilds import CauseTotals

_GROUPINGS = (Grouping.PROJECT, Grouping.MODEL, Grouping.AGENT, Grouping.SOURCE)
_MOST_LIMITS = 4
_MOST_DATE_LABELS = 4
_LOWEST_PLOT = 110
_ABOUT_REBUILDS = "All that the rebuilt tokens cost. What was lost is this, less what reading them would have cost."
_NO_HISTORY = (
    "No requests yet. Use Claude Code, and its sessions appear here within a second; no set-up is needed. "
    "For simulated traffic, run `cachepin demo`."
)


class OverviewPage(QWidget):
    def __init__(
        self,
        controller: Controller,
        actions: Actions,
        open_sessions: Callable[[Focus], object],
        open_losses: Callable[[Cause | None], object],
    ) -> None:
        super().__init__()
        self._summary: Summary | None = None

        self.news = Prose()
        self.limits = [LimitCard(open_sessions) for _ in range(_MOST_LIMITS)]
        self.headline = Headline(open_sessions, partial(open_losses, None))
        self.parts_heading = label(role="strong", wrap=False)
        self.parts = BarList("What the cost is made of")
        self.grouping = named(QTabBar(drawBase=False, expanding=False), "Group by")
        self.groups = BarList("Where it went")
        self.days = CostPlot("Cost by day", _MOST_DATE_LABELS)
        self.causes_heading = label(role="strong")
        self.causes = BarList("Losses by cause")
        self.plan = PlanCard(controller, actions)
        self._lay_out()

        self.parts.opened.connect(lambda part: open_sessions(Focus.on_a_part(part)))
        self.groups.opened.connect(open_sessions)
        self.days.opened.connect(lambda day: open_sessions(Focus.on_a_group(Grouping.DAY, day)))
        self.causes.opened.connect(open_losses)
        self.grouping.currentChanged.connect(self._show_groups)

    def _lay_out(self) -> None:
        for grouping in _GROUPINGS:
            self.grouping.addTab(grouping.label)
        self.grouping.setProperty("role", "small")
        self.days.setMinimumHeight(_LOWEST_PLOT)
        self.days.setSizePolicy(self.parts.sizePolicy())
        where = row(
            Stretch(card(self.parts_heading, Stretch(self.parts), spacing=2), 9),
            Stretch(card(self.grouping, Stretch(self.groups), spacing=2), 10),
            Stretch(card(label("By day", role="strong"), Stretch(self.days), spacing=2), 7),
        )
        causes = card(self.causes_heading, Stretch(self.causes), spacing=2)
        what_now = row(Stretch(causes, 5), Stretch(self.plan, 8))
        self._figures = holding(QWidget(), column(Stretch(where, 1), Stretch(what_now, 1)))
        limits = column(row(*map(Stretch, self.limits[:2])), row(*map(Stretch, self.limits[2:])))
        page = column(limits, self.headline, self.news, Stretch(self._figures, 100), Stretch(None))
        holding(self, column(scrolling(page)))
        self.news.hide()

    def show_summary(self, summary: Summary) -> None:
        self._summary = summary
        for index, limit_card in enumerate(self.limits):
            limit_card.show_limit(summary.limits[index] if index < len(summary.limits) else None)
        self.headline.show_summary(summary)
        show_text(self.news, _news(summary))
        self._figures.setVisible(bool(summary.report.totals.requests))
        self.grouping.setTabVisible(_GROUPINGS.index(Grouping.SOURCE), len(summary.sources) > 1)
        self._show_parts(summary)
        self._show_groups()
        self.days.show_days(summary.days, summary.report.measure)
        self._show_causes(summary)

    def _show_parts(self, summary: Summary) -> None:
        measure = summary.report.measure
        totals = summary.report.totals
        self.parts_heading.setText(summary.measured)
        bars = []
        for part, amount in measure.parts(totals).items():
            if amount > 0:
                hint = _ABOUT_REBUILDS if part is CostPart.REBUILDS else ""
                bars.append(Bar(part, part.label, measure.figure(amount), {part: amount}, hint))
        self.parts.show_bars(bars, measure.amount(totals))

    def _show_groups(self) -> None:
        if self._summary is None:
            return
        report = self._summary.report
        grouping = _GROUPINGS[self.grouping.currentIndex()]
        measure = report.measure
        bars = []
        for one in self._summary.groups[grouping]:
            focus = Focus.on_a_group(grouping, one)
            bars.append(Bar(focus, one.name, measure.figure_of(one.totals), measure.parts(one.totals)))
        self.groups.show_bars(bars, measure.amount(report.totals))

    def _show_causes(self, summary: Summary) -> None:
        measure = summary.report.measure
        self.causes_heading.setText("Lost to rebuilds, by cause" if summary.causes else "Nothing was lost to rebuilds")
        if not summary.causes and summary.report.totals.hit_ratio is None:
            self.causes_heading.setText("This server reports no cache use")
        bars = [_cause_bar(lost, measure) for lost in summary.causes]
        self.causes.show_bars(bars, sum(bar.parts[CostPart.REBUILDS] for bar in bars))


def _cause_bar(lost: CauseTotals, measure: Measure) -> Bar:
    amount = (lost.usd or 0) if measure is Measure.DOLLARS else lost.tokens
    has_a_cost = measure is Measure.DOLLARS or lost.seconds is not None
    figure = lost.cost if has_a_cost else measure.figure(amount)
    return Bar(lost.cause, lost.cause.label, figure, {CostPart.REBUILDS: amount})


def _news(summary: Summary) -> str:
    if not summary.has_history:
        return _NO_HISTORY
    if not summary.report.totals.requests:
        return "No requests in this period."
    lines = summary.before_and_after.lines if summary.before_and_after else []
    return " ".join([*lines, *(receipt.sentence for receipt in summary.receipts)])
