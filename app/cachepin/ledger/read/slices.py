"""Joins sums, rebuilds and names into the slices that reports are made of."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from cachepin.ledger.columns import select
from cachepin.ledger.days import day_of
from cachepin.ledger.derive.sums import Sum
from cachepin.ledger.logins import Logins
from cachepin.ledger.projects import Projects
from cachepin.ledger.sources import SourceRow
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import AgentFacts, SessionFacts
from cachepin.pricing.rates import WEB_SEARCH_USD, Prices
from cachepin.servers.server import Billing
from cachepin.usage.groups import Slice
from cachepin.usage.model_choice import next_cheaper
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.report import Names
from cachepin.usage.totals import Totals


def read_names(db: sqlite3.Connection, sessions: Collection[str]) -> Names:
    wanted = "WHERE session IN (SELECT value FROM json_each(?))"
    ids = [json.dumps(list(sessions))]
    facts = {session: SessionFacts(session) for session in sessions}
    facts |= {row.session: row for row in select(db, SessionFacts, f"SELECT * FROM sessions {wanted}", ids)}
    agents = select(db, AgentFacts, f"SELECT * FROM agents {wanted}", ids)
    return Names(facts, {(row.session, row.agent): row for row in agents})


@dataclass(frozen=True)
class Slicer:
    names: Names
    sources: Mapping[str | None, SourceRow]
    projects: Projects
    logins: Logins
    prices: Prices

    def slice_up(self, sums: Iterable[Sum], rebuilds: Iterable[Rebuild]) -> list[Slice]:
        sums_by_key = defaultdict(list)
        for one in sums:
            sums_by_key[one.session, one.agent, one.day, one.model, one.server, one.source, one.branch].append(one)
        slices = {key: self._slice(parts) for key, parts in sums_by_key.items()}
        for rebuild in rebuilds:
            day = day_of(rebuild.started)
            key = (rebuild.session, rebuild.agent, day, rebuild.model, rebuild.server, rebuild.source, rebuild.branch)
            if key in slices:  # otherwise its call has moved, and is about to be derived again
                slices[key].rebuilds.append(rebuild)
                totals = slices[key].totals
                totals.add_rebuild(rebuild.lost_tokens, rebuild.lost_usd, rebuild.lost_seconds, rebuild.paid)
        return list(slices.values())

    def _slice(self, sums: list[Sum]) -> Slice:
        first = sums[0]
        session = self.names.sessions[first.session]
        agent = self.names.agents.get((first.session, first.agent))
        agent_type = agent.name if agent else None
        totals = Totals.sum([one.totals(self.prices) for one in sums])
        by_claude = first.tariff.by_claude
        billing = self.logins.billing_of(session, first.source) if by_claude else Billing.BY_THE_TOKEN
        if billing is Billing.BY_THE_TOKEN:
            totals.billed_usd = totals.cost_usd or 0
        if billing is Billing.BY_SUBSCRIPTION:
            totals.subscription_usd = totals.cost_usd or 0
        cheaper_model = next_cheaper(first.model) if by_claude else None
        return Slice(
            session=first.session,
            agent=first.agent,
            day=first.day,
            model=first.model,
            server=first.server,
            source=self.sources[first.source].label,
            is_imported=first.source is not None,
            project=self.projects.key_of(session),
            branch=first.branch or None,
            agent_type=MAIN if first.agent == MAIN else agent_type,
            first=min(one.first for one in sums),
            last=max(one.last for one in sums),
            totals=totals,
            rebuilds=[],
            on_the_cheaper_model=self._cost_on(cheaper_model, sums) if cheaper_model else None,
        )

    def _cost_on(self, model: str, sums: list[Sum]) -> float | None:
        """Of those that have a price as they are."""
        cost = 0.0
        for one in sums:
            tariff = one.tariff
            rates = self.prices.rates(tariff._replace(model=model, fast=False))
            if rates is None:
                return None
            if self.prices.rates(tariff):
                counts = {"uncached": one.input or 0, "read": one.read or 0, "creation": one.creation or 0}
                cost += rates.cost(**counts, creation_1h=one.creation_1h, output=one.output or 0)
                cost += one.web_searches * WEB_SEARCH_USD
        return cost
