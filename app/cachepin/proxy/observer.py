"""Turns a finished call into an Exchange."""

import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from cachepin.errors import BAD_JSON
from cachepin.fixes import pin_stamp
from cachepin.fixes.conversations import conversation_of
from cachepin.fixes.drift import Drift, DriftWatch
from cachepin.messages.body import RequestBody
from cachepin.messages.caller import MAIN, Caller, account_of, identify
from cachepin.messages.content import split_system
from cachepin.messages.exchange import NO_SESSION, PAID_KEY, SUBSCRIPTION, Exchange, SubscriptionUse
from cachepin.messages.fingerprint import Fingerprint, beta_set, fingerprint, stamp_hash
from cachepin.messages.reply import Reply, first_content_at, read_reply
from cachepin.messages.waiting import waiting_after
from cachepin.proxy.capture import LARGEST_COPY, Arrival, Capture
from cachepin.proxy.decompression import decompressed
from cachepin.proxy.headers import by_name, is_subscription

_LONGEST_NAME = 200


class Observer:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice
        self._drift = DriftWatch()

    def observe(self, capture: Capture) -> Exchange:
        """A request that cannot be read still counts, with what its headers and its reply tell."""
        caller = identify(capture.headers, None)
        asked = ""
        account = None
        drift = Drift()
        prefix = None
        with suppress(*BAD_JSON):
            body = RequestBody(capture.body)
            caller = identify(capture.headers, body)
            account = account_of(body)
            asked = body.model[:_LONGEST_NAME]
            drift = self._see_drift(capture, caller, body)
            prefix = _fingerprint(capture, body)
        reply_headers = by_name(capture.reply_headers)
        reply = Reply()
        first_token = None
        if capture.status < 300:
            encodings = reply_headers.get("content-encoding", "")
            content = decompressed(bytes(capture.reply), encodings, LARGEST_COPY)
            reply = read_reply(content)
            first_token = _seconds_until(first_content_at(content), capture, encodings)
        model = (reply.model or asked)[:_LONGEST_NAME]
        server = capture.server
        if server.only_claude_answers and not server.claude_answered(asked, model):
            self._notice(f"{model} answers at {server.label}, which was assumed to run Claude. Fix again to mend it.")
        return Exchange(
            on_wire=True,
            session=caller.session or NO_SESSION,
            agent=caller.agent or MAIN,
            parent=caller.parent,
            agent_name=caller.agent_type,
            request_class=caller.request_class,
            account=account,
            client=caller.client,
            started=capture.started,
            duration=capture.duration,
            first_token=first_token,
            status=reply.error_status or capture.status,
            unfinished=reply.unfinished,
            dropped=reply.unfinished and not capture.client_left,
            message_id=reply.id,
            request_id=reply_headers.get("request-id"),
            waiting=waiting_after(reply.stop_reason, reply.tools),
            tools=[name[:_LONGEST_NAME] for name in reply.tools],
            verdict=reply.verdict,
            model=model,
            requested_model=asked,
            usage=reply.usage,
            server=server.address,
            answers=server.answers.value,
            stated=server.stated,
            beta_change=drift.betas,
            prefix=prefix,
            credential=SUBSCRIPTION if is_subscription(capture.headers.get("anthropic-beta", "")) else PAID_KEY,
            plan_use=_plan_use(reply_headers),
        )

    def _see_drift(self, capture: Capture, caller: Caller, body: RequestBody) -> Drift:
        conversation = conversation_of(caller, body)
        if conversation is None:
            return Drift()
        stamp, _ = split_system(body.get("system"))
        drift = self._drift.see(conversation, capture.headers.get("anthropic-beta", ""), stamp or {})
        if drift.betas:
            self._notice(f"Session {conversation.session[:8]} changed its betas: {drift.betas}")
        if drift.stamp_fields and pin_stamp.FIX.name in capture.rewrite.applied:
            self._notice(f"The billing stamp also varies in {', '.join(drift.stamp_fields)}, which is not pinned.")
        return drift


def _seconds_until(size: int | None, capture: Capture, encodings: str) -> float | None:
    """Until so much of the reply could be read, once decompressed."""
    if size is None:
        return None

    def readable(arrival: Arrival) -> int:
        if not encodings:
            return arrival.size
        return len(decompressed(bytes(capture.reply[: arrival.size]), encodings, size))

    index = bisect_left(capture.arrivals, size, key=readable)
    return capture.arrivals[index].seconds if index < len(capture.arrivals) else None


def _fingerprint(capture: Capture, body: RequestBody) -> Fingerprint:
    """The stamp and the betas as they were sent. The messages as they came, which is how transcripts have them."""
    rewrite = capture.rewrite
    fixes = ",".join(name for name in rewrite.applied if name != pin_stamp.FIX.name)
    prefix = fingerprint(body, {"betas": beta_set(rewrite.betas.split(",")), "fixes": fixes})
    if capture.server.is_local_model:  # which drops the stamp
        return replace(prefix, stamp=stamp_hash(None))
    if pin_stamp.FIX.name not in rewrite.applied:
        return prefix
    pinned, _ = split_system(RequestBody(rewrite.body).get("system"))
    return replace(prefix, stamp=stamp_hash(pinned))


def _plan_use(headers: dict[str, str]) -> SubscriptionUse | None:
    def figure(name: str) -> float | None:
        text = headers.get(f"anthropic-ratelimit-unified-{name}", "")
        return float(text) if re.fullmatch(r"\d{1,12}(\.\d+)?", text, re.ASCII) else None

    use = SubscriptionUse(
        five_hour=figure("5h-utilization"),
        seven_day=figure("7d-utilization"),
        five_hour_reset=figure("5h-reset"),
        seven_day_reset=figure("7d-reset"),
    )
    return None if use.five_hour is None and use.seven_day is None else use
