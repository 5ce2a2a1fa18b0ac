import json
import stat
from pathlib import Path

import pytest

from cachepin.simulator.server import Simulator
from tests.support.bodies import MARKER, STAMP, assistant, body, filler, session, text, tool, user
from tests.support.needs import posix_only
from tests.support.processes import cachepin, cachepin_json, failure
from tests.support.raw_server import RawServer, message

FIRST = body(user(text("hi", **MARKER)), system=[text(STAMP), text("rules")], tools=[tool("Read")])
NEXT = FIRST | {"messages": [user("hi"), assistant("yes"), user(text("more", **MARKER))]}


@pytest.mark.parametrize(
    ("change", "cause", "location"),
    [
        ({"max_tokens": 9, "output_config": {"effort": "high"}}, None, None),
        ({"tools": [tool("Late", defer_loading=True), tool("Read")]}, None, None),
        ({"tools": [tool("Late", defer_loading=True), tool("Read"), tool("Edit")]}, "tools", "tools[2]"),
        ({"system": [text(STAMP.replace("bf4", "000")), text("rules")]}, "stamp", "system[0]"),
        ({"system": [text(STAMP), text("laws")]}, "system", "system[1]"),
        ({"messages": [user("ho"), assistant("yes"), user("more")]}, "history", "messages[0]"),
        ({"tool_choice": {"type": "any"}}, "parameters", "tool_choice"),
    ],
)
def test_diff(change, cause, location):
    Path("a.json").write_text(json.dumps(FIRST, indent=2), "utf-8-sig", newline="\r\n")
    Path("b.json").write_text(json.dumps(NEXT | change))
    assert cachepin_json("diff", "a.json", "b.json") == {"cause": cause, "location": location}


@pytest.mark.parametrize("content", ["", "[]", '{"model": "x"}', '{"messages": [' + "[" * 10_000 + "]" * 10_000 + "]}"])
def test_diff_names_a_file_that_is_no_request(content):
    Path("a.json").write_text(content)
    assert "a.json" in failure("diff", "a.json", "a.json")


@posix_only
@pytest.mark.slow
def test_changed_text_comes_from_memory_and_only_recording_puts_it_on_disk(home, serve, host):
    proxy = serve(host(Simulator()))

    def send(day):
        prompt = [text(filler("rules\n", 3000) + f"\nToday is {day}.")]
        proxy.post("/v1/messages", json=body(system=prompt, **MARKER), headers=session())

    send("Monday")
    send("Tuesday")
    rebuild = cachepin_json("misses")[-1]
    shown = cachepin("misses", "--show", rebuild["id"]).stdout
    assert rebuild["cause"] == "system" and "-Today is Monday." in shown and "+Today is Tuesday." in shown
    assert not any(b"Today is" in path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    cachepin("config", "record_bodies", "on")
    send("Friday")
    send("Sunday")
    assert "system[0]" in cachepin("misses", "--csv").stdout
    recorded = sorted(home.recordings.iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) for path in recorded} == {0o600}
    assert "+Today is Sunday." in cachepin("diff", *recorded).stdout
    cachepin("clear")
    assert not home.recordings.exists()


@pytest.mark.slow
def test_a_subscriptions_use_is_recorded(serve, stack):
    limits = {
        "anthropic_ratelimit_unified_5h_utilization": "0.42",
        "anthropic_ratelimit_unified_7d_utilization": "0.07",
    }
    upstream = stack.enter_context(RawServer(lambda request: request.reply(json.dumps(message()).encode(), **limits)))
    serve(upstream.url).post("/v1/messages", json=body())
    assert cachepin("report").stdout.startswith("5-hour limit: 42% used")


@pytest.mark.parametrize(("server", "verdict"), [("keeps", "the stamp costs"), ("removes", "no difference")])
def test_a_simulated_audit_needs_no_client_and_leaves_no_verdict_behind(home, server, verdict):
    found = cachepin_json("audit", "--simulate", server)
    assert (found["verdict"], found["simulated"], len(found["sessions"])) == (verdict, True, 8)
    assert not home.audit.exists()
