"""Reads what the click decides from."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cachepin.config.paths import claude_folder
from cachepin.diagnosis.audit import Audit
from cachepin.ledger.columns import select
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.read.replays import read_history
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import PAID_KEY, SUBSCRIPTION, SessionFacts
from cachepin.savings.history import DAYS
from cachepin.savings.history_summary import HistorySummary, LatestSession
from cachepin.servers.evidence import ModelReply
from cachepin.servers.server import Answers
from cachepin.usage.rebuilds import advice_by_cause, totals_by_cause

_PERIOD = DAYS * 86400
_CALLS_OF_THE_LATEST_SESSION = 20
_MOST_RECENT_PROJECTS = 50


class _Call(msgspec.Struct):
    client: str | None
    server: str | None
    requested_model: str | None
    model: str


def start_of_the_latest_days(ledger: LedgerReader) -> float:
    """The last 30 days or, for someone who has been away for all of them, the 30 up to their latest call."""
    now = time.time()
    (latest,) = ledger.db.execute("SELECT ifnull(max(last), 0) FROM sums").fetchone()
    return float(latest if 0 < latest < now - _PERIOD else now) - _PERIOD


def read_history_summary(
    ledger: LedgerReader, audit: Audit | None, since: float | None = None, until: float = math.inf
) -> HistorySummary:
    if since is None:
        since = start_of_the_latest_days(ledger)
    query = "SELECT DISTINCT sessions.* FROM sessions JOIN sums USING (session) WHERE last >= ? AND source IS NULL"
    sessions = list(select(ledger.db, SessionFacts, query, (since,)))
    logins = sorted({session.credential for session in sessions if session.credential})
    if not logins and ledger.plan_use() is not None:  # the status line tells of limits, but names no login
        logins = [SUBSCRIPTION]
    other_logins = [login for login in logins if login != PAID_KEY]
    rebuilds = ledger.rebuilds(since, until, losses_only=True)
    return HistorySummary(
        latest=read_latest_session(ledger),
        login=next(iter(other_logins or logins), None),
        auto_mode=any(session.permission_mode == "auto" for session in sessions),
        causes=totals_by_cause(rebuilds),
        largest_loss=next(iter(advice_by_cause(rebuilds)), None),
        history=read_history(ledger, since, until),
        audit=audit,
    )


def sessions_in(ledger: LedgerReader, folder: Path, others: Sequence[Path]) -> list[str]:
    """This installation's, less those of the `others` among Claude Code's folders.

    One with no transcript is taken to be from our own folder.
    """
    query = "SELECT DISTINCT session, transcript FROM sums LEFT JOIN sessions USING (session) WHERE source IS NULL"
    inside_others = tuple(f"{other}{os.sep}" for other in others if other != folder)
    found = []
    for session, transcript in ledger.db.execute(query):
        is_inside = (transcript or "").startswith(f"{folder}{os.sep}")
        is_nobody_elses = folder == claude_folder() and not (transcript or "").startswith(inside_others)
        if is_inside or is_nobody_elses:
            found.append(session)
    return found


def read_latest_session(ledger: LedgerReader) -> LatestSession:
    """One with the local model says nothing about the user's own server."""
    query = """SELECT * FROM sums LEFT JOIN sessions USING (session)
        WHERE agent = ? AND kind IS NOT ? AND source IS NULL ORDER BY last DESC LIMIT 1"""
    facts = next(select(ledger.db, SessionFacts, query, (MAIN, Answers.LOCAL_MODEL)), None)
    if facts is None:
        return LatestSession()
    query = """SELECT * FROM calls WHERE session = ? AND agent = ? AND status < 300 AND NOT extra
        ORDER BY started DESC LIMIT ?"""
    calls = list(select(ledger.db, _Call, query, (facts.session, MAIN, _CALLS_OF_THE_LATEST_SESSION)))
    return LatestSession(
        project=facts.project if _is_a_path(facts.project) else None,
        provider=facts.provider,
        client=next((call.client for call in calls if call.client), None),
        server=next((call.server for call in calls if call.server), None),
        replies=[ModelReply(call.requested_model, call.model) for call in calls if call.model],
    )


def _is_a_path(project: str | None) -> bool:
    return bool(project) and "\0" not in str(project)


def recent_projects(ledger: LedgerReader) -> list[Path]:
    """The latest first."""
    query = """SELECT project FROM sums CROSS JOIN sessions USING (session) WHERE last >= ? AND source IS NULL
        ORDER BY last DESC LIMIT ?"""
    rows = ledger.db.execute(query, (time.time() - _PERIOD, _MOST_RECENT_PROJECTS))
    return [Path(project) for (project,) in dict.fromkeys(rows) if _is_a_path(project)]


def all_projects(ledger: LedgerReader) -> list[Path]:
    imported = "SELECT session FROM sums GROUP BY session HAVING count(source) = count(*)"
    rows = ledger.db.execute(f"SELECT DISTINCT project FROM sessions WHERE session NOT IN ({imported})")
    return [Path(project) for (project,) in rows if _is_a_path(project)]
