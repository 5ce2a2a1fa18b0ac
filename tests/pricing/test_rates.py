import json

import pytest

from tests.support.processes import cachepin_json, failure
from tests.support.transcripts import reply, report, write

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
