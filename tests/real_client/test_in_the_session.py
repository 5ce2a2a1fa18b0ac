"""What the real client shows of ours in a terminal, and that none of it reaches the model."""

import json
import time
from contextlib import contextmanager

import pytest

from cachepin.config.configuration import change_configuration
from cachepin.config.stores.spending import load_spending
from cachepin.messages.models import FIVE_MINUTES
from tests.support.agent import Agent, work
from tests.support.processes import wait_until
from tests.support.terminal import interactive
from tests.support.warm import refreshes, warm_setting

pytestmark = pytest.mark.client
LARGE = (work(55_000), work(55_000), work(1))
FAST_MODE = {"CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK": "1"}
OUR_WORDS = (
    "For a break",
    "Compacting",
    "cachepin:",
    "Which way",
    "rebuilds",
    "Your choices",
    "tokens of context",
    "held this",
    "stays off",
)


@contextmanager
def setting(home, speed):
    agent = Agent()
    with warm_setting(home, agent, consent=False, speed=speed) as simulator:
        yield agent, simulator
    sent = " ".join(json.dumps(call.body["messages"]) for call in simulator.calls)
    assert not [sent[sent.index(words) - 200 :][:400] for words in OUR_WORDS if words in sent]


def press(terminal, key):
    time.sleep(1)  # the client ignores a key that comes as its dialog opens
    terminal.tmux("send-keys", key)


def test_a_session_is_silent_until_it_is_large_and_a_switch_is_priced_first(home):
    with (
        setting(home, speed=1) as (agent, simulator),
        interactive("--model", "claude-opus-5-5", url=simulator.url, **FAST_MODE) as terminal,
    ):
        agent.turn(terminal, "Hello there.")
        small = terminal.screen
        terminal.send("/cachepin")
        terminal.shows("Cache: warm for 4 min")
        assert (
            "cache" not in small and "tokens of context" not in terminal.screen and "⚠ cachepin" not in terminal.screen
        )
        assert len(agent.requests) == 1 and not refreshes(simulator)

        agent.turn(terminal, "Work.", *LARGE)
        terminal.shows("tokens of context")
        assert "⚠ cachepin" not in terminal.screen
        for command, price, stays in (
            ("/model claude-sonnet-5-6", "No reads them from the cache (about $", "Kept model"),
            ("/fast on", "Stay: each request reads", "Fast mode stays off"),
        ):
            terminal.send(command)
            terminal.shows(price)
            press(terminal, "2")
            terminal.shows(stays)
        agent.turn(terminal, "As before.")
        assert simulator.calls[-1].usage["cache_read_input_tokens"] > 100_000

        terminal.send("/model claude-sonnet-5-6")
        terminal.shows("Yes rebuilds")
        press(terminal, "1")
        terminal.shows("with the new model or mode")
        terminal.send("/fast on")  # which changes the model too
        terminal.shows("Switch: rebuilds")
        press(terminal, "2")
        wait_until(lambda: terminal.screen.count("Fast mode stays off") == 2)
        agent.turn(terminal, "On the other model.", *LARGE)
        assert "sonnet" in simulator.calls[-1].body["model"] and "speed" not in simulator.calls[-1].body
        terminal.send("/fast on")
        terminal.shows("Switch: rebuilds")
        press(terminal, "1")
        terminal.shows("Fast mode ON")
        agent.turn(terminal, "Faster.")
    assert [call.body["model"] for call in simulator.calls if call.body.get("speed") == "fast"] == ["claude-opus-5-5"]


def test_a_resume_and_a_held_prompt_are_priced_first_and_no_prompt_is_lost(home):
    with setting(home, speed=100) as (agent, simulator):
        with interactive(url=simulator.url) as terminal:
            agent.turn(terminal, "Mind the rule.", *LARGE)
            terminal.send("/exit")
            wait_until(lambda: not terminal.screen)
        change_configuration(home, {"hold_lapsed_prompt": True})
        with interactive("--continue", url=simulator.url) as terminal:
            terminal.shows("0: Go on: rebuilds")
            assert "8: Start afresh" in terminal.screen and len(agent.requests) == 4
            press(terminal, "9")
            wait_until(lambda: agent.summaries == 1)
            agent.turn(terminal, "Go on.", *LARGE)
            assert "Kept by cachepin" in agent.requests[-1] and "Mind the rule." in agent.requests[-1]

            for prompt, keys in (
                ("Sent.", ["1"]),
                ("Sent after Esc.", ["Escape", "Enter"]),
                ("Afresh.", ["3", "Enter"]),
            ):
                time.sleep(FIVE_MINUTES / 100)
                terminal.shows("cache expired · the next prompt rebuilds")
                turns, requests = agent.turns, len(agent.requests)
                terminal.send(prompt)
                terminal.shows("Which way?")
                assert len(agent.requests) == requests
                press(terminal, keys[0])
                if keys[1:]:
                    terminal.shows("held this prompt once" if keys[0] == "Escape" else "/clear")
                    press(terminal, "Enter")
                terminal.shows(f"Turn {turns + 1} is over.")
                assert agent.requests[-1].count(prompt) == 1
    assert "thought" not in agent.requests[-1]


def test_a_break_is_kept_warm_and_a_click_compacts(home):
    with setting(home, speed=10) as (agent, simulator), interactive(url=simulator.url) as terminal:
        agent.turn(terminal, "Mind the rule.", *LARGE)
        terminal.send("/cachepin away 10m")
        terminal.shows("keeps the cache warm with")
        wait_until(lambda: load_spending(home).spent_usd)
        assert refreshes(simulator)[0].usage["cache_read_input_tokens"] > 100_000
        simulator.service.control.compact(refreshes(simulator)[0].headers["x-claude-code-session-id"])
        wait_until(lambda: agent.summaries == 1 and not load_spending(home).reservations)
        agent.turn(terminal, "Back.", *LARGE, work(55_000), work(55_000), work(1))
        terminal.send("/cachepin away 8h")
        terminal.shows("compacts now")
        wait_until(lambda: agent.summaries == 2 and not load_spending(home).reservations)
        agent.turn(terminal, "Back again.")
    assert "Mind the rule." in agent.requests[-1] and "thought th" not in agent.requests[-1]
