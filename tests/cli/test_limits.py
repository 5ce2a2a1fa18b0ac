"""`limits`, and what `status` says needs attention."""

import time

import pytest

from cachepin.config.paths import claude_folder
from tests.support.limits import meter
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import START, prompt, refused, reply, turns, write

pytestmark = pytest.mark.slow


def test_windows_come_from_readings_and_from_past_hits(home):
    now = int(time.time())
    hit = f"Claude AI usage limit reached|{START + 9000}"
    write(prompt("Mend the cart"), reply(), refused(hit, 60), refused(hit, 90))
    meter(home, 0.2, now - 600, now + 3000)
    meter(home, 0.5, now - 60, now + 3001, weekly=0.1)
    account = {"account": str(claude_folder())}
    assert cachepin_json("limits") == [
        {"name": "five_hour", "resets_at": now + 3000, "used": 0.5, "reached_at": None, **account},
        {"name": "seven_day", "resets_at": now + 89401, "used": 0.1, "reached_at": None, **account},
        {"name": "five_hour", "resets_at": START + 9000, "used": 1, "reached_at": START + 60, **account},
    ]
    assert "100%  Mend the cart" in cachepin("limits").stdout


def test_a_hit_shows_a_subscriber_and_what_would_have_made_it_last():
    start = int(time.time()) - 17_000
    rows = turns(([20] * 6 + [400]) * 30, start=start, version="2.1.358")
    write(*rows, refused(f"Claude AI usage limit reached|{start + 18_000}", 15_700, start=start))
    said = cachepin("limits").stdout
    assert "5-hour limit: 100% used" in said and "would have lasted until the reset (an estimate" in said
    assert "Spent" not in cachepin("report").stdout


def test_a_limit_comes_before_a_budget_and_neither_changes_health(home):
    now = time.time()
    write(reply(0, 90_000, 500, start=now))
    assert cachepin_json("status")["attention"] is None
    cachepin("config", "daily_budget_usd", "0.00645")
    assert cachepin_json("status")["attention"] == "budget"
    assert "4.5 times the budget" in cachepin("status").stdout.splitlines()[0]
    meter(home, 0.97, now, now + 3000)
    found = cachepin_json("status")
    assert (found["attention"], found["health"]) == ("limit", "good")
    said = cachepin("status").stdout
    assert said.startswith("5-hour limit: 97% used") and "Healthy" not in said


def test_with_claude_status_shows_the_stamp_as_the_tray_does():
    found = cachepin_json("status")
    assert found["options"]["pin_stamp"] and not found["stamp_pinned"]
    said = cachepin("status").stdout
    assert "Pin billing stamp: off" in said and "pin_stamp" not in said
