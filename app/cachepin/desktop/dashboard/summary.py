"""All that the dashboard shows about a period, read in one go."""

from dataclasses import dataclass

from cachepin.actions.titles import session_title
from cachepin.analysis.before_and_after import BeforeAndAfter
from cachepin.analysis.health import LiveCache
from cachepin.analysis.rebuilds import CauseTotals, totals_by_cause
from cachepin.analysis.report import Report, SessionReport
from cachepin.claude_code.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.desktop.dashboard.query import Query, select_sessions
from cachepin.ledger.habits import read_before_and_after
from cachepin.ledger.live import is_subscriber, latest_session, live_caches
from cachepin.ledger.reader import read_ledger
from cachepin.messages.exchange import PlanUse

MOST_SESSIONS = 200
"""A longer list would be slow to fill, since each title is read from a file."""


@dataclass(frozen=True)
class ListedSession:
    report: SessionReport
    title: str


@dataclass(frozen=True)
class Summary:
    query: Query
    report: Report
    causes: list[CauseTotals]
    """The costliest comes first."""
    listed: list[ListedSession]
    """The first of the sessions that match the query."""
    matching: int
    """How many match in all."""
    caches: dict[tuple[str, str], LiveCache]
    """By session and agent."""
    plan_use: PlanUse | None
    subscriber: bool
    before_and_after: BeforeAndAfter | None
    damaged_lines: int
    has_history: bool


def load_summary(home: Home, query: Query) -> Summary:
    fixed_at = load_record(home).fixed_at
    with read_ledger(home) as ledger:
        report = ledger.report(query.period.start)
        caches = live_caches(ledger)
        still_cached = {cache.session for cache in caches}
        sessions = select_sessions(report.sessions, query, still_cached)
        return Summary(
            query=query,
            report=report,
            causes=totals_by_cause(report.rebuilds),
            listed=[ListedSession(session, session_title(session)) for session in sessions[:MOST_SESSIONS]],
            matching=len(sessions),
            caches={(cache.session, cache.agent): cache for cache in caches},
            plan_use=ledger.plan_use(),
            subscriber=is_subscriber(ledger),
            before_and_after=read_before_and_after(ledger, fixed_at) if fixed_at else None,
            damaged_lines=sum(ledger.damaged_files().values()),
            has_history=latest_session(ledger) is not None,
        )
