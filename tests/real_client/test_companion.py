"""The companion in the real client: what it fixes, what it sees, and how it stands aside."""

import json
import os
import signal
import time
from pathlib import Path

import httpx
import pytest

from cachepin.claude_code.changes.companion import companion_folder
from cachepin.config.paths import claude_folder
from cachepin.control.client import ServiceClient
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.server import Simulator
from tests.support.bodies import filler
from tests.support.client import claude, conversation, long_task, write_settings
from tests.support.processes import cachepin, cachepin_json, end_service, wait_until
from tests.support.raw_server import RawServer
from tests.support.sessions import URL, credentials_in
from tests.support.tap import Tap
from tests.support.warm import script_of, shell

pytestmark = pytest.mark.client
CLIENT = "2.1.358"
SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "subscription"}
QWEN = {"ANTHROPIC_MODEL": "qwen3"}


def is_fixed(call):
    roles = {message["role"] for message in call.body["messages"]}
    return ".fff;" in call.body["system"][0]["text"] and "system" not in roles


def test_two_aliases_and_a_subscription(home, host):
    local, gateway, anthropic = (Simulator(script=script_of(shell("true"))) for _ in range(3))
    urls = [host(simulator) for simulator in (local, gateway, anthropic)]
    same_session = ("--session-id", "11111111-2222-4333-8444-555555555555", "--no-session-persistence")
    claude(CLIENT, "Hello.", *same_session, url=urls[2], **SUBSCRIPTION)
    without_us = anthropic.calls[0].raw
    cachepin("fix")
    anthropic.calls.clear()
    claude(CLIENT, "Hello.", url=urls[0], **SUBSCRIPTION, **QWEN, ANTHROPIC_AUTH_TOKEN="key-of-local")
    claude(CLIENT, "Hello.", url=urls[1], **SUBSCRIPTION, ANTHROPIC_AUTH_TOKEN="key-of-gateway")
    claude(CLIENT, "Hello.", *same_session, url=urls[2], **SUBSCRIPTION)
    for simulator, key in ((local, "key-of-local"), (gateway, "key-of-gateway"), (anthropic, "subscription")):
        assert [credentials_in(call.headers) for call in simulator.calls] == [{key}] * 2
        assert [is_fixed(call) for call in simulator.calls] == [simulator is local] * 2
    assert anthropic.calls[0].raw == without_us
    assert not (claude_folder() / "settings.json").exists()
    totals = cachepin_json("report")["totals"]
    assert (totals["requests"], totals["local_requests"], totals["transcript_only_requests"]) == (6, 2, 0)
    ours = b"".join(path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    assert b"key-of" not in ours and b"Hello." not in ours


def test_a_server_that_answers_under_another_name_is_fixed_from_its_first_reply_on(host):
    simulator = Simulator(script=script_of(shell("true")))
    url = host(Tap(host(simulator), reply=lambda raw, content: content.replace(b"claude-opus-5-6", b"glm-4.7")))
    cachepin("fix")
    for _ in range(2):
        claude(CLIENT, "Hello.", url=url)
    assert [is_fixed(call) for call in simulator.calls] == [False, True, True, True]


def test_the_users_word_serves_a_server_that_repeats_claudes_name(host, monkeypatch):
    url = host(simulator := Simulator())
    monkeypatch.setenv(URL, url)
    cachepin("fix", "--upstream-kind", "compatible")
    claude(CLIENT, "Hello.", url=url)
    assert [is_fixed(call) for call in simulator.calls] == [True]


def test_a_call_that_three_sources_see_is_one_row_and_is_fixed_once(host):
    simulator = Simulator(PrefixCache(hoist_system=True), long_task)
    write_settings({"env": {URL: host(simulator), **QWEN}})
    cachepin("fix")
    claude(CLIENT, "Do the task.")
    totals = cachepin_json("report")["totals"]
    assert all(map(is_fixed, simulator.calls)) and totals["requests"] == len(simulator.calls) >= 23
    assert totals["cache_read_tokens"] == sum(call.usage["cache_read_input_tokens"] for call in simulator.calls)


def test_a_subscriber_gets_plan_use_with_no_proxy(host):
    simulator = Simulator()
    reset = int(time.time()) + 3600
    limits = {"status": "allowed", "5h-utilization": "0.42", "7d-utilization": "0.1", "5h-reset": str(reset)}
    limits["7d-reset"] = str(reset + 86400)

    async def with_limits(scope, receive, send):
        async def sending(message):
            if message["type"] == "http.response.start":
                more = [
                    (f"anthropic-ratelimit-unified-{name}".encode(), value.encode()) for name, value in limits.items()
                ]
                message["headers"] = [*message["headers"], *more]
            await send(message)

        await simulator.app()(scope, receive, sending)

    cachepin("fix")
    with conversation(CLIENT, url=host(with_limits), **SUBSCRIPTION) as ask:
        ask("Hello.")
        use = wait_until(lambda: cachepin_json("report")["plan_use"])
    assert (use["five_hour"], use["seven_day"], use["five_hour_reset"]) == (0.42, 0.1, reset)


@pytest.mark.parametrize("version", ["2.1.88", "2.1.170"])
def test_older_clients_are_unaffected(home, host, version):
    url = host(simulator := Simulator())
    for step in (lambda: None, lambda: cachepin("fix", "--keep-warm")):
        step()
        (claude_folder() / "settings.json").unlink(missing_ok=True)
        claude(version, "Hello.", url=url, CLAUDE_CODE_ATTRIBUTION_HEADER="0")
    before, after = (call.body for call in simulator.calls)
    assert all(before[part] == after[part] for part in ("system", "tools", "messages"))
    assert companion_folder(claude_folder()).exists() and ServiceClient.find(home) is None


@pytest.mark.parametrize("blow", ["kill", "freeze", "undo"])
def test_no_turn_fails_when_the_service_goes(home, host, blow):
    url = host(simulator := Simulator())
    cachepin("fix")
    with conversation(CLIENT, url=url, **QWEN) as ask:
        ask("One.")
        address = ServiceClient.find(home).address
        if blow == "undo":
            cachepin("undo")
        else:
            os.kill(address.keeper, signal.SIGKILL)
            os.kill(address.pid, signal.SIGKILL if blow == "kill" else signal.SIGSTOP)
        assert [ask(prompt)["result"] for prompt in ("Two.", "Three.")] == ["Done."] * 2
    assert is_fixed(simulator.calls[0]) and is_fixed(simulator.calls[-1]) == (blow == "kill")


def test_a_stand_in_that_repeats_what_the_service_said_gets_neither_token_nor_body(home, host, stack):
    url = host(Simulator())
    cachepin("fix")
    claude(CLIENT, "Hello.", url=url, **QWEN)
    written = json.loads(home.service_address.read_text())
    health = httpx.get(f"http://127.0.0.1:{written['port']}/_cachepin/health?challenge={'ab' * 16}", trust_env=False)
    end_service(home)
    stand_in = stack.enter_context(RawServer(lambda request: request.reply(health.content)))
    port = stand_in.server_address[1]
    home.service_address.write_text(json.dumps(written | {"port": port, "socket": None}))
    cachepin("config", "port", port)
    assert "Done." in claude(CLIENT, "Hello.", url=url, **QWEN).stdout
    assert "proof" in health.json()
    assert {request.line.split("?")[0] for request in stand_in.received} == {"GET /_cachepin/health"}


def test_each_session_runs_the_upgrade_helper_once_although_the_service_answers(home, host, serve):
    cachepin("fix")
    serve("http://127.0.0.1:9")
    runs = Path("runs").absolute()
    marker = companion_folder(claude_folder()) / "cachepin.json"
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"start": ["/bin/sh", "-c", f"echo run >> {runs}"]}))
    with conversation(CLIENT, url=host(Simulator()), **QWEN) as ask:
        ask("One.")
        wait_until(runs.exists)
        ask("Two.")
    assert runs.read_text() == "run\n"


def test_the_service_proves_itself_on_its_port_too(home, host, serve):
    url = host(simulator := Simulator())
    cachepin("fix")
    serve("http://127.0.0.1:9")
    home.service_address.write_text(json.dumps(json.loads(home.service_address.read_text()) | {"socket": None}))
    claude(CLIENT, "Hello.", url=url, **QWEN)
    assert is_fixed(simulator.calls[0])


@pytest.mark.parametrize(
    ("policy", "loads"),
    [
        ({"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}, False),
        ({"strictKnownMarketplaces": []}, False),
        ({"blockedMarketplaces": [{"source": "skills-dir"}]}, False),
        ({"strictKnownMarketplaces": [{"source": "skills-dir"}]}, True),
    ],
)
def test_it_loads_under_just_those_policies_that_the_click_says(home, host, policy, loads):
    url = host(simulator := Simulator())
    cachepin("fix")
    claude(CLIENT, "Hello.", "--managed-settings", json.dumps(policy), url=url, **QWEN)
    assert (home.root / "start.log").exists() == loads and not is_fixed(simulator.calls[0])
    write_settings(policy, Path(os.environ["CACHEPIN_MANAGED_SETTINGS_DIR"], "managed-settings.json"))
    assert ("cannot load" not in cachepin("fix", "--dry-run").stdout) == loads


def test_a_companion_of_another_version_stands_aside_until_the_service_renews_it(home, host, serve):
    url = host(simulator := Simulator())
    cachepin("fix")
    serve("http://127.0.0.1:9")
    protocol = companion_folder(claude_folder()) / "hooks" / "protocol.ts"
    protocol.write_text(protocol.read_text().replace("PROTOCOL = 2", "PROTOCOL = 1"))
    claude(CLIENT, "Hello.", url=url, **QWEN)
    cachepin("stop", "--force")
    serve("http://127.0.0.1:9")
    claude(CLIENT, "Hello.", url=url, **QWEN)
    assert [is_fixed(call) for call in simulator.calls] == [False, True]


def test_a_company_proxy_never_hears_the_companion(host, stack):
    simulator = Simulator()
    company = stack.enter_context(RawServer(lambda request: request.reply(status=403)))
    url = host(simulator).replace("127.0.0.1", "localhost")
    cachepin("fix")
    claude(CLIENT, "Hello.", url=url, HTTP_PROXY=company.url, HTTPS_PROXY=company.url, NO_PROXY="localhost", **QWEN)
    assert is_fixed(simulator.calls[0]) and not any("_cachepin" in request.line for request in company.received)


def test_a_body_that_is_too_large_goes_as_it_is_and_that_is_said(host):
    url = host(simulator := Simulator())
    Path("rules.txt").write_text(filler("李李李", 450_000))
    cachepin("fix")
    claude(CLIENT, "Hello.", "--append-system-prompt-file", "rules.txt", url=url, **QWEN)
    assert len(simulator.calls[0].raw) > 4_000_000 and not is_fixed(simulator.calls[0])
    assert cachepin("status").stdout.count("cannot fix in place") == 1
