"""Answers in order: how near is a limit, what should I do, what is going on now, and where did it go?"""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest

from PySide6.QtWidgets import QWidget

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.dashboard.overview.limit_card import LimitCard
from cachepin.desktop.dashboard.overview.live_card import LiveCard
from cachepin.desktop.dashboard.overview.plan_card import PlanCard
from cachepin.desktop.dashboard.overview.reached_card import ReachedCard
from cachepin.desktop.dashboard.overview.result_card import ResultCard
from cachepin.desktop.dashboard.overview.usage_card import UsageCard
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import SPACE, Stretch, card, column, holding, row, scrolling
from cachepin.desktop.widgets.makers import Prose
from cachepin.diagnosis.causes import Cause

_ROWS_OF_LIMITS = 3
_NO_HISTORY = (
    "Use Claude Code, and its sessions appear here within a second; that needs no set-up. "
    "For simulated traffic, run `cachepin demo`."
)


class OverviewPage(QWidget):
    def __init__(
        self,
        controller: Controller,
        actions: Actions,
        open_behind: Callable[[Focus | Cause], object],
        open_session: Callable[[str], object],
    ) -> None:
        super().__init__()
        self.limits = [LimitCard(open_behind) for _ in range(2 * _ROWS_OF_LIMITS)]
        self.result = ResultCard(controller, actions)
        self.plan = PlanCard(controller, partial(actions.take_steps, show_result=self._show_click))
        self.live = LiveCard(controller, actions, open_session)
        self.reached = ReachedCard(controller)
        self.usage = UsageCard(open_behind)
        self._welcome = card(Prose(_NO_HISTORY))
        self.usage.hide()
        self._welcome.hide()

        pairs = zip(self.limits[::2], self.limits[1::2], strict=True)
        limits = [row(Stretch(left), Stretch(right)) for left, right in pairs]
        cards = column(*limits, self._welcome, self.result, self.plan, self.live, self.reached, self.usage, SPACE)
        holding(self, column(scrolling(cards)))

    def _show_click(self, click: Proposal) -> None:
        self.result.show_click(click)
        if click.changes:
            self.plan.hide_until_replayed()

    def show_summary(self, summary: Summary) -> None:
        for limit_card, shown in zip_longest(self.limits, summary.limits[: len(self.limits)]):
            limit_card.show_limit(shown)
        self._welcome.setVisible(not summary.has_history)
        self.usage.setVisible(summary.has_history)
        self.reached.show_reached(summary.reached)
        self.result.show_summary(summary)
        self.plan.show_billing(pays_per_token=summary.pays_per_token)
        self.usage.show_summary(summary)
