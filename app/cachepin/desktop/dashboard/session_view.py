"""All that the chart shows about one session, read in one go."""

from dataclasses import dataclass

from cachepin.actions.titles import agent_title, session_title
from cachepin.analysis.rebuilds import Rebuild
from cachepin.config.paths import Home
from cachepin.ledger.live import latest_session
from cachepin.ledger.reader import CallPoint, read_ledger


@dataclass(frozen=True)
class SessionView:
    id: str
    title: str
    agent_titles: dict[str, str]
    """By the agent's id. A parent comes before its subagents."""
    calls: list[CallPoint]
    """In the order in which they started."""
    rebuilds: dict[int, Rebuild]
    """By the call's id."""


def load_session(home: Home, session_id: str | None) -> SessionView | None:
    """With no id, the latest session."""
    with read_ledger(home) as ledger:
        session_id = session_id or latest_session(ledger)
        if session_id is None:
            return None
        sessions = ledger.report(session=session_id).sessions
        if not sessions:
            return None
        session = sessions[0]
        return SessionView(
            id=session.id,
            title=session_title(session),
            agent_titles={agent.id: agent_title(session, agent) for _, agent in session.nested()},
            calls=ledger.calls(session.id),
            rebuilds={rebuild.id: rebuild for rebuild in ledger.rebuilds(session=session.id)},
        )
