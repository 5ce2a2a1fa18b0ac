"""Turns a finished call into an Exchange."""

import re
from collections.abc import Callable
from contextlib import suppress

import httpx
from msgspec.structs import replace

from cachepin.fixes.conversations import conversation_of
from cachepin.fixes.drift import Drift, DriftWatch
from cachepin.messages.body import RequestBody
from cachepin.messages.caller import MAIN, Caller, identify
from cachepin.messages.content import split_system
from cachepin.messages.exchange import NO_SESSION, Exchange, PlanUse
from cachepin.messages.fingerprint import Fingerprint, beta_set, fingerprint, stamp_hash
from cachepin.messages.reply import Reply, read_reply
from cachepin.messages.upstream import is_local
from cachepin.proxy.capture import LARGEST_COPY, Capture

_LONGEST_MODEL = 200


class Observer:
    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice
        self._drift = DriftWatch()

    def observe(self, capture: Capture) -> Exchange:
        """A request that cannot be read still counts, with what its headers and its reply tell."""
        caller, requested, drift, prefix = identify(capture.headers, None), "", Drift(), None
        with suppress(ValueError, RecursionError):
            body = RequestBody(capture.body)
            caller, requested = identify(capture.headers, body), body.model[:_LONGEST_MODEL]
            drift = self._see_drift(capture, caller, body)
            prefix = _fingerprint(capture, body)
        reply = read_reply(_decoded_reply(capture)) if capture.status < 300 else Reply()
        kind = capture.upstream.kind_for(requested)
        return Exchange(
            on_wire=True,
            session=caller.session or NO_SESSION,
            agent=caller.agent or MAIN,
            parent=caller.parent,
            agent_name=caller.agent_type,
            request_class=caller.request_class,
            client=caller.client,
            started=capture.started,
            duration=capture.duration,
            first_token=capture.first_token,
            status=capture.status,
            message_id=reply.id,
            model=(reply.model or requested)[:_LONGEST_MODEL],
            requested_model=requested,
            usage=reply.usage,
            kind=kind,
            server=capture.upstream.address,
            local=kind != "anthropic" and is_local(capture.upstream.host),
            beta_change=drift.betas,
            prefix=prefix,
            credential="subscription" if "oauth-" in capture.headers.get("anthropic-beta", "") else "key",
            plan_use=_plan_use(dict(capture.reply_headers)),
        )

    def _see_drift(self, capture: Capture, caller: Caller, body: RequestBody) -> Drift:
        conversation = conversation_of(caller, body)
        if conversation is None:
            return Drift()
        stamp = split_system(body.get("system"))[0] or {}
        drift = self._drift.see(conversation, capture.headers.get("anthropic-beta", ""), stamp)
        if drift.betas:
            self._notice(f"Session {conversation[0][:8]} changed its betas: {drift.betas}")
        if drift.stamp_fields and "pin_stamp" in capture.rewrite.applied:
            self._notice(f"The billing stamp also varies in {', '.join(drift.stamp_fields)}, which is not pinned.")
        return drift


def _fingerprint(capture: Capture, body: RequestBody) -> Fingerprint:
    """The stamp and the betas as they were sent. The messages as they came, which is how transcripts have them."""
    rewrite = capture.rewrite
    fixes = ",".join(name for name in rewrite.applied if name != "pin_stamp")
    prefix = fingerprint(body, {"betas": beta_set(rewrite.betas.split(",")), "fixes": fixes})
    if capture.upstream.kind == "engine":  # which drops the stamp
        return replace(prefix, stamp=stamp_hash(None))
    if "pin_stamp" not in rewrite.applied:
        return prefix
    return replace(prefix, stamp=stamp_hash(split_system(RequestBody(rewrite.body).get("system"))[0]))


def _plan_use(headers: dict[bytes, bytes]) -> PlanUse | None:
    def figure(name: bytes) -> float | None:
        text = headers.get(b"anthropic-ratelimit-unified-" + name, b"")
        return float(text) if re.fullmatch(rb"\d{1,12}(\.\d+)?", text) else None

    use = PlanUse(*map(figure, (b"5h-utilization", b"7d-utilization", b"5h-reset", b"7d-reset")))
    return None if use.five_hour is None and use.seven_day is None else use


def _decoded_reply(capture: Capture) -> bytes:
    raw = memoryview(capture.reply)
    pieces = (bytes(raw[start : start + 16384]) for start in range(0, len(raw), 16384))
    content = bytearray()
    with suppress(httpx.DecodingError):  # a cut reply still gives its first events
        for piece in httpx.Response(200, headers=capture.reply_headers, content=pieces).iter_bytes():
            content += piece
            if len(content) > LARGEST_COPY:
                break
    return bytes(content)
