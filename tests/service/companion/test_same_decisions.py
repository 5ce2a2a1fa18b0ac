"""On a recorded day, the service orders what the replay assumes, from the same state."""

import itertools
import random
import time
from collections import defaultdict

import msgspec
import pytest

from cachepin.config.configuration import change_configuration
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.replays import read_history
from cachepin.operations.catch_up import catch_up
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.actions import ACTIONS
from cachepin.savings.actions.compact import COMPACT
from cachepin.savings.history import Group
from cachepin.savings.replay import Scenario, replay
from cachepin.service.companion.handler import CompanionHandler
from cachepin.service.companion.protocol import PROTOCOL
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed
from tests.support.reports import MODEL, call, report, usage
from tests.support.transcripts import START, reply, turns, write


class Session:
    """Reports as the companion does, on a clock of its own."""

    def __init__(self, home, monkeypatch):
        self.now = START
        self.orders = []
        monkeypatch.setattr(time, "time", lambda: self.now)
        feed = StatusFeed()
        self.handler = CompanionHandler(home, 1, LiveOptions(home, {}, feed), feed, defaultdict(dict), lambda _: None)
        reserve = self.handler.guard.reserve

        def note_and_reserve(report, cache, decision):
            self.orders.append((self.now, decision.action.name, cache.state))
            return reserve(report, cache, decision)

        monkeypatch.setattr(self.handler.guard, "reserve", note_and_reserve)

    def stay_silent(self, turn, longest_gap, first):
        self.now = turn.started
        step = call(0, usage=usage(turn.cacheable, 0))
        step["endedAt"] = step["startedAt"] + turn.reply_seconds * 1000
        conversation = {"agent": "main", "last": step, "longestGapMs": longest_gap * 1000}
        conversation["firstTokens"] = first.cacheable
        notice_since = None
        calls = []
        while self.now < turn.started + min(turn.gap.seconds, 86400):
            readiness = {"noticeShownMs": (self.now - (notice_since or self.now)) * 1000}
            told = report(conversations=[conversation], calls=calls, idle=True, interactive=True, readiness=readiness)
            reply = self.handler.hear(PROTOCOL, msgspec.json.encode(told))
            calls = []
            notice_since = (notice_since or self.now) if reply.proposal else None
            if reply.compact:
                return
            if reply.order_id:
                calls = [call(0, kind="refresh", id=reply.order_id, usage=step["usage"])]
                conversation["refreshedAt"] = self.now * 1000
            elif reply.wake_in_ms is None:
                return
            else:
                self.now += reply.wake_in_ms / 1000


@pytest.mark.parametrize("seed", range(3))
def test_the_service_and_the_replay_decide_alike(home, monkeypatch, seed):
    chance = random.Random(seed)
    gaps = [0, *(chance.choice([20, 100, 400, 700, 1500, 5000]) for _ in range(40))]
    write(*turns(gaps, model=MODEL))
    catch_up(home)
    change_configuration(home, {"keep_warm": True, "keep_warm_daily_usd": 1000, "session_line": False})
    with read_ledger(home) as ledger:
        day = read_history(ledger, 0).groups[Group.MAIN].turns

    replayed = []

    def note(turn, taken):
        replayed.append((turn.started + taken.before.waited, taken.action.name, taken.before))

    replay(day, Scenario(Lifetime.SHORT, ACTIONS), note=note)
    session = Session(home, monkeypatch)
    for turn, longest_gap in zip(day, itertools.accumulate(gaps, max), strict=True):
        session.stay_silent(turn, longest_gap, day[0])
    assert len(replayed) > 20 and session.orders == replayed


@pytest.mark.parametrize(
    ("tokens", "silence", "compactions"),
    [(250_000, 15, 0), (250_000, 100, 1), (170_000, 200, 0), (170_000, 1500, 1), (140_000, 1500, 0)],
)
def test_they_compact_alike(home, monkeypatch, tokens, silence, compactions):
    sizes = [(0, 0, 30_000), (5, 30_000, tokens - 30_000), (5 + silence, 0, tokens)]
    write(*(reply(*size, model=MODEL) for size in sizes))
    catch_up(home)
    options = {"keep_warm": True, "keep_warm_daily_usd": 1000, "compact": "auto", "compact_above": 200_000}
    change_configuration(home, options | {"session_line": False})
    with read_ledger(home) as ledger:
        first, large, _ = read_history(ledger, 0).groups[Group.MAIN].turns

    replayed = []

    def note(turn, taken):
        state = taken.before.later(taken.action.notice_seconds)
        replayed.append((turn.started + state.waited, taken.action.name, state))

    replay([first, large], Scenario(Lifetime.SHORT, ACTIONS, 200_000), note=note)
    session = Session(home, monkeypatch)
    session.stay_silent(large, 5, first)
    assert session.orders == replayed
    assert [name for _, name, _ in replayed].count(COMPACT.name) == compactions
