"""The real client with the companion, against a simulator whose five minutes last thirty seconds."""

import time

import pytest
from starlette.responses import JSONResponse

from cachepin.simulator.replies import use_tool
from tests.support.bodies import filler
from tests.support.client import claude
from tests.support.processes import cachepin, cachepin_json, wait_until
from tests.support.terminal import interactive
from tests.support.warm import is_refresh, refreshes, script_of, share_read, shell, turns_of, warm_setting

SPEED = 10
PAST_THE_LIFETIME = 36
LONG_TOOL = (shell("true"), shell("true"), shell(f"python -c 'import time; time.sleep({PAST_THE_LIFETIME})'"))


@pytest.mark.parametrize("consent", [False, True])
def test_a_headless_cache_survives_a_long_tool_call(home, consent):
    with warm_setting(home, script_of(*LONG_TOOL), consent=consent, speed=SPEED) as simulator:
        claude("2.1.358", "Work.", url=simulator.url)
        totals = cachepin_json("report")["totals"]
    assert len(refreshes(simulator)) == totals["refreshes"] == consent
    assert len(simulator.calls) == totals["requests"] == 4 + consent
    assert share_read(turns_of(simulator)) > 0.95 if consent else share_read(turns_of(simulator)) == 0
    assert totals["cache_read_tokens"] == sum(call.usage["cache_read_input_tokens"] for call in simulator.calls)
    assert all(call.headers["x-api-key"] == "sk-dummy-key" for call in simulator.calls)


def test_a_subagent_and_the_conversation_that_waits_for_it_are_both_kept_warm(home):
    start = use_tool("Agent", description="look", prompt="SUBTASK: work", subagent_type="general-purpose")
    with warm_setting(home, script_of(start, subagent=LONG_TOOL), consent=True, speed=SPEED) as simulator:
        claude("2.1.358", "Work.", url=simulator.url)
        (session,) = cachepin_json("report")["sessions"]
    assert share_read(turns_of(simulator, subagent=True)) > 0.9 and share_read(turns_of(simulator)) > 0.9
    assert [agent["totals"]["refreshes"] for agent in session["agents"]] == [1, 1]


@pytest.mark.parametrize("consent", [False, True])
def test_an_interactive_cache_survives_an_idle_gap(home, consent):
    with (
        warm_setting(home, script_of(), consent=consent, speed=SPEED) as simulator,
        interactive(url=simulator.url) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows("a lapse would rebuild")
        time.sleep(PAST_THE_LIFETIME)
        assert ("cache lapsed" in terminal.screen) == (not consent)
        terminal.send("Hello again.")
        wait_until(lambda: len(turns_of(simulator)) == 2)
        wait_until(lambda: cachepin_json("report")["totals"]["requests"] == len(simulator.calls))  # titles too
    assert len(refreshes(simulator)) == consent
    assert share_read(turns_of(simulator)) == pytest.approx(float(consent), abs=0.01)


@pytest.mark.parametrize("command", ["/clear", "/compact", "/model claude-sonnet-5-6", "/exit"])
def test_nothing_is_refreshed_once_the_prefix_is_given_up(home, command):
    with (
        warm_setting(home, script_of(), consent=True, speed=SPEED * 2) as simulator,
        interactive(url=simulator.url) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows("a lapse would rebuild")
        terminal.send(command)
        time.sleep(1)
        terminal.tmux("send-keys", "Enter")  # the switch of model asks first
        time.sleep(PAST_THE_LIFETIME / 2)
        assert "a lapse would rebuild" not in terminal.screen
    assert not [call for call in refreshes(simulator) if call.body.get("tools")]


def test_a_refresh_that_fails_is_sent_once_and_the_user_is_told(home, host):
    sent = []

    async def overloaded_for_refreshes(scope, receive, send):
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        if b'"max_tokens":1,' in b"".join(message["body"] for message in messages):
            sent.append(scope)
            error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
            await JSONResponse(error, 529)(scope, receive, send)
            return

        async def again():
            return messages.pop(0) if messages else await receive()

        await simulator.app()(scope, again, send)

    with warm_setting(home, script_of(*LONG_TOOL), consent=True, speed=SPEED * 2) as simulator:
        assert "All done." in claude("2.1.358", "Work.", url=host(overloaded_for_refreshes)).stdout
        assert "answered with 529" in cachepin("status").stdout
    assert len(sent) == 1


def test_a_prompt_that_would_rebuild_a_large_lapsed_cache_is_held_once(home):
    cachepin("config", "hold_lapsed_prompt", "on")
    rules = home.root.parent / "rules.txt"
    rules.write_text(filler("rule", 60_000))
    with (
        warm_setting(home, script_of(), consent=False, speed=60) as simulator,
        interactive("--append-system-prompt-file", str(rules), url=simulator.url) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows("cache lapsed")
        terminal.send("Hello again.")
        terminal.shows("cachepin held this prompt once")
        assert len(turns_of(simulator)) == 1 and "/compact" in terminal.screen
        terminal.tmux("send-keys", "Enter")
        wait_until(lambda: len(turns_of(simulator)) == 2)
    assert not any(map(is_refresh, (call.body for call in simulator.calls)))
