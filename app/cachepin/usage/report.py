"""Usage by session, and within it by main conversation and subagent."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import AgentFacts, SessionFacts
from cachepin.servers.server import Billing, billing_of_login
from cachepin.usage.cost_parts import Measure
from cachepin.usage.groups import Group, Grouping, Keys, Slice, folder_name, group, keys_of
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.totals import Totals


class AgentReport(msgspec.Struct):
    session: str
    id: str
    name: str | None
    parent: str | None
    totals: Totals
    first: float
    last: float

    @property
    def label(self) -> str:
        return "Main conversation" if self.id == MAIN else f"{self.name or 'Subagent'} {self.id[:7]}"


class SessionReport(msgspec.Struct):
    id: str
    agents: list[AgentReport]
    totals: Totals
    last: float
    project: str | None
    """The directory that it began in."""
    project_name: str
    """That of its repository, if it has one."""
    transcript: str | None
    billing: Billing | None

    def nested(self) -> Iterator[tuple[int, AgentReport]]:
        """Each agent with its depth, after its parent. One whose parent made no call here stands at the top."""
        children = defaultdict(list)
        for agent in self.agents:
            children[agent.parent].append(agent)
        known = {agent.id for agent in self.agents}
        seen = set()
        roots = [agent for agent in self.agents if agent.parent not in known]
        pending = [(0, agent) for agent in reversed(roots + self.agents)]  # the rest are reached only in a cycle
        while pending:
            depth, agent = pending.pop()
            if agent.id not in seen:
                seen.add(agent.id)
                yield depth, agent
                pending += [(depth + 1, child) for child in reversed(children[agent.id])]


class Names(NamedTuple):
    sessions: Mapping[str, SessionFacts]
    agents: Mapping[tuple[str, str], AgentFacts]


class Report(msgspec.Struct):
    sessions: list[SessionReport]
    totals: Totals
    rebuilds: list[Rebuild]
    slices: list[Slice]
    names: Names

    @property
    def measure(self) -> Measure:
        return Measure.suiting(self.totals)

    def groups(self, *by: Grouping) -> list[Group]:
        return group(self.slices, by, self.measure)

    def within(self, by: Sequence[Grouping], keys: Keys) -> "Report":
        return build_report([one for one in self.slices if keys_of(one, by) == keys], self.names)

    def as_json(self) -> dict[str, object]:
        return {
            "totals": self.totals.as_json(),
            "notes": self.totals.caveats,
            "sessions": [
                {
                    "id": session.id,
                    "project": session.project,
                    "totals": session.totals.as_json(),
                    "agents": [
                        {"id": agent.id, "name": agent.name, "parent": agent.parent, "totals": agent.totals.as_json()}
                        for _, agent in session.nested()
                    ],
                }
                for session in self.sessions
            ],
        }


def build_report(slices: list[Slice], names: Names) -> Report:
    """The latest session comes first, and in each the main conversation."""
    by_session: dict[str, dict[str, list[Slice]]] = defaultdict(lambda: defaultdict(list))
    for one in slices:
        by_session[one.session][one.agent].append(one)
    sessions = [_session(by_agent.values(), names) for by_agent in by_session.values()]
    sessions.sort(key=lambda session: session.last, reverse=True)
    rebuilds = sorted((rebuild for one in slices for rebuild in one.rebuilds), key=lambda rebuild: rebuild.started)
    return Report(sessions, Totals.sum([session.totals for session in sessions]), rebuilds, slices, names)


def _session(conversations: Collection[list[Slice]], names: Names) -> SessionReport:
    agents = [_agent(slices, names) for slices in conversations]
    agents.sort(key=lambda agent: (agent.id != MAIN, agent.first))
    any_slice = next(iter(conversations))[0]
    facts = names.sessions[any_slice.session]
    return SessionReport(
        id=facts.session,
        agents=agents,
        totals=Totals.sum([agent.totals for agent in agents]),
        last=max(agent.last for agent in agents),
        project=facts.project,
        project_name=folder_name(any_slice.project),
        transcript=facts.transcript,
        billing=billing_of_login(facts.credential),
    )


def _agent(slices: list[Slice], names: Names) -> AgentReport:
    session = slices[0].session
    agent = slices[0].agent
    facts = names.agents.get((session, agent))
    parent = (facts.parent if facts else None) or MAIN
    return AgentReport(
        session=session,
        id=agent,
        name=slices[0].agent_type,
        parent=None if agent == MAIN else parent,
        totals=Totals.sum([one.totals for one in slices]),
        first=min(one.first for one in slices),
        last=max(one.last for one in slices),
    )
