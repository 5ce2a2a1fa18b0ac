import time

import pytest

from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.replay import Scenario, Turn, replay
from tests.support.processes import cachepin_json
from tests.support.public_sessions import rates_at, read_sessions
from tests.support.transcripts import turns, write


def test_replay_gives_the_published_table():
    requests = [
        Turn((request.session, request.agent), request.started, request.prompt, request.shared, rates_at(0.1))
        for session in read_sessions()
        for request in session
    ]
    short, long = (replay(requests, Scenario(lifetime)) for lifetime in Lifetime)
    assert (short.hit_ratio, long.hit_ratio) == pytest.approx((0.9165, 0.9592), abs=0.001)
    assert long.input_cost_usd / short.input_cost_usd == pytest.approx(0.905, abs=0.003)


def test_advice_is_for_main_conversations_and_subagents_apart():
    start = time.time() - 5 * 86400
    write(*turns([20, 20, 900] * 70, start=start))
    write(*turns([20] * 210, lifetime=3600, start=start), name="s1/subagents/agent-a.jsonl")
    advice, spent = cachepin_json("advise"), cachepin_json("report")["totals"]["cost_usd"]
    assert (advice["main"]["advice"], advice["subagents"]["advice"]) == ("1h", "5m")
    replayed = sum(one["outcomes"][one["current"]]["input_cost_usd"] for one in (advice["main"], advice["subagents"]))
    assert replayed == pytest.approx(spent - 420 * 10 * 15 / 1e6)  # the lifetime in use replays to what was paid
