"""Joins sums, rebuilds and names into the slices that reports are made of."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from cachepin.config.repositories import outside_its_worktree
from cachepin.ledger.columns import select
from cachepin.ledger.days import day_of
from cachepin.ledger.derive.sums import Sum
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import AgentFacts, SessionFacts
from cachepin.pricing.rates import Prices
from cachepin.usage.groups import Slice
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


def slice_up(
    sums: Iterable[Sum], rebuilds: Iterable[Rebuild], names: Names, sources: Mapping[str | None, str], prices: Prices
) -> list[Slice]:
    sums_by_key = defaultdict(list)
    for one in sums:
        sums_by_key[one.session, one.agent, one.day, one.model, one.server, one.source, one.branch].append(one)
    slices = {key: _slice(parts, names, sources, prices) for key, parts in sums_by_key.items()}
    for rebuild in rebuilds:
        day = day_of(rebuild.started)
        key = (rebuild.session, rebuild.agent, day, rebuild.model, rebuild.server, rebuild.source, rebuild.branch)
        if key in slices:  # otherwise its call has moved, and is about to be derived again
            slices[key].rebuilds.append(rebuild)
            slices[key].totals.add_rebuild(rebuild.lost_tokens, rebuild.lost_usd, rebuild.lost_seconds, rebuild.paid)
    return list(slices.values())


def _slice(sums: list[Sum], names: Names, sources: Mapping[str | None, str], prices: Prices) -> Slice:
    first = sums[0]
    session = names.sessions[first.session]
    agent = names.agents.get((first.session, first.agent))
    agent_type = agent.name if agent else None
    return Slice(
        session=first.session,
        agent=first.agent,
        day=first.day,
        model=first.model,
        server=first.server,
        source=sources[first.source],
        project=session.repository or (session.project and outside_its_worktree(session.project)),
        branch=first.branch or None,
        agent_type=MAIN if first.agent == MAIN else agent_type,
        first=min(one.first for one in sums),
        last=max(one.last for one in sums),
        totals=Totals.sum([one.totals(prices) for one in sums]),
        rebuilds=[],
    )
