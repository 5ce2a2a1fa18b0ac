"""Answers the companion."""

import threading
import time
from collections.abc import Callable, Mapping

from cachepin.config.paths import Home
from cachepin.control.prices import LightPrices
from cachepin.errors import CachepinError
from cachepin.ledger.store import Observations
from cachepin.messages.caller import MAIN
from cachepin.servers.server import UNSEEN
from cachepin.service.companion import session_line
from cachepin.service.companion.caches import SPEED, Cache, caches_in
from cachepin.service.companion.in_place import InPlaceFixes
from cachepin.service.companion.observations import as_exchange, observations_in, plan_use
from cachepin.service.companion.refresher import Refresher
from cachepin.service.companion.reports import CallKind, Orders, Report
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed

_TOO_LARGE = "A conversation has grown past 4 MB, which the companion cannot fix in place. `cachepin run` can."


class Desk:
    def __init__(
        self,
        home: Home,
        port: int,
        options: LiveOptions,
        feed: StatusFeed,
        replies: dict[str, dict[str, str]],
        record: Callable[[Observations], None],
    ) -> None:
        self._options = options
        self._feed = feed
        self._replies = replies
        self._record = record
        self._prices = LightPrices(home)
        self._fixes = InPlaceFixes(home, port, replies)
        self.refresher = Refresher(home, feed, self._prices)
        self._one_refresh_at_a_time = threading.Lock()

    def fix(self, body: bytes, facts: Mapping[str, str]) -> bytes:
        """Empty where the body stays as it is."""
        rewrite = self._fixes.fix(body, facts, self._options.current.switches)
        if rewrite.fault:
            self._feed.fault("fix", rewrite.fault)
        return b"" if rewrite.body == body else rewrite.body

    def answer(self, report: Report) -> Orders:
        orders = Orders(may_hold=self._options.current.hold_lapsed_prompt)
        self._take_calls(report)
        if report.met_too_large_a_body:
            self._feed.notice(_TOO_LARGE)
        with self._one_refresh_at_a_time:
            self.refresher.review(report, orders)
        if report.fix:  # a request is waiting, so all else is left to the report that follows it
            orders.verdict = self._fixes.verdict(report.fix.origin, report.fix.model, report.project)
        elif not report.ended:
            try:
                self._tend_caches(report, orders)
                self._feed.fault("companion", None)
            except CachepinError as error:
                self._feed.fault("companion", f"{error} Meanwhile no cache is refreshed.")
        return orders

    def _take_calls(self, report: Report) -> None:
        exchanges = []
        for call in report.calls:
            server = self._fixes.server_of(call.send)
            if call.kind is CallKind.STEP and call.send and call.usage and server is not UNSEEN:
                self._replies[server.address][call.send.model] = call.model
                server = self._fixes.server_of(call.send)  # which this reply may have changed
            exchanges.append(as_exchange(report, call, server))
        if exchanges or report.ended:
            self._record(observations_in(report, exchanges))

    def _tend_caches(self, report: Report, orders: Orders) -> None:
        options = self._options.current
        with self._one_refresh_at_a_time:
            caches = list(caches_in(report, time.time(), self._fixes.server_of, self._prices))
            self.refresher.order(report, caches, options, orders)
        main = next((cache for cache in caches if cache.agent == MAIN and cache.situation), None)
        if main is not None and report.interactive:
            self._show(report, main, orders)

    def _show(self, report: Report, main: Cache, orders: Orders) -> None:
        subscriber = plan_use(report.rate_limits) is not None
        if self._options.current.session_line:
            orders.line = session_line.session_line(main, subscriber=subscriber)
            wait = session_line.seconds_until_the_line_changes(main)
            if wait is not None:
                orders.wake_within(wait / SPEED)
        if report.hold and orders.may_hold:
            last_request = time.time() - main.waited / SPEED
            was_held_already = (report.hold.held_at or 0) / 1000 > last_request
            if not was_held_already:
                orders.hold = session_line.reason_to_hold(main, subscriber=subscriber)
