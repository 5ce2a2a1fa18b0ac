"""The real client with the companion, against a simulator whose five minutes last one."""

import asyncio
import json
import time

import pytest
from starlette.responses import JSONResponse

from cachepin.config.configuration import change_configuration
from cachepin.config.stores.spending import load_spending
from cachepin.simulator.replies import use_tool
from tests.support.client import claude
from tests.support.processes import cachepin, cachepin_json, wait_until
from tests.support.terminal import interactive
from tests.support.warm import is_refresh, refreshes, script_of, share_read, shell, turns_of, warm_setting

pytestmark = pytest.mark.client
SPEED = 5
"""A refresh has half a minute to arrive, and so six seconds here: enough beside other tests on a busy machine."""
FAST = 20
"""For tests in which no refresh has to arrive in time."""
GUARD = ("--managed-settings", json.dumps({"permissions": {"deny": ["WebFetch"]}}))
PAST_THE_LIFETIME = 360 // SPEED
LONG_TOOL = (shell("true"), shell("true"), shell(f"python -c 'import time; time.sleep({PAST_THE_LIFETIME})'"))


@pytest.fixture(autouse=True)
def line_in_every_session(home):
    change_configuration(home, {"session_line_above": 0})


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
        terminal.shows("tokens of context")
        time.sleep(PAST_THE_LIFETIME)
        assert ("cache expired" in terminal.screen) == (not consent)
        terminal.send("Hello again.")
        wait_until(lambda: len(turns_of(simulator)) == 2)
        wait_until(lambda: cachepin_json("report")["totals"]["requests"] == len(simulator.calls))  # titles too
    assert len(refreshes(simulator)) == consent
    assert share_read(turns_of(simulator)) == pytest.approx(float(consent), abs=0.01)


@pytest.mark.parametrize("command", ["/clear", "/compact", "/model claude-sonnet-5-6"])
def test_nothing_is_refreshed_once_the_prefix_is_given_up(home, command):
    with (
        warm_setting(home, script_of(), consent=True, speed=FAST) as simulator,
        interactive(url=simulator.url) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows("tokens of context")
        terminal.send(command)
        time.sleep(1)
        terminal.tmux("send-keys", "Enter")  # the switch of model asks first
        time.sleep(360 / FAST)
        assert "tokens of context" not in terminal.screen
    assert not [call for call in refreshes(simulator) if call.body.get("tools")]


def in_front_of(simulator, meet):
    """`meet(scope, body)` may change either, wait, or give a response of its own."""

    async def app(scope, receive, send):
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        body = json.loads(b"".join(message["body"] for message in messages) or b"{}")
        response = await meet(scope, body) if body else None
        whole = [{"type": "http.request", "body": json.dumps(body).encode()}]

        async def again():
            return whole.pop() if whole else await receive()

        await (response or simulator.app())(scope, again, send)

    return app


@pytest.mark.parametrize("guarded", [False, True])
def test_a_refresh_that_fails_is_never_sent_twice_and_the_user_is_told(home, host, guarded):
    sent = []

    async def overloaded(scope, body):
        if is_refresh(body):
            sent.append(body)
            return JSONResponse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, 529)
        return None

    with (
        warm_setting(home, script_of(), consent=True, speed=SPEED) as simulator,
        interactive(*(GUARD if guarded else ()), url=host(in_front_of(simulator, overloaded))) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows("guard hides requests" if guarded else "short pause", seconds=2 * PAST_THE_LIFETIME)
        terminal.shows("cache expired", seconds=2 * PAST_THE_LIFETIME)
        assert ("organisation's guard" in cachepin("status").stdout) == guarded
    assert len(sent) == (0 if guarded else 1)


@pytest.mark.parametrize(
    ("flags", "command"),
    [((), "/model claude-sonnet-5-6"), ((), "/effort low"), ((), "/fast on"), (GUARD, "/compact")],
    ids=["model", "effort", "fast", "compaction under a guard"],
)
def test_the_line_stops_saying_warm_as_soon_as_the_caches_key_changes(home, flags, command):
    fast_mode = {"CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK": "1"}
    with (
        warm_setting(home, script_of(), consent=False, speed=1) as simulator,
        interactive("--model", "claude-opus-4-8", *flags, url=simulator.url, **fast_mode) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows("cache warm for")
        terminal.send(command)

        def is_done():
            terminal.tmux("send-keys", "Enter")  # the client may ask first
            return "⎿" in terminal.screen and "for shortcuts" in terminal.screen

        wait_until(is_done)
        # The line's own timer would take a minute.
        wait_until(lambda: "cache warm for" not in terminal.screen, seconds=25)
        terminal.send("Hello again.")
        terminal.shows("cache warm for")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [(("--model", "claude-sonnet-4-5"), "budget"), (("--settings", '{"fastMode": true}'), "drops fast mode")],
)
def test_a_refresh_that_could_not_work_is_not_sent(home, flags, reason):
    model = {"ANTHROPIC_MODEL": "claude-opus-4-8", "CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK": "1"}
    with (
        warm_setting(home, script_of(), consent=True, speed=FAST) as simulator,
        interactive(*flags, url=simulator.url, **model) as terminal,
    ):
        terminal.send("Hello there.")
        terminal.shows(reason)
        terminal.shows("cache expired")
    assert not refreshes(simulator) and not home.spending.exists()


def test_a_refresh_is_counted_although_its_session_is_cleared_meanwhile(home, host):
    arrived, cleared = [], []

    async def slow(scope, body):
        if is_refresh(body):
            arrived.append(body)
            while not cleared:
                await asyncio.sleep(0.05)

    with (
        warm_setting(home, script_of(), consent=True, speed=SPEED) as simulator,
        interactive(url=host(in_front_of(simulator, slow))) as terminal,
    ):
        terminal.send("Hello there.")
        wait_until(lambda: arrived, seconds=2 * PAST_THE_LIFETIME)
        terminal.send("/clear")
        wait_until(lambda: "Hello there." not in terminal.screen)
        cleared.append(True)
        wait_until(lambda: load_spending(home).spent_usd)
        totals = cachepin_json("report")["totals"]
    spending = load_spending(home)
    assert totals["refreshes"] == 1 and not spending.reservations
    assert sum(day["keep_warm"] for day in spending.spent_usd.values()) == pytest.approx(totals["refresh_usd"])


def test_a_real_turn_is_never_answered_in_place_of_a_refresh(home, host):
    turns = (shell("true"), use_tool("Nothing", max_tokens=1), shell("until [ -e refreshing ]; do sleep 0.1; done"))

    async def slow(scope, body):
        if is_refresh(body):
            (home.root.parent / "project" / "refreshing").touch()
            while len(turns_of(simulator)) <= len(turns):
                await asyncio.sleep(0.05)

    with warm_setting(home, script_of(*turns), consent=True, speed=SPEED) as simulator:
        assert "All done." in claude("2.1.358", "Work.", url=host(in_front_of(simulator, slow))).stdout
    assert b'"max_tokens": 1}' in turns_of(simulator)[-1].raw


def test_a_clouds_cache_is_kept_warm_too(home, host):
    async def as_vertex(scope, body):
        body["model"] = scope["path"].rpartition("/")[2].partition(":")[0]
        scope["path"] = "/v1/messages"

    with warm_setting(home, script_of(*LONG_TOOL), consent=True, speed=SPEED) as simulator:
        vertex = {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "CLOUD_ML_REGION": "global"}
        vertex["ANTHROPIC_VERTEX_BASE_URL"] = host(in_front_of(simulator, as_vertex))
        claude("2.1.358", "Work.", "--model", "claude-opus-5-6", ANTHROPIC_VERTEX_PROJECT_ID="shop", **vertex)
    assert share_read(turns_of(simulator)) > 0.95 and load_spending(home).spent_usd
