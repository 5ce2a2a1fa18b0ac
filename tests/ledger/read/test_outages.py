"""Calls that fail in a row are named as an outage."""

import time
from contextlib import suppress

import httpx
import pytest

from cachepin.desktop.tray_state import read_tray_state
from cachepin.operations.catch_up import catch_up
from tests.support.bodies import body
from tests.support.processes import cachepin_json, serving, wait_until
from tests.support.raw_server import STREAM_HEAD, RawServer, event, message
from tests.support.transcripts import refused, reply, write


def overloaded(request):
    request.reply(b"{}", 529)


def dropped(request):
    request.connection.sendall(STREAM_HEAD)
    request.chunk(event("message_start", message=message(id=None)))
    return "close"


def overloaded_in_mid_stream(request):
    dropped(request)
    request.chunk(event("error", error={"type": "overloaded_error"}))
    request.chunk(b"")


def waits_until_the_client_leaves(request):
    dropped(request)
    request.connection.recv(1)
    return "close"


def calls_stored(home):
    totals = read_tray_state(home).last_hour
    return totals.requests + totals.failed_requests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "says", "unfinished"),
    [
        (overloaded, "overloaded", 0),
        (overloaded_in_mid_stream, "overloaded", 0),
        (dropped, "break off", 30),
        (waits_until_the_client_leaves, None, 30),
    ],
)
def test_thirty_failures_are_an_outage_until_a_reply_is_whole(home, answer, says, unfinished):
    with RawServer() as upstream, serving(home, "--upstream", upstream.url, "--upstream-kind", "anthropic") as proxy:
        whole = upstream.answer
        upstream.answer = answer
        for _ in range(30):
            with suppress(httpx.RemoteProtocolError), proxy.stream("POST", "/v1/messages", json=body()) as response:
                response.read() if says else next(response.iter_raw())
        wait_until(lambda: calls_stored(home) == 30)
        assert read_tray_state(home).last_hour.unfinished_requests == unfinished
        found = cachepin_json("status")
        assert found["attention"] == ("fault" if says else None)
        assert says is None or (says in found["warnings"][0] and "last 30 requests" in found["warnings"][0])
        upstream.answer = whole
        proxy.post("/v1/messages", json=body())
        wait_until(lambda: calls_stored(home) == 31)
        assert read_tray_state(home).outage is None


@pytest.mark.parametrize(("failures", "status", "is_an_outage"), [(5, 529, True), (4, 529, False), (9, 400, False)])
def test_transcripts_alone_show_an_outage(home, failures, status, is_an_outage):
    start = time.time() - 600
    write(reply(start=start), *(refused("x", 1 + at, start=start, apiErrorStatus=status) for at in range(failures)))
    catch_up(home)
    assert (read_tray_state(home).outage is not None) == is_an_outage
    write(reply(60, start=start), mode="ab")
    catch_up(home)
    assert read_tray_state(home).outage is None
