"""All that the chart shows about one session, read in one go."""

from dataclasses import dataclass
from pathlib import Path

from cachepin.config.paths import Home
from cachepin.diagnosis.observed import BYTES_PER_TOKEN
from cachepin.ledger.read.any_source import latest_session_of_any_source
from cachepin.ledger.read.context import FixedPart, fixed_parts, requests_of
from cachepin.ledger.read.live import latest_session
from cachepin.ledger.read.reader import CallPoint, read_ledger
from cachepin.operations.titles import agent_title, session_title
from cachepin.savings.context import ContextCost, context_cost
from cachepin.transcripts.texts import memory_files
from cachepin.usage.rebuilds import Rebuild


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
    context: ContextCost | None
    """Of the main conversation."""
    fixed_parts: list[FixedPart]
    """The largest first."""


def load_session(home: Home, session_id: str | None) -> SessionView | None:
    """With no id, the latest session."""
    with read_ledger(home) as ledger:
        session_id = session_id or latest_session(ledger) or latest_session_of_any_source(ledger)
        if session_id is None:
            return None
        sessions = ledger.report(session=session_id).sessions
        if not sessions:
            return None
        session = sessions[0]
        requests = requests_of(ledger, session.id)
        return SessionView(
            id=session.id,
            title=session_title(session),
            agent_titles={agent.id: agent_title(session, agent) for _, agent in session.nested()},
            calls=ledger.calls(session.id),
            rebuilds={rebuild.id: rebuild for rebuild in ledger.rebuilds(session=session.id)},
            context=context_cost(requests) if requests else None,
            fixed_parts=sorted(
                [*fixed_parts(ledger, session.id), *_memory(session.transcript)], key=_size, reverse=True
            ),
        )


def _memory(transcript: str | None) -> list[FixedPart]:
    sizes = memory_files(Path(transcript)) if transcript else {}
    return [FixedPart("/".join(Path(path).parts[-2:]), size // BYTES_PER_TOKEN) for path, size in sizes.items()]


def _size(part: FixedPart) -> int:
    return part.tokens
