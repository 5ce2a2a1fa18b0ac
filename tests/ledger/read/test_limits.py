"""Who used a limit or a budget, and a cache that will not last until the reset."""

import time

import pytest

from cachepin.config.configuration import Configuration
from cachepin.desktop.tray_state import read_tray_state
from cachepin.ledger.read.limits import read_limits
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.catch_up import catch_up
from tests.support.limits import meter
from tests.support.transcripts import refused, reply, write


def shares(home, **options):
    catch_up(home)
    with read_ledger(home) as ledger:
        (use,) = read_limits(ledger, Configuration(**options))
    return {taker.session.id: taker.share for taker in use.takers}


@pytest.mark.parametrize("pause", [2, 600])
def test_an_idle_session_keeps_its_share_while_another_works(home, pause):
    start = time.time() // 60 * 60 - 1800
    resets = start + 9000
    write(reply(0, 0, 200_000, start=start))
    meter(home, 0.29, start + 1, resets)
    assert shares(home) == {"s1": pytest.approx(0.29)}
    write(reply(pause, 0, 1000, start=start, session="s2"), name="s2.jsonl")
    meter(home, 0.41, start + pause + 1, resets, session="s2")
    meter(home, 0.6, start + 1200, resets, session="s2")  # with no call here, so it was used elsewhere
    assert shares(home) == {"s1": pytest.approx(0.29), "s2": pytest.approx(0.12)}


def test_a_budgets_shares_are_of_what_was_spent(home):
    write(reply(0, 0, 150_000, start=time.time()))
    write(reply(0, 0, 50_000, start=time.time(), session="s2"), name="s2.jsonl")
    assert shares(home, daily_budget_usd=0.1) == pytest.approx({"s1": 0.75, "s2": 0.25}, abs=0.001)


@pytest.mark.parametrize(
    ("used", "minutes", "tokens", "says"),
    [
        (0.97, 120, 190_000, "Compacting now"),
        (0.97, 120, 70_000, "cheaper than compacting"),
        (1.0, 120, 190_000, "A new session"),
        (0.97, 30, 190_000, None),
        (0.5, 120, 190_000, None),
        (0.97, 120, 30_000, None),
    ],
)
def test_a_cache_that_expires_before_the_reset_gets_the_cheaper_way_on(home, used, minutes, tokens, says):
    now = time.time()
    write(reply(-60, 0, 20_000, start=now, hour=True), reply(-30, 20_000, tokens - 20_000, start=now, hour=True))
    meter(home, used, now, now + minutes * 60)
    catch_up(home)
    (session,) = read_tray_state(home).live_sessions
    assert says in session.before_reset.sentence if says else session.before_reset is None


def test_a_hit_holds_until_its_reset_or_a_later_reading(home):
    now = int(time.time())
    meter(home, 0.8, now - 600, now + 900, weekly=0.3)
    write(refused(f"Claude AI usage limit reached|{now + 900}", -300, start=now))
    catch_up(home)
    assert [limit.used for limit in read_tray_state(home).limits] == [1, 0.3]
    meter(home, 0.1, now - 60, now + 17_000)
    assert [limit.used for limit in read_tray_state(home).limits] == [0.1]
