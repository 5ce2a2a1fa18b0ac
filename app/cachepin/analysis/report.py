"""Usage by session, and within it by main conversation and subagent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from cachepin.analysis.rebuilds import Rebuild
from cachepin.analysis.totals import Totals
from cachepin.messages.caller import MAIN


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
    project: str | None = None
    """The directory that it began in."""
    transcript: str | None = None

    @property
    def project_name(self) -> str:
        return (self.project or "").replace("\\", "/").rstrip("/").rpartition("/")[2]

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


class Report(msgspec.Struct):
    sessions: list[SessionReport]
    totals: Totals
    days: dict[str, Totals]
    rebuilds: list[Rebuild]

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


def build_report(agents: Iterable[AgentReport], days: dict[str, Totals], rebuilds: list[Rebuild]) -> Report:
    """The latest session comes first, and in each the main conversation."""
    sessions: dict[str, SessionReport] = {}
    for agent in sorted(agents, key=lambda agent: (agent.id != MAIN, agent.first)):
        session = sessions.setdefault(agent.session, SessionReport(agent.session, [], Totals(), agent.last))
        session.agents.append(agent)
        session.totals += agent.totals
        session.last = max(session.last, agent.last)
    ordered = sorted(sessions.values(), key=lambda session: session.last, reverse=True)
    totals = sum((session.totals for session in ordered), Totals())
    return Report(ordered, totals, days, rebuilds)
