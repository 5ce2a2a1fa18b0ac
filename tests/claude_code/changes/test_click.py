import json
from pathlib import Path

import httpx
import pytest

from cachepin.simulator.server import Simulator
from tests.support.bodies import PINNED, STAMP, body
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json


def base_url(path):
    return json.loads(path.read_bytes())["env"]["ANTHROPIC_BASE_URL"]


def system_as_received(simulator, url, **fields):
    httpx.post(f"{url}/v1/messages", json=body(system=STAMP, **fields), trust_env=False).raise_for_status()
    return simulator.calls[-1].body["system"]


def test_fix_routes_the_server_and_undo_restores_the_file_without_the_service(host):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator())}, "model": "opus"})
    before = path.read_bytes()
    cachepin("fix", "--upstream-kind", "compatible", "--dry-run")
    assert path.read_bytes() == before and not cachepin_json("status")["running"]
    cachepin("fix", "--upstream-kind", "compatible")
    assert system_as_received(simulator, base_url(path)) == PINNED
    assert cachepin_json("status")["routed"]
    cachepin("stop", "--force")
    cachepin("undo")
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_without_evidence_claude_is_assumed_and_the_flag_is_named(host):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator())}})
    before = path.read_bytes()
    assert "--upstream-kind compatible" in cachepin("fix").stdout and path.read_bytes() == before
    cachepin("fix", "--proxy")
    assert system_as_received(simulator, base_url(path)) == STAMP


@pytest.mark.slow
def test_a_configured_model_shows_another_server_and_claudes_models_are_still_left_alone(host):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator()), "ANTHROPIC_MODEL": "qwen"}})
    cachepin("fix")
    assert system_as_received(simulator, base_url(path), model="qwen") == PINNED
    assert system_as_received(simulator, base_url(path), model="claude-haiku-4-5") == STAMP


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.slow
def test_a_projects_url_is_overridden_in_its_local_file(host, name):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator())}}, Path(".claude", name))
    before = path.read_bytes()
    cachepin("fix", "--upstream-kind", "compatible")
    assert system_as_received(simulator, base_url(Path(".claude/settings.local.json"))) == PINNED
    assert (path.read_bytes() == before) == (name == "settings.json")
    cachepin("undo")
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_a_running_session_keeps_its_server_when_another_is_set_up(host):
    urls, simulators = [], [Simulator(), Simulator()]
    for simulator in simulators:
        path = write_settings({"env": {"ANTHROPIC_BASE_URL": (own := host(simulator))}})
        cachepin("fix", "--upstream-kind", "compatible")
        urls.append(base_url(path))
    assert system_as_received(simulators[0], urls[0]) == PINNED and not simulators[1].calls
    cachepin("undo")
    assert base_url(path) == own


@pytest.mark.slow
def test_a_service_on_another_port_still_answers_where_claude_code_was_sent(host, serve):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator := Simulator())}})
    cachepin("fix", "--upstream-kind", "compatible")
    cachepin("stop")
    assert serve("http://127.0.0.1:9").url not in base_url(path)
    assert system_as_received(simulator, base_url(path)) == PINNED


def test_a_url_from_the_shell_is_written_only_with_the_global_flag(host, monkeypatch):
    path = write_settings({})
    monkeypatch.setenv("ANTHROPIC_BASE_URL", host(simulator := Simulator()))
    assert "--global" in cachepin("fix", "--upstream-kind", "compatible").stdout and not json.loads(path.read_bytes())
    plan = cachepin_json("fix", "--upstream-kind", "compatible", "--global")
    assert system_as_received(simulator, base_url(path)) == PINNED
    assert not any(change["options"] for change in plan["changes"])
