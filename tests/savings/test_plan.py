"""The plan's steps, against what the user has today."""

import time

import pytest

from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import turns, write

LONG_BREAKS = [20, 20, 900] * 70


def savings():
    return cachepin_json("advise")["savings"]


def test_a_step_saves_what_the_replay_shows_and_less_in_the_bad_case():
    write(*turns(LONG_BREAKS, start=time.time() - 5 * 86400, version="2.1.358"))
    advice = cachepin_json("advise")
    first = advice["savings"]["steps"][0]
    costs = {name: outcome["input_cost_usd"] for name, outcome in advice["main"]["outcomes"].items()}
    assert (first["name"], first["value"]) == ("lifetime", "1h")
    assert first["saves_usd"] == pytest.approx(costs["5m"] - costs["1h"])
    assert 0 < first["saves_at_least_usd"] < first["saves_usd"]
    assert advice["savings"]["cost_usd"] == pytest.approx(cachepin_json("report")["totals"]["cost_usd"])


def test_what_the_user_has_set_since_is_not_offered_again():
    write(*turns(LONG_BREAKS, start=time.time() - 5 * 86400, version="2.1.358"))
    write_settings({"promptCacheTtl": "1h"})
    assert "lifetime" not in [step["name"] for step in savings()["steps"]]


def test_a_history_with_no_breaks_has_nothing_to_gain():
    write(*turns([20] * 210, start=time.time() - 86400, size=10_000, version="2.1.88"))
    assert savings()["steps"] == [] and "nothing to gain" in cachepin("advise").stdout
