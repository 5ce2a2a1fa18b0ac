"""The before and after claims a change only where there is one."""

import random
from collections import Counter

import pytest

from cachepin.pricing.rates import Rates
from cachepin.usage.before_and_after import BeforeAndAfter
from cachepin.usage.change import Change, SessionCost, change_between
from cachepin.usage.totals import Totals
from tests.support.public_sessions import read_sessions
from tests.support.transcripts import copy_real_transcripts, report

RUNS = 300
SIZES = [(3, 30), (5, 5), (5, 40), (40, 5), (8, 15), (10, 10), (10, 100), (20, 20), (40, 40)]
RATES = Rates.usual(3, 15)


def public_cost(requests):
    started = {request.seq: request.started for request in requests}
    usd = 0
    for one in requests:
        read = one.shared if one.started - started.get(one.base, -1e9) <= 300 else 0
        usd += RATES.cost(read=read, creation=max(0, one.prompt - read), output=one.output)
    return SessionCost(usd, len(requests))


def verdicts(sessions, sizes, factor):
    chance = random.Random(19)
    found = Counter()
    for _ in range(RUNS):
        before, after = (chance.choices(sessions, k=size) for size in sizes)
        found[change_between(before, [one._replace(usd=one.usd * factor) for one in after]).verdict] += 1
    return found


@pytest.mark.parametrize("data", ["public", "transcripts"])
def test_real_sessions_show_a_halving_and_seldom_a_change_that_is_not_there(home, data):
    if data == "public":
        sessions = [public_cost(requests) for requests in read_sessions()]
    else:
        copy_real_transcripts("recent-home")
        sessions = [SessionCost(one.totals.cost_usd, one.totals.priced_steps) for one in report(home).sessions]
    claimed = {sizes: 1 - verdicts(sessions, sizes, 1)["unclear"] / RUNS for sizes in SIZES}
    found = {size: verdicts(sessions, (size, size), 0.5)["less"] / RUNS for size in (10, 20, 40, 80)}
    print(data, "claimed", {sizes: round(rate, 3) for sizes, rate in claimed.items()}, "halving found", found)
    assert max(claimed.values()) <= 0.1
    assert found[80] >= 0.9


def alike(count, usd):
    return [SessionCost(usd * (1 + number / 100), 40) for number in range(count)]


@pytest.mark.parametrize(
    ("after", "verdict", "words"),
    [
        (alike(6, 2), "less", "A request costs 50% less since the fix"),
        (alike(6, 8), "more", "A request costs 100% more since the fix"),
        (alike(6, 4), "unclear", "unclear whether a request costs less or more since the fix: it is between"),
        (alike(4, 1), "unclear", "that takes 5 sessions"),
    ],
)
def test_the_words_follow_the_verdict(after, verdict, words):
    change = change_between(alike(6, 4), after)
    side = Totals(requests=200)
    assert change.verdict == verdict and words in BeforeAndAfter(0, side, side, change).lines[-1]


def test_unpriced_work_has_no_ratio():
    assert change_between(alike(6, 4), [SessionCost(0, 0)] * 6) == Change()
