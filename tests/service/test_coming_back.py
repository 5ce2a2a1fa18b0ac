"""The service with no tray to watch over it."""

import json
import os
import signal

import httpx
import psutil
import pytest

from cachepin.control.client import ServiceClient
from cachepin.control.launch import ensure_service
from tests.support import transcripts
from tests.support.bodies import body
from tests.support.needs import posix_only
from tests.support.processes import cachepin, cachepin_json, failure, has_ended, wait_until
from tests.support.raw_server import RawServer

pytestmark = posix_only


@pytest.fixture
def background(home, stack):
    upstream = stack.enter_context(RawServer())
    return ensure_service(home, ["--port", "0", "--upstream", upstream.url]).address


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGSEGV", "SIGSTOP"])
@pytest.mark.slow
def test_it_comes_back_on_its_port_after_dying_or_freezing(home, background, blow):
    os.kill(background.pid, signal.Signals[blow])
    wait_until(lambda: (found := ServiceClient.find(home)) and found.address.pid != background.pid, 90)
    assert httpx.post(f"http://127.0.0.1:{background.port}/v1/messages", json=body(), trust_env=False).is_success


@pytest.mark.parametrize("how", ["stop", "terminate", "stop a frozen one"])
@pytest.mark.slow
def test_a_deliberate_end_takes_its_keeper_along(home, background, how):
    keeper = psutil.Process(background.keeper)
    if how == "terminate":
        os.kill(background.pid, signal.SIGTERM)
    elif how == "stop":
        cachepin("stop")
    else:
        os.kill(background.pid, signal.SIGSTOP)
        cachepin("stop", "--force")
    wait_until(lambda: has_ended(keeper))
    assert not psutil.pid_exists(background.pid) and ServiceClient.find(home) is None


@pytest.mark.slow
def test_a_frozen_service_is_named_and_force_ends_it(serve):
    process = serve("http://127.0.0.1:9").process
    process.send_signal(signal.SIGSTOP)
    assert "not answering" in cachepin("status").stdout and "does not answer" in failure("stop")
    cachepin("stop", "--force")
    assert process.wait(10) == -signal.SIGKILL


@pytest.mark.slow
def test_a_deleted_ledger_is_begun_again_with_a_notice(home, serve, stack):
    transcripts.write(transcripts.reply())
    proxy = serve(stack.enter_context(RawServer()).url)
    assert cachepin_json("report")["totals"]["requests"] == 1
    home.ledger.unlink()
    proxy.post("/v1/messages", json=body())
    wait_until(lambda: "was deleted" in " ".join(proxy.control.status().faults))
    assert cachepin_json("report")["totals"]["requests"] == 2


def test_only_the_options_that_were_set_are_saved(home):
    cachepin("config", "theme", "dark")
    cachepin("config", "pin_stamp", "off")
    assert json.loads(home.configuration.read_text()) == {"version": 1, "theme": "dark", "fixes": {"pin_stamp": False}}
