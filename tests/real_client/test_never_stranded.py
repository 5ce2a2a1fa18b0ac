"""What the click writes takes effect in the real clients, and never leaves them without a server."""

import time

import psutil
import pytest

from cachepin.claude_code.changes.undo import PICK_UP_SECONDS
from cachepin.control.client import ServiceClient
from cachepin.simulator.server import Simulator
from tests.support.client import claude, conversation, write_settings
from tests.support.processes import cachepin, wait_until
from tests.support.raw_server import RawServer
from tests.support.transcripts import turns, write

pytestmark = pytest.mark.client
NEWER = ("2.1.170", "2.1.358")


def kill_service(home):
    """With its keeper, as a restart of the machine does."""
    address = ServiceClient.find(home).address
    psutil.Process(address.keeper).kill()
    psutil.Process(address.pid).kill()
    wait_until(lambda: ServiceClient.find(home) is None)


def pinned(call):
    return ".fff;" in call.body["system"][0]["text"]


@pytest.mark.parametrize("version", NEWER)
def test_lifetime_and_caching_take_effect_on_the_wire(host, version):
    url = host(simulator := Simulator())
    write_settings({"env": {"DISABLE_PROMPT_CACHING": "1"}})
    write(*turns([20, 20, 900] * 70, start=time.time() - 5 * 86400, version=version))
    cachepin("fix")
    claude(version, "Hello.", url=url)
    assert b'"ttl":"1h"' in simulator.calls[-1].raw
    assert (b"x-anthropic-billing-header" in simulator.calls[-1].raw) == (version == "2.1.358")
    cachepin("undo")
    claude(version, "Hello.", url=url)
    assert b'"ttl":"1h"' not in simulator.calls[-1].raw and b"x-anthropic-billing-header" in simulator.calls[-1].raw
    assert not simulator.calls[-1].usage["cache_creation_input_tokens"]


def test_a_direct_user_of_an_old_client_gets_the_attribution_switch(host):
    url = host(simulator := Simulator())
    claude("2.1.88", "Hello.", url=url)
    cachepin("fix")
    claude("2.1.88", "Hello.", url=url)
    assert [b"x-anthropic-billing-header" in call.raw for call in simulator.calls] == [True, False]


def test_tool_search_is_off_and_a_company_proxy_is_bypassed(host, stack):
    simulator, company = Simulator(), stack.enter_context(RawServer(lambda request: request.reply(status=403)))
    write_settings(
        {"env": {"ANTHROPIC_BASE_URL": host(simulator), "HTTP_PROXY": company.url, "HTTPS_PROXY": company.url}}
    )
    cachepin("fix", "--upstream-kind", "compatible")
    claude("2.1.358", "Hello.")
    assert pinned(simulator.calls[-1]) and b"defer_loading" not in simulator.calls[-1].raw
    assert not any("127.0.0.1" in request.line for request in company.received)


@pytest.mark.parametrize("version", NEWER)
def test_a_killed_service_comes_back_before_a_session_and_between_prompts(home, host, version):
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator())}})
    cachepin("fix", "--upstream-kind", "compatible")
    kill_service(home)
    with conversation(version) as ask:
        assert ask("One.")["result"] == "Done."
        kill_service(home)
        assert ask("Two.")["result"] == "Done."
    assert list(map(pinned, simulator.calls)) == [True, True]


@pytest.mark.parametrize("source", ["settings", "shell"])
@pytest.mark.parametrize("version", NEWER)
def test_undo_moves_a_running_session_back_to_its_server(home, host, monkeypatch, version, source):
    url = host(simulator := Simulator())
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": url}} if source == "settings" else {})
    before = path.read_bytes()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    cachepin("fix", "--upstream-kind", "compatible", "--global")
    with conversation(version, url=url) as ask:
        ask("One.")
        cachepin("undo")
        time.sleep(PICK_UP_SECONDS)
        if source == "settings":  # a route that replaced no URL stays with the session, and we go on relaying
            kill_service(home)
        assert ask("Two.")["result"] == "Done."
    assert list(map(pinned, simulator.calls)) == [True, False] and path.read_bytes() == before
