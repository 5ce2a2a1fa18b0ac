"""Groupings, the parts of the cost, periods, health and limits, from the command line."""

import csv
import json
import subprocess
import time
from datetime import UTC, datetime

import pytest

from cachepin.usage.groups import Grouping
from cachepin.usage.limits import Limit
from tests.support.needs import tool
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import copy_real_transcripts, reply, report, turns, write

PARTS = ("read_usd", "write_usd", "input_usd", "output_usd", "other_usd")
REAL = pytest.mark.parametrize("history", ["recent-home", "claude-home"])


def groups(by, *flags):
    return {one["key"]: one["totals"] for one in cachepin_json("report", "--by", by, *flags)["groups"]}


@REAL
@pytest.mark.slow
def test_every_grouping_and_the_parts_add_up(home, history):
    copy_real_transcripts(history)
    totals = cachepin_json("report")["totals"]
    assert sum(totals[part] for part in PARTS) == pytest.approx(totals["cost_usd"])
    for by in Grouping:
        found = groups(by).values()
        for name in ("requests", "cache_read_tokens", "output_tokens", "lost_tokens", "cost_usd", *PARTS):
            assert sum(one[name] or 0 for one in found) == pytest.approx(totals[name], abs=1e-4), (by, name)
    whole = report(home)
    parts = whole.measure.parts(whole.totals).values()
    assert min(parts) >= 0 and sum(parts) == pytest.approx(totals["cost_usd"])


@REAL
@pytest.mark.tool
def test_days_and_models_agree_with_ccusage(history, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    copy_real_transcripts(history)
    command = [tool("ccusage/node_modules/.bin/ccusage"), "claude", "daily", "--offline", "--json"]
    days = json.loads(subprocess.check_output(command))["daily"]
    names = {"cacheReadTokens": "cache_read_tokens", "cacheCreationTokens": "cache_creation_tokens"}
    for theirs, ours in names.items():
        by_day = {day: totals[ours] for day, totals in groups("day").items()}
        assert by_day == {day["date"]: day[theirs] for day in days}
        by_model = {}
        for model in (model for day in days for model in day["modelBreakdowns"]):
            by_model[model["modelName"]] = by_model.get(model["modelName"], 0) + model[theirs]
        assert {model: totals[ours] for model, totals in groups("model").items()} == by_model


@pytest.mark.slow
def test_days_and_periods_are_in_local_time_also_after_a_move(monkeypatch):
    evening = datetime(2026, 3, 1, 22, tzinfo=UTC).timestamp()
    write(reply(0, start=evening), reply(3 * 3600, start=evening))
    for zone, days in {"UTC": [1, 2], "Asia/Tokyo": [2, 2], "America/New_York": [1, 1]}.items():
        monkeypatch.setenv("TZ", zone)
        assert {day: one["requests"] for day, one in groups("day").items()} == {
            f"2026-03-0{day}": days.count(day) for day in days
        }
        assert cachepin_json("report", "--until", "2026-03-01")["totals"]["requests"] == days.count(1)


def test_a_worktree_counts_under_its_repository(tmp_path):
    shop = tmp_path / "shop"
    git = ["git", "-C", shop, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    shop.mkdir()
    for step in (["init"], ["commit", "--allow-empty", "-m", "a"], ["worktree", "add", tmp_path / "elsewhere"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    for index, folder in enumerate((shop, tmp_path / "elsewhere", shop / ".claude" / "worktrees" / "deleted")):
        write(reply(session=f"s{index}", cwd=str(folder)), name=f"s{index}.jsonl")
    (row,) = csv.DictReader(cachepin("report", "--by", "project", "--csv").stdout.splitlines())
    assert (row["key"], row["requests"]) == (str(shop), "3")


@pytest.mark.slow
def test_the_bare_report_fits_a_screen_and_misses_leads_with_the_dearest():
    copy_real_transcripts("recent-home")
    lines = cachepin("report").stdout.splitlines()
    assert sum(-(-len(line) // 80) or 1 for line in lines) <= 24
    assert " cold" not in cachepin("misses").stdout and " cold" in cachepin("misses", "--all").stdout


@pytest.mark.slow
def test_health_follows_cost_whatever_the_hit_ratio():
    assert cachepin_json("status")["health"] == "quiet"
    start = time.time() - 1500
    write(*turns([5] * 30, start=start))
    assert cachepin_json("status")["health"] == "good"
    write(*turns([5] * 30 + [400, 400], start=start), name="s1.jsonl", mode="wb")
    write(reply(1300, 0, 56_000, start=start), mode="ab")
    assert cachepin_json("report")["totals"]["hit_ratio"] > 0.8
    assert cachepin_json("status")["health"] == "poor"


@pytest.mark.parametrize(
    ("used", "hours", "warns", "says"),
    [(0.3, 2.5, False, "60% will be used"), (0.75, 2.5, True, "it is reached"), (0.05, 0.1, False, "too early")],
)
def test_a_limits_pace(used, hours, warns, says):
    limit = Limit("5-hour limit", used, seen=1e9 + hours * 3600, seconds=18_000, resets=1e9 + 18_000)
    assert limit.deserves_a_warning == warns and says in limit.pace
