"""Turns a report into what the ledger stores."""

import time

from msgspec.structs import replace

from cachepin.ledger.write.backlog import Seen
from cachepin.messages.caller import AUXILIARY, COMPACTION, MAIN
from cachepin.messages.exchange import CLIENT_LEFT, SUBSCRIPTION, AgentFacts, Exchange, SessionFacts, SubscriptionUse
from cachepin.messages.failures import WindowName
from cachepin.messages.listing import Listing, Use, used_by_calling
from cachepin.messages.usage import Usage
from cachepin.messages.waiting import waiting_after
from cachepin.servers.server import UNSEEN, Server
from cachepin.service.companion.lean import items_in
from cachepin.service.companion.protocol import CallKind, RateLimit, Report, ReportedCall
from cachepin.usage.limits import Limit

_REQUEST_CLASSES = {CallKind.SIDE: AUXILIARY, CallKind.COMPACTION: COMPACTION, CallKind.REFRESH: AUXILIARY}


def status_of(call: ReportedCall) -> int:
    if call.send is not None:
        return call.send.status or CLIENT_LEFT
    return 200 if call.usage and call.usage.prompt else CLIENT_LEFT  # an organisation's guard hides the request


def as_exchange(report: Report, call: ReportedCall, server: Server, expected_gain_usd: float | None) -> Exchange:
    status = status_of(call)
    usage = Usage()
    if call.usage and call.usage.prompt and status < 300:
        usage = call.usage.as_usage(report.lifetime_after(call.after or call))
        if call.send is not None:
            usage = replace(usage, fast=call.send.fast, us_only=call.send.us_only)
    is_seen = server is not UNSEEN
    return Exchange(
        on_wire=False,
        session=report.session,
        agent=call.agent,
        started=call.started,
        duration=(call.ended_at - call.started_at) / 1000,
        first_token=(call.first_chunk_at - call.started_at) / 1000 if call.first_chunk_at else None,
        status=status,
        model=call.model,
        requested_model=call.send.model if call.send else None,
        request_id=call.send.request_id if call.send else None,
        request_class=_REQUEST_CLASSES.get(call.kind),
        client=report.client,
        usage=usage,
        server=server.address if is_seen else None,
        answers=server.answers.value if is_seen else None,
        stated=server.stated,
        waiting=waiting_after(call.stop_reason, call.tools) if call.kind is CallKind.STEP else None,
        unfinished=call.kind is CallKind.STEP and status < 300 and not call.stop_reason,
        tools=call.tools,
        refresh=call.kind is CallKind.REFRESH,
        expected_gain_usd=expected_gain_usd,
        client_compacts_above=call.client_compacts_above,
        companion_id=call.id,
    )


def seen_in(report: Report, calls: list[Exchange]) -> Seen:
    seen = Seen(companion_calls=calls)
    use = plan_use(report.rate_limits)
    if use is not None and calls:  # without a new reply, the figures may be hours old
        seen.plan_use.append((use, max(call.started for call in calls), report.session))
    if calls:
        login = SUBSCRIPTION if use is not None else None
        seen.sessions.append(SessionFacts(report.session, report.project, credential=login))
        for subagent in report.subagents:
            seen.agents.append(AgentFacts(report.session, subagent.id, subagent.type, subagent.parent or MAIN))
    if report.listing:
        seen.listings.append(Listing(report.session, time.time(), list(items_in(report.listing))))
    for tool in report.loaded_tools:
        seen.uses += [Use(report.session, kind, name, time.time()) for kind, name in used_by_calling(tool)]
    if report.ended:
        seen.session_ends.append((report.session, time.time()))
    return seen


def plan_limits(reported: list[RateLimit]) -> list[Limit]:
    """Those that have not been reset since the session's last reply."""
    now = time.time()
    limits = []
    for limit in reported:
        resets = limit.resets_at.timestamp() if limit.resets_at else None
        if limit.kind in list(WindowName) and (resets is None or resets > now):
            name = WindowName(limit.kind)
            limits.append(Limit(name.label, limit.percent_used / 100, now, name.seconds, resets))
    return limits


def plan_use(limits: list[RateLimit]) -> SubscriptionUse | None:
    shares = {limit.kind: limit.percent_used / 100 for limit in limits}
    resets = {limit.kind: limit.resets_at.timestamp() for limit in limits if limit.resets_at}
    if "five_hour" not in shares and "seven_day" not in shares:
        return None
    return SubscriptionUse(
        shares.get("five_hour"), shares.get("seven_day"), resets.get("five_hour"), resets.get("seven_day")
    )
