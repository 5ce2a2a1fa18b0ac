"""Prompt suggestions: found in the history, switched off with consent, and put back by undo."""

import json
import time

import pytest

from cachepin.config.paths import claude_folder
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import row, turns, write

pytestmark = pytest.mark.slow
TURNS = 60


def session(name, start, *, suggested=0, compacted=False):
    """The client's own total has read the context again after the first so many turns."""
    rows = list(turns([20] * TURNS, start=start, size=100_000, session=name, version="2.1.358"))
    counts = [one["message"]["usage"] for one in rows]
    contexts = [one["cache_read_input_tokens"] + one["cache_creation_input_tokens"] for one in counts]
    unlisted = sum(contexts[:suggested])
    if compacted:
        rows += [row("system", 20 * TURNS + 5, name, start, subtype="compact_boundary")]
        unlisted += contexts[-1]
    usage = {
        "inputTokens": 3 * TURNS,
        "outputTokens": 10 * TURNS,
        "cacheReadInputTokens": sum(one["cache_read_input_tokens"] for one in counts) + unlisted,
        "cacheCreationInputTokens": sum(one["cache_creation_input_tokens"] for one in counts),
    }
    timing = {"startTime": start * 1000, "totalDuration": (20 * TURNS + 10) * 1000}
    total = {"type": "cost-state", "sessionId": name, "modelUsage": {"claude-sonnet-4-6": usage}, **timing}
    write(*rows, total, name=f"{name}.jsonl")


def step():
    return next((one for one in cachepin_json("advise")["savings"]["steps"] if one["name"] == "no_suggestions"), None)


@pytest.mark.parametrize("suggested", [20, TURNS])
def test_it_saves_what_the_suggestions_cost(suggested):
    session("s1", time.time() - 86400, suggested=suggested)
    unlisted = cachepin_json("report")["totals"]["unlisted_usd"]
    assert step()["saves_usd"] == pytest.approx(unlisted)
    assert step()["saves_at_least_usd"] == pytest.approx(unlisted / 2)


@pytest.mark.parametrize("history", [{}, {"suggested": 1}, {"suggested": 1, "compacted": True}])
def test_it_is_not_offered_below_three_percent_and_a_compaction_is_no_suggestion(history):
    session("s1", time.time() - 86400, **history)
    assert step() is None


@pytest.mark.parametrize("before", [{"model": "opus"}, {"promptSuggestionEnabled": True}])
def test_consent_switches_them_off_and_undo_puts_the_setting_back(before):
    session("s1", time.time() - 86400, suggested=TURNS)
    write_settings(before)
    path = claude_folder() / "settings.json"
    original = path.read_bytes()
    assert "--no-suggestions" in cachepin("fix").stdout and path.read_bytes() == original

    assert "You give up" in cachepin("fix", "--all").stdout
    assert json.loads(path.read_bytes())["promptSuggestionEnabled"] is False
    assert step() is None

    paid = cachepin_json("report")["totals"]["unlisted_usd"]
    session("s2", time.time() + 1)
    (receipt,) = cachepin_json("status")["proof"]["receipts"]
    assert (receipt["name"], receipt["count"]) == ("no_suggestions", TURNS)
    assert receipt["saved_usd"] == pytest.approx(paid)

    cachepin("undo")
    assert path.read_bytes() == original
    assert not cachepin_json("config")["lean_prompt"]
