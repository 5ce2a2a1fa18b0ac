"""Fills in all that an interactive session shows of its main conversation."""

import time

from cachepin.config.paths import Home
from cachepin.ledger.read.live import is_subscriber
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.resumed import past_of
from cachepin.messages.caller import MAIN
from cachepin.pricing.rates import Prices
from cachepin.savings.actions.refresh import REFRESH
from cachepin.service.companion import moments
from cachepin.service.companion.caches import SPEED, Cache
from cachepin.service.companion.observations import plan_limits, plan_use
from cachepin.service.companion.ordering import Ordering
from cachepin.service.companion.protocol import CompanionReply, Report
from cachepin.service.companion.resumed import resumed_cache
from cachepin.service.companion.session_line import seconds_until_the_line_changes, session_line
from cachepin.service.companion.session_view import SessionView
from cachepin.service.companion.slash_command import SlashCommand
from cachepin.service.companion.spending import SpendingGuard
from cachepin.service.options import LiveOptions


class Screen:
    """For one thread at a time."""

    def __init__(
        self, home: Home, options: LiveOptions, prices: Prices, guard: SpendingGuard, ordering: Ordering
    ) -> None:
        self._home = home
        self._options = options
        self._prices = prices
        self._guard = guard
        self._ordering = ordering
        self._command = SlashCommand(options, guard, ordering)

    def show(self, report: Report, main: Cache | None, reply: CompanionReply) -> None:
        subscriber = plan_use(report.rate_limits) is not None
        # Before its first reply, a session does not know its limits.
        if main is None and (report.resumed or report.command):
            with read_ledger(self._home, priced=False) as ledger:
                subscriber = subscriber or is_subscriber(ledger)
                past = past_of(ledger, report.session)
            if report.resumed:
                main = resumed_cache(report, report.resumed, past, self._prices, time.time())
        view = SessionView(report, main, self._prices, subscriber) if main else None
        if report.command:
            reply.answer = self._command.answer(report, report.command, view, subscriber=subscriber)
        if view is not None:
            self._price_the_moment(view, reply)
        if self._options.current.session_line and reply.menu is None:
            self._show_the_line(report, view, reply)

    def _show_the_line(self, report: Report, view: SessionView | None, reply: CompanionReply) -> None:
        may_be_kept_warm = (
            view is not None
            and self._guard.has_consent(REFRESH, report.session, MAIN)
            and self._ordering.refusal(REFRESH, report, view.cache) is None
        )
        above = self._options.current.session_line_above
        limits = plan_limits(report.rate_limits)
        reply.line, reply.warning = session_line(view, limits, above=above, may_be_kept_warm=may_be_kept_warm)
        wait = seconds_until_the_line_changes(view) if view and (reply.line or reply.warning) else None
        if wait is not None:
            reply.wake_within(wait / SPEED)
        for limit in limits:
            if limit.deserves_a_warning and limit.resets is not None:
                reply.wake_within(limit.resets - limit.seen + 1)

    def _price_the_moment(self, view: SessionView, reply: CompanionReply) -> None:
        options = self._options.current
        report = view.report
        expired = moments.on_an_expired_cache(view, may_compact=options.compact != "off")
        if report.switch and options.warn_before_rebuild:
            reply.question = moments.before_a_switch(view, report.switch)
        elif report.hold and expired and not view.is_given_up and not moments.was_held_already(view, report.hold):
            if options.hold_lapsed_prompt:
                reply.question = expired
                reply.hold = moments.HELD
            elif options.warn_before_rebuild:  # the prompt has come before there was time to show the menu
                reply.say.append(f"This conversation's cache has expired, so this prompt rebuilds {view.rebuild}.")
        elif report.resumed and not report.resumed.was_answered and options.warn_before_rebuild:
            reply.menu = expired
            if view.is_costly and not view.has_expired:
                reply.wake_within((view.state.seconds_left + 0.1) / SPEED)
