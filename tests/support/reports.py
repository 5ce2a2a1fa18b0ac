"""One-line factories for the companion's reports."""

import time

MODEL = "claude-opus-5-6"


def usage(read=100_000, creation=1000):
    counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": creation}
    return {"input_tokens": 3, "output_tokens": 10, **counts}


def call(ago=272, *, kind="step", agent="main", model=MODEL, status=200, origin="https://api.anthropic.com", **fields):
    started = (time.time() - ago) * 1000
    send = {"origin": origin, "routed": False, "model": model, "status": status, "requestId": fields.pop("id", None)}
    times = {"startedAt": started, "endedAt": started + 1000}
    return {"kind": kind, "agent": agent, **times, "model": model, "send": send, "usage": usage(), **fields}


def report(*last_calls, **fields):
    conversations = [{"agent": last["agent"], "last": last} for last in last_calls]
    session = {"session": "s1", "client": "2.1.358", "project": "/work/shop", "model": MODEL}
    return {**session, "conversations": conversations, **fields}


def tell(service, content):
    headers = {"authorization": f"Bearer {service.control.address.token}", "x-cachepin-protocol": "1"}
    return service.post("/_cachepin/companion/report", json=content, headers=headers).raise_for_status().json()
