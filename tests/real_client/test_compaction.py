"""Compaction with the real client in a terminal, against a simulator whose five minutes last one."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from cachepin.config.configuration import change_configuration
from cachepin.config.stores.price_list import CurrentPrices
from cachepin.config.stores.spending import load_spending
from cachepin.ledger.days import day_of
from cachepin.pricing.rates import Tariff, tier_of
from tests.support.agent import Agent, work
from tests.support.processes import cachepin_json, wait_until
from tests.support.terminal import interactive
from tests.support.warm import shell, warm_setting

pytestmark = pytest.mark.client
OFFER = "cachepin can compact this conversation"
NOTICE = "cachepin compacts in 10 seconds"
FIRST_RULE = "Never touch the café's folder <b>."
SECOND_RULE = "Ask before you push."


@contextmanager
def setting(home, compact, above=40_000):
    agent = Agent()
    change_configuration(home, {"compact": compact, "compact_above": above})
    with warm_setting(home, agent, consent=False, speed=5) as simulator:
        yield agent, simulator


def wait_for_compaction(home, agent, count):
    wait_until(lambda: agent.summaries == count and not load_spending(home).reservations)


def test_the_users_words_survive_two_compactions_and_a_resume(home):
    with setting(home, "auto") as (agent, simulator):
        with interactive(url=simulator.url) as terminal:
            agent.planned = [work(50_000), work(1), [shell("until [ -e go ]; do sleep 0.1; done")]]
            terminal.send(FIRST_RULE)
            wait_until(lambda: not agent.planned)
            terminal.send(SECOND_RULE)
            terminal.shows("queued")
            assert agent.summaries == 0
            Path("go").touch()
            terminal.shows(NOTICE)
            wait_for_compaction(home, agent, 1)
            agent.turn(terminal, "Go on.", work(50_000), work(1))
            wait_for_compaction(home, agent, 2)
            terminal.send("/exit")
            wait_until(lambda: not terminal.screen)
        with interactive("--continue", url=simulator.url) as terminal:
            agent.turn(terminal, "And now?")
            resumed = agent.requests[-1]
            terminal.send("/compact")
            wait_for_compaction(home, agent, 3)
            agent.turn(terminal, "And after my own?")
    for request in (resumed, agent.requests[-1]):
        assert [request.count(words) for words in (FIRST_RULE, SECOND_RULE, "Go on.", "Kept by cachepin")] == [1] * 4
        assert "thought thought" not in request
    assert agent.requests[-1].count("And now?") == 1
    stored = b"".join(path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    assert SECOND_RULE.encode() not in stored


def test_an_offer_needs_a_key_and_neither_esc_nor_a_killed_service_loses_anything(home):
    with setting(home, "ask") as (agent, simulator), interactive(url=simulator.url) as terminal:
        agent.turn(terminal, FIRST_RULE, work(50_000), work(1))
        terminal.shows(OFFER)
        terminal.tmux("send-keys", "0")
        wait_until(lambda: OFFER not in terminal.screen)
        agent.turn(terminal, "Go on.", work(30_000), work(1))
        terminal.shows(OFFER)
        assert agent.summaries == 0

        agent.may_summarize.clear()
        terminal.tmux("send-keys", "9")
        wait_until(lambda: agent.summaries == 1)
        terminal.tmux("send-keys", "Escape")
        wait_for_compaction(home, agent, 1)
        assert "/compact" not in terminal.screen
        agent.turn(terminal, "All still there?", work(40_000), work(1))
        assert agent.requests[-1].count("thought") > 50_000 and "cachepin" not in agent.requests[-1].split("over.")[1]

        terminal.shows(OFFER)
        terminal.tmux("send-keys", "9")
        wait_until(lambda: agent.summaries == 2)
        terminal.send("Typed meanwhile.")
        simulator.service.process.kill()
        agent.may_summarize.set()
        terminal.shows("Turn 4 is over.")
    assert [agent.requests[-1].count(words) for words in (FIRST_RULE, "Typed meanwhile.", "thought th")] == [1, 1, 0]


@pytest.mark.parametrize(("compact", "shown"), [("ask", OFFER), ("auto", NOTICE)])
def test_a_service_that_dies_before_the_compaction_blocks_no_turn(home, compact, shown):
    with setting(home, compact) as (agent, simulator), interactive(url=simulator.url) as terminal:
        agent.turn(terminal, FIRST_RULE, work(50_000), work(1))
        terminal.shows(shown)
        simulator.service.process.kill()
        agent.turn(terminal, "Go on.")
    assert agent.summaries == 0 and agent.requests[-1].count("thought") >= 25_000


BLOCKING_HOOK = {"hooks": {"PreCompact": [{"matcher": "auto", "hooks": [{"type": "command", "command": "exit 2"}]}]}}


@pytest.mark.parametrize(
    ("flags", "variables", "reason"),
    [
        ((), {"DISABLE_AUTO_COMPACT": "1"}, "DISABLE_AUTO_COMPACT is set"),
        (("--settings", json.dumps(BLOCKING_HOOK)), {}, "a PreCompact hook may block"),
    ],
)
def test_one_who_has_switched_the_clients_own_off_is_only_asked(home, flags, variables, reason):
    with setting(home, "auto") as (agent, simulator), interactive(*flags, url=simulator.url, **variables) as terminal:
        agent.turn(terminal, "Work.", work(50_000), work(1))
        terminal.shows(OFFER)
        assert reason in terminal.screen and agent.summaries == 0


def cost_of(home, call):
    usage = call.usage
    written, read = usage["cache_creation_input_tokens"], usage["cache_read_input_tokens"]
    tier = tier_of(usage["input_tokens"] + written + read)
    tariff = Tariff(call.body["model"], day_of(time.time()), tier, False, False, by_claude=True, server=None)
    rates = CurrentPrices(home).rates(tariff)
    return rates.cost(uncached=usage["input_tokens"], read=read, creation=written, output=usage["output_tokens"])


@pytest.mark.slow
def test_a_long_session_costs_less_and_the_receipt_says_how_much(home):
    costs = {}
    with setting(home, "off", above=200_000) as (agent, simulator):
        for compact in ("off", "auto"):
            change_configuration(home, {"compact": compact})
            with interactive(url=simulator.url) as terminal:
                agent.turn(terminal, f"Work with {compact}.", *[work(55_000)] * 4, work(1))
                wait_for_compaction(home, agent, int(compact == "auto"))
                for number in range(3):
                    agent.turn(terminal, f"Go on, {number}.", *[work(100) for _ in range(10)])
                terminal.send("/exit")
                wait_until(lambda: not terminal.screen)
            costs[compact] = sum(cost_of(home, call) for call in simulator.calls)
            simulator.calls.clear()
        (receipt,) = [one for one in cachepin_json("status")["proof"]["receipts"] if one["name"] == "compact"]
    print(costs, receipt)
    saved = costs["off"] - costs["auto"]
    assert saved > 0 and receipt["count"] == 1
    assert receipt["saved_usd"] / costs["off"] == pytest.approx(saved / costs["off"], abs=0.04)
