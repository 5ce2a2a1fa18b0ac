"""Another program takes our port while the service is down, and says all that the service said."""

import httpx
import pytest

from cachepin.control.client import ServiceClient
from cachepin.simulator.server import Simulator
from tests.support.client import VERSIONS, claude, write_settings
from tests.support.impostor import impostor
from tests.support.processes import cachepin, end_service

pytestmark = pytest.mark.client


@pytest.mark.parametrize("version", VERSIONS)
def test_it_gets_neither_the_key_nor_the_prompt(home, host, version):
    simulator = Simulator()
    write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator), "ANTHROPIC_API_KEY": "sk-kept-in-settings"}})
    cachepin("fix", "--upstream-kind", "compatible")
    port = ServiceClient.find(home).address.port
    said = httpx.get(f"http://127.0.0.1:{port}/_cachepin/health?challenge=00", trust_env=False).content
    end_service(home)

    with impostor(port, lambda request: said) as stranger:
        claude(version, "The aubergine is purple.", check=False)
    assert any("challenge=" in request.line for request in stranger.received)
    heard = " ".join(f"{request.line} {request.headers} {request.body}" for request in stranger.received)
    assert "aubergine" not in heard and "sk-" not in heard and "Bearer" not in heard

    claude(version, "The aubergine is purple.")
    assert b"aubergine" in simulator.calls[-1].raw
