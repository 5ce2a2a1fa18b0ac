import json
import time

import pytest

from cachepin.diagnosis.audit import Trial, judge
from cachepin.messages.usage import Usage
from cachepin.savings.replay import Choice, Turn, replay
from tests.support.processes import cachepin_json, failure
from tests.support.public_sessions import rates_at, read_sessions
from tests.support.transcripts import reply, report, turns, write

NOTHING_ELSE = {"input_tokens": 0, "output_tokens": 0}


@pytest.mark.parametrize(
    ("fields", "usage", "per_million"),
    [
        ({}, {}, 3.75),
        ({"hour": True}, {}, 6),
        ({}, {"inference_geo": "us"}, 3.75 * 1.1),
        ({"model": "claude-opus-5-5"}, {"speed": "fast"}, 10),
        ({"model": "claude-opus-5-6[1m]", "read": 50_000, "creation": 0}, {}, 0.2),
        ({"model": "claude-fable-5-1", "read": 50_000, "creation": 0}, {}, 0.25),
        ({"model": "us.anthropic.claude-haiku-4-5-20251001-v1:0"}, {}, 1.25 * 1.1),
        ({"model": "global.anthropic.claude-haiku-4-5-20251001-v1:0"}, {}, 1.25),
        ({"model": "claude-haiku-5-5"}, {}, 0.125),
        ({"model": "claude-haiku-5-5", "creation": 150_000}, {}, 0.625),
        ({"model": "claude-mythos-9"}, {}, None),
        ({"model": "claude-haiku-4-5"}, {"speed": "fast"}, None),
        ({"model": "qwen3-coder"}, {}, None),
    ],
)
def test_rates(home, fields, usage, per_million):
    write(reply(**{"creation": 50_000, "start": 1_798_000_000} | fields, usage=NOTHING_ELSE | usage))
    for _ in ("looked up", "remembered"):
        totals = report(home).totals
        expected = per_million and pytest.approx(per_million * totals.measured_prompt_tokens / 1e6)
        assert (totals.cost_usd, totals.unpriced_requests) == (expected, per_million is None)


def test_an_override_prices_past_calls_and_a_wrong_one_is_named(home):
    write(reply(read=10**6, creation=0, model="mine", usage=NOTHING_ELSE))
    assert cachepin_json("prices") == {"mine": None}
    home.prices.write_text(json.dumps({"models": {"mine": {"input": 2, "output": 9, "read": 0.5}}}), "utf-8-sig")
    totals = cachepin_json("report")["totals"]
    assert (totals["cost_usd"], totals["saved_usd"]) == (0.5, 1.5)
    home.prices.write_text('{"models": {"mine": {"input": "two"}}}')
    assert "prices.json" in (line := failure("report")) and "input" in line


def test_replay_gives_the_published_table():
    turns = [
        Turn((request.session, request.agent), request.started, request.prompt, request.shared, rates_at(0.1))
        for requests in read_sessions()
        for request in requests
    ]
    short, long = (replay(turns, choice) for choice in (Choice.SHORT, Choice.LONG))
    assert (short.hit_ratio, long.hit_ratio) == pytest.approx((0.9165, 0.9592), abs=0.001)
    assert long.input_cost_usd / short.input_cost_usd == pytest.approx(0.905, abs=0.003)


def test_advice_is_for_main_conversations_and_subagents_apart():
    start = time.time() - 5 * 86400
    write(*turns([20, 20, 900] * 70, start=start))
    write(*turns([20] * 210, lifetime=3600, start=start), name="s1/subagents/agent-a.jsonl")
    advice, spent = cachepin_json("advise"), cachepin_json("report")["totals"]["cost_usd"]
    assert (advice["main"]["advice"], advice["subagents"]["advice"]) == ("1h", "5m")
    replayed = sum(one["outcomes"][one["current"]]["input_cost_usd"] for one in advice.values())
    assert replayed == pytest.approx(spent - 420 * 10 * 15 / 1e6)  # the lifetime in use replays to what was paid


def trial(stamp, read, creation):
    return Trial.of(stamp, Usage(3, read, creation, prompt=3 + (read or 0) + creation))


def test_the_audits_verdicts():
    costly, clean = trial(True, 11_272, 12_200), trial(False, 23_475, 0)
    assert (costly.equivalent_tokens, clean.equivalent_tokens) == (16_380, pytest.approx(2351, abs=1))
    assert judge([costly, clean] * 4) == "the stamp costs"
    assert judge([trial(True, 23_400, 70), clean] * 4) == "no difference"
    assert judge([costly, trial(True, 23_475, 0), clean, clean] * 2) == "inconclusive"
    assert judge([trial(True, 0, 9000), trial(False, 0, 9000)] * 4) == "inconclusive"
    assert judge([trial(True, None, 0), clean] * 4) == "inconclusive"
