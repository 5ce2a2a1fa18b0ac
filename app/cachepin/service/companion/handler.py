"""Answers the companion."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import msgspec

from cachepin.claude_code.changes.companion_limits import UNDER_A_GUARD
from cachepin.config.paths import Home
from cachepin.config.stores.price_list import CurrentPrices
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.ledger.write.backlog import Seen
from cachepin.messages.caller import MAIN
from cachepin.messages.versions import version_numbers
from cachepin.servers.server import UNSEEN
from cachepin.service.companion import session_line
from cachepin.service.companion.body_fixes import BodyFixes
from cachepin.service.companion.caches import SPEED, Cache, caches_in
from cachepin.service.companion.observations import as_exchange, plan_use, seen_in
from cachepin.service.companion.ordering import Ordering
from cachepin.service.companion.protocol import PROTOCOL, CallKind, CompanionReply, Report, ReportedCall, read_report
from cachepin.service.companion.spending import SpendingGuard
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed

_TOO_LARGE = "A conversation has grown past 4 MB, which the companion cannot fix in place. `cachepin run` can."
_RESTART = "cachepin has been upgraded. Restart this session (`claude --continue`) to get the new companion."


class _OfAnyVersion(msgspec.Struct):
    session: str


class CompanionHandler:
    def __init__(
        self,
        home: Home,
        port: int,
        options: LiveOptions,
        feed: StatusFeed,
        replies: dict[str, dict[str, str]],
        record: Callable[[Seen], None],
    ) -> None:
        self._options = options
        self._feed = feed
        self._replies = replies
        self._record = record
        self._prices = CurrentPrices(home)
        self._fixes = BodyFixes(home, port, replies)
        self.guard = SpendingGuard(home, options, feed)
        self._ordering = Ordering(home, options, self.guard, self._prices)
        self._one_order_at_a_time = threading.Lock()
        self._told_to_restart: set[str] = set()

    def fix(self, body: bytes, facts: Mapping[str, str]) -> bytes:
        """Empty where the body stays as it is."""
        rewrite = self._fixes.fix(body, facts, self._options.current.switches)
        if rewrite.fault:
            self._feed.fault("fix", rewrite.fault)
        return b"" if rewrite.body == body else rewrite.body

    def hear(self, protocol: str | None, body: bytes) -> CompanionReply | None:
        """None has a companion of another version stand aside."""
        if protocol != PROTOCOL:
            is_older = version_numbers(protocol or "") < version_numbers(PROTOCOL)
            return self._tell_to_restart(body) if is_older else None
        try:
            report, problems = read_report(body)
        except BAD_JSON as error:
            self._feed.fault("report", f"A report of the companion cannot be read: {error}.")
            raise
        if problems:
            fault = f"Part of a report of Claude Code {report.client} cannot be read, so its caches are not refreshed"
            self._feed.fault("report", f"{fault} ({problems[0]}).")
        return self._answer(report, may_order=not problems)

    def _tell_to_restart(self, body: bytes) -> CompanionReply | None:
        session = msgspec.json.decode(body, type=_OfAnyVersion).session
        if session in self._told_to_restart:
            return None
        self._told_to_restart.add(session)
        self._feed.notice("Sessions that began before cachepin was upgraded have no companion until they restart.")
        return CompanionReply(say=[_RESTART], line=_RESTART)

    def _answer(self, report: Report, *, may_order: bool) -> CompanionReply:
        reply = CompanionReply(may_hold=self._options.current.hold_lapsed_prompt)
        self._take_calls(report)
        if report.met_too_large_a_body:
            self._feed.notice(_TOO_LARGE)
        if report.fix:
            reply.verdict = self._fixes.verdict(report.fix.origin, report.fix.model, report.project)
        try:
            with self._one_order_at_a_time:
                self._ordering.review(report)
            if not report.fix and not report.ended:  # where a request is waiting, the next report will do
                self._tend_caches(report, reply, may_order=may_order)
                self._feed.fault("companion", None)
        except CachepinError as error:
            self._feed.fault("companion", f"{error} Meanwhile no cache is refreshed.")
        return reply

    def _take_calls(self, report: Report) -> None:
        exchanges = []
        for call in report.calls:
            server = self._fixes.server_of(call.send)
            if call.kind is CallKind.STEP and call.send and call.usage and server is not UNSEEN:
                self._replies[server.address][call.send.model] = call.model
                server = self._fixes.server_of(call.send)  # which this reply may have changed
            if call.kind is CallKind.STEP and call.send is None:
                self._feed.notice(f"A session hides its requests from the companion. {UNDER_A_GUARD}")
            exchanges.append(as_exchange(report, call, server, self._expected_gain(call)))
        if exchanges or report.ended or report.listing or report.loaded_tools:
            self._record(seen_in(report, exchanges))

    def _expected_gain(self, call: ReportedCall) -> float | None:
        order = None
        if call.is_ordered:
            with suppress(CachepinError), self._one_order_at_a_time:  # the review that follows names the fault
                order = self.guard.open_order(call.id)
        return order.expected_gain_usd if order else None

    def _tend_caches(self, report: Report, reply: CompanionReply, *, may_order: bool) -> None:
        with self._one_order_at_a_time:
            caches = list(caches_in(report, time.time(), self._fixes.server_of, self._prices))
        main = next((cache for cache in caches if cache.agent == MAIN and cache.state.situation), None)
        if main is not None and report.interactive:
            self._show(report, main, reply)
        with self._one_order_at_a_time:
            if report.interactive:
                reply.say += [text for cache in caches for text in self._ordering.obstacles(report, cache)]
            if may_order:
                self._ordering.order(report, caches, reply)

    def _show(self, report: Report, main: Cache, reply: CompanionReply) -> None:
        subscriber = plan_use(report.rate_limits) is not None
        if self._options.current.session_line:
            reply.line = session_line.session_line(main, subscriber=subscriber)
            wait = session_line.seconds_until_the_line_changes(main)
            if wait is not None:
                reply.wake_within(wait / SPEED)
        if report.hold and reply.may_hold:
            last_request = time.time() - main.state.waited / SPEED
            was_held_already = (report.hold.held_at or 0) / 1000 > last_request
            if not was_held_already:
                reply.hold = session_line.reason_to_hold(main, subscriber=subscriber)
