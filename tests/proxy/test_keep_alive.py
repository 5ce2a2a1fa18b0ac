"""A client keeps waiting while a local server is silent. The benchmark `long_prefill` does that in real time."""

import json
import re
import threading
import time
from types import SimpleNamespace

import httpx
import pytest

from cachepin.fixes.rewriter import ALL_OFF, Switches
from cachepin.messages.reply import read_reply
from cachepin.proxy import keep_alive
from cachepin.proxy.connections import Connections, Network
from cachepin.proxy.delivery import Delivery
from cachepin.proxy.relay import Relay
from cachepin.servers.route import Credentials
from cachepin.servers.server import Answers, Server
from tests.support.bodies import body
from tests.support.client import VERSIONS, claude
from tests.support.processes import wait_until
from tests.support.raw_server import STREAM_HEAD, RawServer
from tests.support.slow_server import ANSWER, PARTS, START, slow_server

OUR_EVENTS = re.compile(rb'event: \w+\ndata: \{"type":"[^\n]*\n\n')
"""The server writes a space after each colon."""
REQUEST = body(stream=True)


@pytest.fixture
def relay(host, stack, monkeypatch):
    monkeypatch.setattr(keep_alive, "SECONDS_FOR_THE_HEADERS", 0.05)
    monkeypatch.setattr(keep_alive, "PING_SECONDS", 0.01)
    monkeypatch.setattr(keep_alive, "EMPTY_EVENT_SECONDS", 0.05)

    def start(upstream, answers=Answers.ANOTHER_MODEL, switches=None):
        server = Server(stack.enter_context(upstream).url, answers)

        async def delivery(scope, headers):
            return Delivery(server, scope["raw_path"], Credentials.ALL, Network(), switches or Switches())

        service = SimpleNamespace(delivery=delivery, began=id, ended=id, fault=lambda *_: None)
        return host(Relay(service, Connections(None)))

    return start


def post(url):
    return httpx.post(f"{url}/v1/messages", json=REQUEST, trust_env=False)


@pytest.mark.parametrize("silent_before", PARTS)
def test_silence_is_filled_and_the_servers_own_bytes_pass_unchanged(relay, silent_before):
    heard_enough = threading.Event()
    url = relay(slow_server(silent_before, heard_enough.wait))
    heard = b""
    with httpx.stream("POST", f"{url}/v1/messages", json=REQUEST, trust_env=False) as response:
        for chunk in response.iter_raw():
            heard += chunk
            if b"event: message_delta" in heard and b"event: ping" in heard:
                heard_enough.set()
    assert heard.index(b"message_start") < heard.index(b"message_delta")
    assert OUR_EVENTS.sub(b"", heard) == START + ANSWER
    assert read_reply(heard) == read_reply(START + ANSWER)


@pytest.mark.parametrize("choice", [{"switches": ALL_OFF}, {"answers": Answers.CLAUDE}])
def test_nothing_is_added_with_the_fix_off_or_where_claude_answers(relay, choice):
    assert post(relay(slow_server("start", lambda: time.sleep(0.3)), **choice)).content == START + ANSWER


def test_nothing_is_put_inside_an_event(relay):
    def answer(request):
        request.connection.sendall(STREAM_HEAD)
        request.chunk(START[:40])
        time.sleep(0.3)
        request.chunk(START[40:] + ANSWER)
        request.chunk(b"")

    assert START + ANSWER in post(relay(RawServer(answer))).content


def test_a_late_error_becomes_an_event_with_its_words(relay):
    def answer(request):
        time.sleep(0.5)
        request.reply(b"the model does not fit", status=429)

    reply = post(relay(RawServer(answer))).content
    assert b"the model does not fit" in reply and read_reply(reply).error_status == 429


@pytest.mark.parametrize("silent_before", ["headers", "start"])
def test_the_server_is_let_go_when_the_client_leaves(relay, silent_before):
    left = []
    upstream = slow_server(silent_before, lambda: left.append(upstream.received[0].connection.recv(1)))
    with httpx.stream("POST", f"{relay(upstream)}/v1/messages", json=REQUEST, trust_env=False) as response:
        next(response.iter_raw())
    wait_until(lambda: left == [b""])


@pytest.mark.client
@pytest.mark.parametrize("version", VERSIONS)
def test_the_real_client_takes_the_reply_as_if_nothing_had_been_added(relay, version):
    upstream = slow_server("headers", lambda: time.sleep(0.6))
    result = json.loads(claude(version, "Hello.", "--output-format", "json", url=relay(upstream)).stdout)
    assert result["result"] == "Worth the wait."
    assert [used["cacheReadInputTokens"] for used in result["modelUsage"].values()] == [900]
    assert sum(request.line.startswith("POST") for request in upstream.received) == 1
