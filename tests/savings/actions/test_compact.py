"""Compaction in the replay and in the plan."""

import math
import time

import pytest

from cachepin.messages.waiting import Waiting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.actions import COMPACT
from cachepin.savings.learned import Gap, Situation
from cachepin.savings.replay import Scenario, Turn, replay
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import copy_real_transcripts, reply, write

RATES = Rates.usual(input=1, output=5)
WITHOUT = Scenario(Lifetime.LONG)
WITH = Scenario(Lifetime.LONG, (COMPACT,), compact_above=200_000)


def conversation(*requests):
    """Each is the context, and the seconds until the next request. A negative number of them is spent in a tool."""
    turns = []
    now = before = 0
    for tokens, seconds in requests:
        waiting = Waiting.TOOL if seconds < 0 else Waiting.USER
        gap = Gap(Situation.of(waiting, tokens, 0), abs(seconds), went_on=seconds < math.inf)
        turns.append(Turn("main", now, tokens, before, RATES, gap, seconds < 0, ends_a_users_turn=seconds > 0))
        now += abs(seconds)
        before = tokens
    return turns


def saving(turns, **case):
    return replay(turns, WITHOUT._replace(**case)).input_cost_usd - replay(turns, WITH._replace(**case)).input_cost_usd


@pytest.mark.parametrize(
    ("tokens", "seconds", "compactions"),
    [(250_000, 60, 1), (250_000, 15, 0), (250_000, -600, 0), (160_000, 600, 0), (160_000, 4000, 1), (140_000, 4000, 0)],
)
def test_it_acts_between_turns_after_a_moment_or_before_a_lapse(tokens, seconds, compactions):
    turns = conversation((30_000, -5), (tokens, seconds), (tokens, -5))
    assert replay(turns, WITH).orders["compact"] == compactions


def test_the_saving_is_the_smaller_reads_less_all_that_it_costs():
    turns = conversation((30_000, -5), (300_000, 60), *[(300_000, -5)] * 100)
    real = 100 * 300_000 * 0.1
    summary = 300_000 * 0.1 + 2000 + 8000 * 5
    catching_up = 6 * (56_000 * 0.1 + 400 * 5) + 30_000 * 0.1 + 26_000 * 2
    assert saving(turns) == pytest.approx((real - summary - catching_up - 99 * 56_000 * 0.1) / 1e6)
    assert 0 < saving(turns, is_the_bad_case=True) < saving(turns)


def test_a_conversation_that_never_comes_back_is_charged():
    assert saving(conversation((30_000, -5), (300_000, math.inf))) == pytest.approx(-(30_000 + 2000 + 40_000) / 1e6)


def test_nothing_is_saved_past_a_real_compaction():
    shortened = [(30_000, -5), (300_000, 60), (300_000, -5), (120_000, -5)]
    assert saving(conversation(*shortened, *[(120_000, -5)] * 50)) == pytest.approx(saving(conversation(*shortened)))


def history(sessions, requests, growth):
    for session in range(sessions):
        when = {"session": f"s{session}", "start": time.time() - (session + 1) * 86400, "version": "2.1.358"}
        rows = [reply(0, 0, 30_000, hour=True, **when)]
        rows += [reply(60 * n, 30_000 + growth * (n - 1), growth, hour=True, **when) for n in range(1, requests)]
        write(*rows, name=f"s{session}.jsonl")


def step_names():
    return [step["name"] for step in cachepin_json("advise")["savings"]["steps"]]


@pytest.mark.parametrize(("requests", "growth", "words"), [(200, 300, "are small"), (3, 90_000, "more than it saved")])
def test_a_history_where_it_would_not_pay_is_told_to_leave_its_contexts_alone(requests, growth, words):
    history(6, requests, growth)
    assert "compact" not in step_names() and words in cachepin("advise").stdout


def test_the_click_takes_it_only_with_consent_and_undo_takes_it_back():
    history(1, 300, 2000)
    assert "fix --compact" in cachepin("fix").stdout and cachepin_json("config")["compact"] == "ask"
    assert "word for word" in cachepin("fix", "--all").stdout and cachepin_json("config")["compact"] == "auto"
    assert step_names() == []
    cachepin("undo")
    assert cachepin_json("config")["compact"] == "ask" and step_names() == ["compact"]


@pytest.mark.parametrize("settings", [{"idleCompaction": False}, {"env": {"DISABLE_AUTO_COMPACT": "1"}}])
def test_it_is_not_offered_to_those_who_switched_the_clients_own_off(settings):
    history(1, 300, 2000)
    write_settings(settings)
    assert step_names() == [] and "does not compact" in cachepin("fix", "--compact").stdout
    assert cachepin_json("config")["compact"] == "ask"


def test_real_long_sessions_cost_at_most_77_percent_and_lose_nothing_in_the_bad_case():
    copy_real_transcripts("recent-home")
    copy_real_transcripts("long-home")
    savings = cachepin_json("advise", "--since", "2020-01-01")["savings"]
    compact, lean = savings["steps"]  # they had the hour already
    assert (compact["name"], lean["name"]) == ("compact", "lean_prompt")
    assert 0.76 < 1 - compact["saves_usd"] / savings["cost_usd"] <= 0.82
    assert savings["saves_usd"] == pytest.approx(compact["saves_usd"] + lean["saves_usd"])
    assert 0.72 < 1 - savings["saves_usd"] / savings["cost_usd"] <= 0.77 and savings["saves_at_least_usd"] > 0
    assert "the upgrade alone takes off" in cachepin("advise", "--since", "2020-01-01").stdout
