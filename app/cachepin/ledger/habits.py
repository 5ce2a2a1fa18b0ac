"""Reads what the click decides from."""

import time
from pathlib import Path

from cachepin.analysis.audit import Audit
from cachepin.analysis.habits import BeforeAndAfter, Habits
from cachepin.analysis.rebuilds import totals_by_cause
from cachepin.analysis.replay import DAYS
from cachepin.ledger.reader import LedgerReader
from cachepin.ledger.replays import replay_history
from cachepin.messages.caller import MAIN
from cachepin.messages.models import is_claude

_PERIOD = DAYS * 86400


def read_habits(ledger: LedgerReader, audit: Audit | None) -> Habits:
    db, since = ledger.db, time.time() - _PERIOD
    latest = db.execute(
        "SELECT session FROM sums WHERE agent = ? AND kind IS NOT 'engine' ORDER BY last DESC LIMIT 1", (MAIN,)
    ).fetchone()
    if latest is None:
        return Habits(audit=audit)
    calls = db.execute(
        """SELECT client, model FROM calls WHERE session = ? AND agent = ? AND status < 300
        ORDER BY started DESC LIMIT 20""",
        (*latest, MAIN),
    ).fetchall()
    provider = db.execute("SELECT provider FROM sessions WHERE session = ?", latest).fetchone() or (None,)
    habits = "SELECT DISTINCT permission_mode, credential FROM sessions JOIN sums USING (session) WHERE last >= ?"
    seen = db.execute(habits, (since,)).fetchall()
    logins = sorted({login for _, login in seen if login}, key=lambda login: login == "key")
    replays = replay_history(ledger, since)
    return Habits(
        client=next((client for client, _ in calls if client), None),
        login=logins[0] if logins else None,
        provider=provider[0],
        other_model=next((model for _, model in calls if model and not is_claude(model)), None),
        auto_mode=any(mode == "auto" for mode, _ in seen),
        losses=totals_by_cause(ledger.rebuilds(since, losses_only=True)),
        main=replays.main,
        subagents=replays.subagents,
        audit=audit,
    )


def recent_projects(ledger: LedgerReader) -> list[Path]:
    """The latest first."""
    rows = ledger.db.execute(
        "SELECT project FROM sums CROSS JOIN sessions USING (session) WHERE last >= ? ORDER BY last DESC LIMIT 50",
        (time.time() - _PERIOD,),
    )
    return [Path(project) for (project,) in dict.fromkeys(rows) if project]


def read_before_and_after(ledger: LedgerReader, fixed_at: float) -> BeforeAndAfter:
    return BeforeAndAfter(fixed_at, ledger.report(fixed_at - _PERIOD, fixed_at).totals, ledger.report(fixed_at).totals)
