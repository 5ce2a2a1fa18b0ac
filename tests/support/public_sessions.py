"""The public sessions, and a judge that knows their true prefixes. Of the product, it uses only the policy."""

import csv
import gzip
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from cachepin.messages.waiting import Waiting
from cachepin.pricing.rates import Rates
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.learned import EDGES, HORIZON, Gap, Gaps, Learned, Situation
from cachepin.savings.state import State
from tests.support.needs import shared_data

FOREVER = float("inf")


@dataclass
class Request:
    session: int
    agent: str
    seq: int
    started: float
    prompt: int
    output: int
    base: int | None
    shared: int
    stop: str
    gap: float = FOREVER
    turn: int = 0
    longest_gap_before: float = 0

    @property
    def waiting(self):
        return Waiting.USER if self.stop == "end_turn" else Waiting.TOOL

    @property
    def situation(self):
        return Situation.of(self.waiting, self.prompt, self.longest_gap_before)

    @property
    def is_over(self):
        return self.agent != "main" and self.stop == "end_turn"


def read_sessions():
    sessions = defaultdict(list)
    with gzip.open(shared_data("sessions.csv.gz"), "rt") as file:
        for row in csv.DictReader(file):
            request = Request(
                session=int(row["session"]),
                agent=row["agent"],
                seq=int(row["seq"]),
                started=float(row["start_s"]),
                prompt=int(row["prompt_tokens"]),
                output=int(row["output_tokens"] or 0),
                base=int(row["base_seq"]) if row["base_seq"] else None,
                shared=int(row["shared_tokens"]),
                stop=row["stop"],
            )
            sessions[request.session].append(request)
    for requests in sessions.values():
        latest = {}
        for request in requests:
            before = latest.get(request.agent)
            if before:
                before.gap = request.started - before.started
                request.turn = before.turn + 1
                request.longest_gap_before = max(before.longest_gap_before, before.gap)
            latest[request.agent] = request
    return list(sessions.values())


def shares_of(requests):
    gaps = [request.gap for request in requests if request.gap >= EDGES[0] and not request.is_over]
    counts = [sum(low <= gap < high for gap in gaps) for low, high in pairwise(EDGES)]
    return [round(count / len(gaps), 3) for count in counts]


def defaults_from(sessions, kind_of=lambda request: request.situation):
    by_kind = defaultdict(list)
    for requests in sessions:
        for request in requests:
            by_kind[kind_of(request)].append(request)
    return {kind: shares_of(requests) for kind, requests in by_kind.items()}


def rates_at(read_rate):
    return Rates(1, read_rate, 1.25, 2, 5)


class Judge:
    """Plays the sessions one after another. The policy learns a session's gaps only once that is over.

    With `as_the_client_does`, a refresh in mid-turn renews only what the last request read, and pays for the rest.
    Otherwise each refresh reads the whole prompt.
    """

    def __init__(self, read_rate, lifetime, *, closed=False, as_the_client_does=False, gaps=None, kind_of=None):
        self.rates = rates_at(read_rate)
        self.lifetime = lifetime
        self.closed = closed
        self.as_the_client_does = as_the_client_does
        self.gaps = gaps or Gaps()
        self.kind_of = kind_of or (lambda request: request.situation)

    def policy(self, request, state, waited):
        return REFRESH.gain(replace(state, waited=waited), Learned(self.gaps)) is not None

    def nothing(self, request, state, waited):
        return False

    def foresight(self, request, state, waited):
        needed = (request.gap - self.lifetime.seconds) / self.lifetime.refresh_after
        return 0 < needed < FOREVER and (int(needed) + 1) * REFRESH.cost(state) < state.cost_of_a_lapse * 0.9

    def cost(self, sessions, decide):
        return sum(self._session_cost(requests, decide) for requests in sessions)

    def _session_cost(self, requests, decide):
        cost = 0
        entries = {}
        write_rate = self.lifetime.write_rate(self.rates)
        for request in requests:
            read = 0
            if request.base in entries:
                base, warm_for, protected = entries[request.base]
                if request.started - base.started <= self.lifetime.seconds:
                    read = request.shared
                elif request.started - base.started <= warm_for:
                    read = min(request.shared, protected)
            cost += (read * self.rates.read + (request.prompt - read) * write_rate) / 1e6
            in_mid_turn = self.as_the_client_does and request.stop != "end_turn"
            protected = read if in_mid_turn else request.prompt
            sizes = {"tokens": request.prompt, "readable": protected, "waited": 0, "age": 0}
            state = State(**sizes, rates=self.rates, lifetime=self.lifetime, situation=self.kind_of(request))
            is_closed = request.is_over or (self.closed and request.gap == FOREVER)
            silence = 0 if is_closed else min(request.gap, HORIZON)
            count = 0
            while (due := (count + 1) * self.lifetime.refresh_after) < silence and decide(request, state, due):
                count += 1
            cost += count * (protected * self.rates.read + request.prompt - protected + 15) / 1e6
            warm_for = count * self.lifetime.refresh_after + self.lifetime.seconds
            entries[request.seq] = (request, warm_for, protected)
        for request in requests:
            if not request.is_over and not (self.closed and request.gap == FOREVER):
                self.gaps.odds(self.kind_of(request)).learn(Gap(request.situation, request.gap, request.gap < FOREVER))
        return cost


def relative_cost(sessions, read_rate, lifetime, way="policy", **options):
    """Against the same lifetime with no refreshes."""
    judge = Judge(read_rate, lifetime, **options)
    return judge.cost(sessions, getattr(judge, way)) / Judge(read_rate, lifetime).cost(sessions, judge.nothing)
