import csv
import json
import sys

import pytest

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.ledger.read.reader import read_ledger
from cachepin.simulator.server import Simulator
from tests.support.bodies import PINNED, STAMP, body, session
from tests.support.client import write_settings
from tests.support.processes import CACHEPIN, cachepin, cachepin_json, failure, running, wait_until


def test_report_nests_subagents_under_their_parents(serve, host):
    proxy = serve(host(Simulator()))
    for headers in (session(), session(agent="a"), session(agent="b"), session(agent="c", parent_agent_id="a")):
        proxy.post("/v1/messages", json=body(), headers=headers)
    proxy.post("/v1/messages", json=body(), headers=session("s2"))
    cachepin("stop", "--force")
    report = cachepin_json("report")
    assert [(found["id"], found["totals"]["requests"]) for found in report["sessions"]] == [("s2", 1), ("s1", 4)]
    agents = [(agent["id"], agent["parent"]) for agent in report["sessions"][1]["agents"]]
    assert agents == [("main", None), ("a", "main"), ("c", "a"), ("b", "main")]
    assert cachepin_json("report", "--since", "1h")["totals"]["requests"] == 5
    assert cachepin_json("report", "--since", "2099-01-01")["sessions"] == []


def test_names_stay_text_in_the_terminal_and_in_csv(serve, host):
    request = body(metadata={"user_id": "x_session_s1"})
    serve(host(Simulator())).post(
        "/v1/messages",
        json=request,
        headers={b"x-claude-code-agent-id": b"=1+1", b"x-claude-code-agent-type": b"\x9b2J"},
    )
    (row,) = csv.DictReader(cachepin("report", "--csv").stdout.splitlines())
    assert (row["session"], row["agent"], row["name"]) == ("s1", "'=1+1", "\ufffd2J")


@pytest.mark.slow
def test_a_toggle_takes_effect_at_once_and_persists_but_a_flag_does_not(serve, host):
    simulator = Simulator()
    proxy = serve(host(simulator), "--upstream-kind", "compatible", "--no-pin-stamp", "--betas", "hold")
    for state in ("on", "off", None):
        proxy.post("/v1/messages", json=body(system=STAMP))
        cachepin("config", "pin_stamp", *filter(None, [state]))
    assert [call.body["system"] for call in simulator.calls] == [STAMP, PINNED, STAMP]
    cachepin("stop", "--force")
    options = cachepin_json("status")["options"]
    assert (options["pin_stamp"], options["betas"]) == (False, "pass")


@pytest.mark.slow
def test_stop_names_the_sessions_that_use_the_service(serve, host):
    proxy = serve(host(Simulator()))
    proxy.post("/v1/messages", json=body(), headers=session("busy-session"))
    assert "busy-session" in failure("stop")
    assert cachepin_json("status")["running"]
    cachepin("stop", "--force")
    assert not cachepin_json("status")["running"]
    assert proxy.process.wait(10) == 0


def test_run_routes_one_command_and_changes_no_settings(host):
    simulator = Simulator()
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(simulator)}})
    before, request = path.read_bytes(), json.dumps(body(system=STAMP))
    program = (
        f"import httpx,os; httpx.post(os.environ['ANTHROPIC_BASE_URL']+'/v1/messages', content={request!r}); exit(7)"
    )
    cachepin("run", "--upstream-kind", "compatible", "--", sys.executable, "-c", program, code=7)
    assert (simulator.calls[0].body["system"], path.read_bytes()) == (PINNED, before)
    assert cachepin_json("report")["totals"]["requests"] == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("serve", "--upstream", "localhost:80"), "must be a URL"),
        (("serve", "--upstream", "http://me:secret@127.0.0.1:9"), "will not store"),
        (("serve", "--upstream", "https://api.anthropic.com", "--upstream-kind", "compatible"), "only be anthropic"),
        (("config", "betas", "sideways"), "does not suit betas"),
        (("config", "nonsense"), "no option nonsense"),
        (("run",), "Name a command"),
        (("run", "--", "no-such-program"), "not found"),
    ],
)
def test_bad_input_gets_one_clear_line(arguments, words):
    assert words in failure(*arguments)


def test_a_bad_flag_gets_one_clear_line():
    assert "no age" in failure("report", "--since", "soon", code=2)


def test_a_configuration_from_a_newer_release_is_left_alone(home):
    home.create()
    home.configuration.write_text('{"version": 99}')
    assert "newer cachepin" in failure("config", "betas", "hold")
    assert home.configuration.read_text() == '{"version": 99}'


@pytest.mark.slow
def test_the_demo_runs_apart_from_the_users_data_and_cleans_up(home, tmp_path, monkeypatch):
    monkeypatch.delenv("QT_QPA_PLATFORM")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def ratio_of_a_call_after(count):
        with read_ledger(demo) as ledger:
            calls = [
                call for found in ledger.report().sessions for call in ledger.calls(found.id) if call.agent == "main"
            ]
        return len(calls) > count and calls[count].read / (calls[count].read + calls[count].creation)

    with running([*CACHEPIN, "demo"]):
        demo = Home(wait_until(lambda: next(tmp_path.glob("cachepin-demo-*"), None)))
        assert wait_until(lambda: ratio_of_a_call_after(1)) > 0.75
        ServiceClient.find(demo).change_options({"pin_stamp": False})
        assert wait_until(lambda: ratio_of_a_call_after(7)) < 0.4
    assert not demo.root.exists() and not home.root.exists()
