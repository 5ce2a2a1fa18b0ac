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
from cachepin.messages.models import ONE_HOUR
from cachepin.messages.versions import version_numbers
from cachepin.savings.actions.compact import COMPACT
from cachepin.servers.server import UNSEEN
from cachepin.service.companion.body_fixes import BodyFixes
from cachepin.service.companion.caches import Cache, caches_in
from cachepin.service.companion.observations import as_exchange, seen_in
from cachepin.service.companion.ordering import Ordering
from cachepin.service.companion.protocol import PROTOCOL, CallKind, CompanionReply, Report, ReportedCall, read_report
from cachepin.service.companion.screen import Screen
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
        self._screen = Screen(home, options, self._prices, self.guard, self._ordering)
        self._one_order_at_a_time = threading.Lock()
        self._latest_reports: dict[str, tuple[float, Report]] = {}
        self._told_to_restart: set[str] = set()

    def fix(self, body: bytes, facts: Mapping[str, str]) -> bytes:
        """Empty where the body stays as it is."""
        rewrite = self._fixes.fix(body, facts, self._options.current.switches)
        if rewrite.fault:
            self._feed.fault("fix", rewrite.fault)
        return b"" if rewrite.body == body else rewrite.body

    def compact(self, session: str) -> None:
        """The session gets the order with its next report. Raises CachepinError with the reason why it would not."""
        with self._one_order_at_a_time:
            if session not in self._latest_reports:
                raise CachepinError("No open session of that name has reported lately. Type /compact in it.")
            _, report = self._latest_reports[session]
            main = _main_of(self._caches_in(report))
            if main is None:
                raise CachepinError("That session is at work, or has no cache at Claude.")
            refusal = self._ordering.refusal(COMPACT, report, main)
            if refusal is not None:
                raise CachepinError(refusal)
            self.guard.consent_to_compact(session, main)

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
                self._remember(report)
                self._ordering.review(report)
            if not report.fix and not report.ended:  # where a request is waiting, the next report will do
                self._tend_caches(report, reply, may_order=may_order)
                self._feed.fault("companion", None)
        except CachepinError as error:
            self._feed.fault("companion", f"{error} Meanwhile no cache is refreshed.")
            if report.command:
                reply.answer = str(error)
        return reply

    def _remember(self, report: Report) -> None:
        """For as long as a cache can be warm."""
        now = time.time()
        recent = {session: one for session, one in self._latest_reports.items() if now - one[0] < ONE_HOUR}
        recent.pop(report.session, None)
        if report.interactive and not report.ended:
            recent[report.session] = (now, msgspec.structs.replace(report, calls=[]))
        self._latest_reports = recent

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
            caches = self._caches_in(report)
            main = _main_of(caches)
            if report.interactive or report.command:
                self._screen.show(report, main, reply)
            if report.hold or report.switch or report.command:
                return  # the user is about to change what an order would rest on, and another report follows
            if report.interactive:
                reply.say += [text for cache in caches for text in self._ordering.obstacles(report, cache)]
            if may_order:
                if main is not None:
                    self._ordering.order_what_was_asked_for(report, main, reply)
                self._ordering.order(report, caches, reply)

    def _caches_in(self, report: Report) -> list[Cache]:
        return list(caches_in(report, time.time(), self._fixes.server_of, self._prices))


def _main_of(caches: list[Cache]) -> Cache | None:
    return next((cache for cache in caches if cache.agent == MAIN), None)
