"""The titles of sessions and subagents. They are prompt text, so they come from the transcripts, not the ledger."""

from functools import lru_cache
from pathlib import Path

from cachepin.transcripts import texts
from cachepin.usage.report import AgentReport, SessionReport

_TITLES_REMEMBERED = 20_000  # a search reads the title of every session in the period


def session_title(session: SessionReport) -> str:
    title = None
    if session.transcript:
        title = _read_title(session.transcript, session.last // 60)
    return title or f"Session {session.id[:8]}"


def agent_title(session: SessionReport, agent: AgentReport) -> str:
    if session.transcript and agent.parent:
        description = texts.agent_description(Path(session.transcript), agent.id)
        if description:
            return f"{description} ({agent.name or 'subagent'})"
    return agent.label


@lru_cache(maxsize=_TITLES_REMEMBERED)
def _read_title(transcript: str, minute_of_last_use: float) -> str | None:
    """The minute is only part of the cache's key. It makes a live session's title be read again once a minute."""
    return texts.session_title(Path(transcript))
