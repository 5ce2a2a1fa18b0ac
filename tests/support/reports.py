"""One-line factories for the companion's reports."""

import time
import uuid

MODEL = "claude-opus-5-6"


def usage(read=100_000, creation=1000):
    counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": creation}
    return {"input_tokens": 3, "output_tokens": 10, **counts}


def call(ago=272, *, kind="step", agent="main", model=MODEL, status=200, origin="https://api.anthropic.com", **fields):
    request_id = fields.pop("request_id", None)
    started = (time.time() - ago) * 1000
    send = {"origin": origin, "routed": False, "model": model, "status": status, "requestId": request_id}
    send |= fields.pop("sent", {})
    fields = {"id": uuid.uuid4().hex, "send": send, "usage": usage(), "stopReason": "end_turn", **fields}
    times = {"startedAt": started, "endedAt": started + 1000}
    return {"kind": kind, "agent": agent, **times, "model": model, **fields}


def report(*last_calls, **fields):
    conversations = [{"agent": last["agent"], "last": last} for last in last_calls]
    session = {"session": "s1", "client": "2.1.358", "project": "/work/shop", "choices": {"model": MODEL}}
    return {"id": uuid.uuid4().hex, **session, "conversations": conversations, **fields}


def post(service, content, protocol="2"):
    headers = {"authorization": f"Bearer {service.control.address.token}", "x-cachepin-protocol": protocol}
    return service.post("/_cachepin/companion/report", json=content, headers=headers)


def tell(service, content):
    return post(service, content).raise_for_status().json()


def carried_out(service, step, **outcome):
    """Has a refresh of this step's cache ordered, and gives the report of what came of it."""
    order = tell(service, report(step))["orderId"]
    assert order
    return report(calls=[call(ago=0, kind="refresh", id=order, after=step, **outcome)])
