"""Many sessions whose refreshes hit, miss, fail and arrive late, against the service's own code and a real ledger."""

import json
import random
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field

import msgspec
import pytest

from cachepin.config.configuration import change_configuration
from cachepin.config.paths import Home
from cachepin.config.stores.spending import load_spending
from cachepin.ledger.days import day_of, start_of_day
from cachepin.ledger.derive.stale_conversations import derive_all
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.operations.transfer import export_history, import_history
from cachepin.service.companion.handler import CompanionHandler
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed
from tests.support.reports import MODEL, call, report, usage

CAP_USD = 5
RATES = {"input": 4, "output": 20, "read": 0.2, "write_5m": 5, "write_1h": 8}
IMPORTED = 12


class Machine:
    def __init__(self, home, stack):
        self.home = home
        self.writer = stack.enter_context(closing(LedgerWriter(home)))
        change_configuration(home, {"keep_warm": True})
        home.prices.write_text(json.dumps({"version": 1, "models": {MODEL: RATES}}))
        self.restart()

    def restart(self):
        self.feed = StatusFeed()
        options = LiveOptions(self.home, {}, self.feed)
        self.companion = CompanionHandler(self.home, 1, options, self.feed, defaultdict(dict), self.store)

    def store(self, seen):
        with self.writer.transaction() as db:
            seen.as_observations().store(db)

    def hear(self, content):
        orders = self.companion.hear("2", msgspec.json.encode(content))
        assert not self.feed.faults
        return orders

    def totals(self):
        derive_all(self.writer.transaction)
        with read_ledger(self.home) as ledger:
            return ledger.report(0).totals


@dataclass
class Session:
    """Does what the companion does."""

    name: str
    tokens: int
    lifetime: str
    conversation: dict = field(default_factory=lambda: {"agent": "main"})
    unreported: list = field(default_factory=list)
    unheeded: list = field(default_factory=list)
    under_way: dict | None = None

    def report(self):
        state = {"calls": list(self.unreported), "unheeded": list(self.unheeded), "promptCache": {"ttl": self.lifetime}}
        conversations = [dict(self.conversation)]
        return report(session=self.name, conversations=conversations, busyWithAnOrder=bool(self.under_way), **state)


class World:
    def __init__(self, machine, chance):
        self.machine = machine
        self.chance = chance
        self.sessions = [
            Session(f"s{number}", chance.randrange(20_000, 450_000), chance.choice(["5m", "1h"])) for number in range(8)
        ]
        self.billed_usd = Counter()
        self.counts = Counter()
        self.late = []
        self.days_with_an_unknown_cost = set()

    def step(self, session):
        """Its refresh is due at once."""
        ago = 275 if session.lifetime == "5m" else 3490
        counts = usage(session.tokens, 500) | {"output_tokens": self.chance.randrange(30_000)}
        session.conversation = {"agent": "main", "last": call(ago, usage=counts)}
        session.unreported.append(session.conversation["last"])
        self.counts["calls"] += 1

    def tell(self, session, fate):
        content = session.report()
        if fate != "answered":
            session.unheeded.append(content["id"])
            if fate == "the answer is lost":
                self.machine.hear(content)
            else:
                self.late.append(content)
            return
        orders = self.machine.hear(content)
        session.unreported, session.unheeded = [], []
        self.counts["capped"] += any("its cap" in notice for notice in self.machine.feed.notices)
        if orders.refresh:
            self.send_refresh(session, orders.order_id)

    def send_refresh(self, session, order):
        step = session.conversation["last"]
        sent = session.tokens + 503 + step["usage"]["output_tokens"]
        outcome = self.chance.choice(["hit", "hit", "miss", "miss", "overloaded", "dropped"])
        read = session.tokens + 500 if outcome == "hit" else 0
        counts = usage(read, sent - read) | {"output_tokens": 1}
        usd = (3 * 4 + read * 0.2 + (sent - read) * RATES[f"write_{session.lifetime}"] + 20) / 1e6
        if outcome != "overloaded":  # a dropped connection is billed as a miss, unseen
            self.billed_usd[day_of(time.time())] += usd
        if outcome == "dropped":
            self.days_with_an_unknown_cost.add(day_of(time.time()))
        answer = {"overloaded": {"status": 529, "usage": None}, "dropped": {"status": 0, "usage": None}}
        session.under_way = call(0, kind="refresh", id=order, after=step, **answer.get(outcome, {"usage": counts}))
        self.counts.update([outcome, "calls"])

    def finish_refresh(self, session):
        refresh, session.under_way = session.under_way, None
        if refresh:
            session.unreported.append(refresh)
            if session.conversation["last"] is refresh["after"]:
                news = {"refreshedAt": refresh["startedAt"]} if refresh["usage"] else {"refreshFailed": True}
                session.conversation |= news


@pytest.mark.parametrize("seed", range(4))
def test_the_cap_is_never_passed_and_each_call_counts_once(home, stack, tmp_path, monkeypatch, seed):
    now = [start_of_day(time.time()) - 900]  # so that midnight falls within the run
    monkeypatch.setattr(time, "time", lambda: now[0])
    other = Machine(Home(tmp_path / "other"), stack)
    dear = [call(number, kind="refresh", usage=usage(0, 400_000)) for number in range(IMPORTED)]
    other.hear(report(session="elsewhere", calls=dear))
    other.totals()
    export_history(other.home, tmp_path / "history", with_names=True)

    chance = random.Random(seed)
    machine = Machine(home, stack)
    world = World(machine, chance)
    import_history(home, tmp_path / "history")
    for _ in range(300):
        now[0] += chance.uniform(0, 12)
        session = chance.choice(world.sessions)
        if chance.random() < 0.5:
            world.finish_refresh(session)
        if chance.random() < 0.7:
            world.step(session)
        world.tell(session, chance.choice(["answered"] * 4 + ["the answer is lost", "it arrives late"]))
        if world.late and chance.random() < 0.2:
            machine.hear(world.late.pop(chance.randrange(len(world.late))))
        if chance.random() < 0.05:
            machine.restart()
        if chance.random() < 0.3:
            change_configuration(home, {"keep_warm": True})  # which lifts the pauses
        if chance.random() < 0.01:
            import_history(home, tmp_path / "history")
        assert max(world.billed_usd.values(), default=0) <= CAP_USD

    change_configuration(home, {"keep_warm": False})
    for session in world.sessions:
        world.finish_refresh(session)
        world.tell(session, "answered")
    for content in world.late:
        machine.hear(content)
    totals = machine.totals()
    assert totals.requests + totals.failed_requests == world.counts["calls"] + IMPORTED
    recorded_usd = load_spending(home).spent_usd
    for day, usd in world.billed_usd.items():
        margin = 0.1 if day in world.days_with_an_unknown_cost else 1e-9
        assert usd - 1e-9 <= recorded_usd[day]["keep_warm"] <= usd + margin
    assert len(world.billed_usd) == 2 and world.counts["capped"] and world.counts["hit"] and world.counts["miss"]
