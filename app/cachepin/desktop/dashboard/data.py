"""What the dashboard shows, read in one go and off the GUI thread."""

import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from cachepin.analysis.habits import BeforeAndAfter
from cachepin.analysis.health import LiveCache
from cachepin.analysis.rebuilds import CauseTotals, Rebuild, totals_by_cause
from cachepin.analysis.report import AgentReport, Report, SessionReport
from cachepin.claude_code.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.ledger.habits import read_before_and_after
from cachepin.ledger.live import is_subscriber, latest_session, live_caches
from cachepin.ledger.reader import CallPoint, read_ledger
from cachepin.messages.exchange import PlanUse
from cachepin.transcripts.texts import agent_description, session_title

PERIODS = {"Today": 1, "Last 7 days": 7, "Last 30 days": 30, "All time": None}
FILTERS = ("All sessions", "Live", "With rebuilds", "With subagents")
MOST_SESSIONS = 200
LIVE_SECONDS = 300


@dataclass(frozen=True)
class Query:
    period: str = "Last 7 days"
    search: str = ""
    only: str = FILTERS[0]
    order: str = "Last"
    descending: bool = True

    @property
    def since(self) -> float:
        days = PERIODS[self.period]
        return datetime.fromisoformat(str(date.today() - timedelta(days - 1))).timestamp() if days else 0


@dataclass(frozen=True)
class Summary:
    query: Query
    report: Report
    losses: list[CauseTotals]
    listed: list[tuple[SessionReport, str]]
    """The first sessions that the query matches, with their titles."""
    matching: int
    caches: dict[tuple[str, str], LiveCache]
    plan_use: PlanUse | None
    subscriber: bool
    proof: BeforeAndAfter | None
    damaged_lines: int
    has_history: bool


@dataclass(frozen=True)
class SessionView:
    id: str
    title: str
    lanes: dict[str, str]
    """Each agent's name, a parent before its children."""
    calls: list[CallPoint]
    rebuilds: dict[int, Rebuild]


@lru_cache(maxsize=20_000)
def _title(transcript: str | None, minute: float) -> str | None:
    return session_title(Path(transcript)) if transcript else None


def title_of(session: SessionReport) -> str:
    return _title(session.transcript, session.last // 60) or f"Session {session.id[:8]}"


def _name_of(session: SessionReport, agent: AgentReport) -> str:
    description = session.transcript and agent.parent and agent_description(Path(session.transcript), agent.id)
    return f"{description} ({agent.name or 'subagent'})" if description else agent.label


def load_summary(home: Home, query: Query) -> Summary:
    fixed_at = load_record(home).fixed_at
    with read_ledger(home) as ledger:
        report, caches = ledger.report(query.since), {cache[:2]: cache for cache in live_caches(ledger)}
        sessions = _chosen(report.sessions, query, {session for session, _ in caches})
        return Summary(
            query=query,
            report=report,
            losses=totals_by_cause(report.rebuilds),
            listed=[(session, title_of(session)) for session in sessions[:MOST_SESSIONS]],
            matching=len(sessions),
            caches=caches,
            plan_use=ledger.plan_use(),
            subscriber=is_subscriber(ledger),
            proof=read_before_and_after(ledger, fixed_at) if fixed_at else None,
            damaged_lines=sum(ledger.damaged_files().values()),
            has_history=latest_session(ledger) is not None,
        )


def _chosen(sessions: list[SessionReport], query: Query, cached: set[str]) -> list[SessionReport]:
    def is_live(session: SessionReport) -> bool:
        return session.id in cached or session.last > time.time() - LIVE_SECONDS

    def matches(session: SessionReport) -> bool:
        text = " ".join((title_of(session), session.project or "", session.id, *(one.label for one in session.agents)))
        return all(word in text.casefold() for word in query.search.casefold().split())

    def key(session: SessionReport) -> tuple[float, str]:
        totals = session.totals
        figures = {
            "Requests": totals.requests,
            "Hit": totals.hit_ratio or 0,
            "Lost": totals.lost_usd or totals.lost_tokens / 1e9,
        }
        if query.order in ("Session", "Project"):
            return 0, (title_of(session) if query.order == "Session" else session.project_name).casefold()
        return figures.get(query.order, session.last), ""

    tests = {
        "Live": is_live,
        "With rebuilds": lambda one: one.totals.rebuilds,
        "With subagents": lambda one: len(one.agents) > 1,
    }
    kept = filter(tests.get(query.only, bool), filter(matches, sessions) if query.search.strip() else sessions)
    return sorted(sorted(kept, key=key, reverse=query.descending), key=lambda session: not is_live(session))


def load_session(home: Home, session_id: str | None) -> SessionView | None:
    """With no id, the one that is busiest now."""
    with read_ledger(home) as ledger:
        for session in ledger.report(session=session_id or latest_session(ledger) or "").sessions:
            lanes = {agent.id: _name_of(session, agent) for _, agent in session.nested()}
            rebuilds = {rebuild.id: rebuild for rebuild in ledger.rebuilds(session=session.id)}
            return SessionView(session.id, title_of(session), lanes, ledger.calls(session.id), rebuilds)
    return None
