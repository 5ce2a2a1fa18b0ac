"""Brings what is derived from the calls up to date: sums by day, and the causes of rebuilds."""

import sqlite3
from collections.abc import Sequence
from itertools import starmap

from msgspec.structs import astuple

from cachepin.analysis.diagnosis import REMEMBERED_CALLS, Conversation, with_turn
from cachepin.analysis.observed import FIVE_MINUTES, ONE_HOUR, Observed
from cachepin.analysis.prices import TIERS
from cachepin.ledger.parts import StoredParts
from cachepin.messages.fingerprint import Fingerprint

TIER = f"CASE {' '.join(f'WHEN prompt > {size} THEN {size}' for size in reversed(TIERS))} ELSE 0 END"
TARIFF = f"model, day, {TIER}, fast, us_only, kind, server, local"
LIFETIME = f"CASE WHEN creation_1h > 0 THEN {ONE_HOUR} WHEN creation > 0 THEN {FIVE_MINUTES} END"
SUMS = f"""SELECT session, agent, {TARIFF}, min(started), max(started),
    sum(status < 300), sum(status >= 300), sum(status < 300 AND read IS NULL), sum(status < 300 AND input IS NULL),
    sum(NOT on_wire), sum(input), sum(read), sum(creation), sum(creation_1h), sum(output),
    ifnull(sum(read + ifnull(creation, 0) + ifnull(input, 0)), 0)
    FROM calls WHERE {{}} GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10"""
_OBSERVED = f"""SELECT id, started, started + coalesce(first_token, iif(on_wire, duration, min(duration, 1)), 0), model,
    kind, client, prompt, read, creation, {LIFETIME}, fast, compacted, in_transcript, prefix FROM calls"""
_THREAD = "session = ?1 AND agent = ?2"
_MOST_OTHERS = 200
_LONGEST_LIFE_SECONDS = 86400


class _Lookups:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._parts = StoredParts(db)

    def prefix(self, call: Observed) -> Fingerprint:
        return self._parts.load(call.stored_prefix)

    def others(self, call: Observed) -> Sequence[Observed]:
        oldest = call.started - (ONE_HOUR if call.by_claude else _LONGEST_LIFE_SECONDS)
        rows = self._db.execute(
            f"""{_OBSERVED} INDEXED BY seen_calls_by_time WHERE started BETWEEN ?2 AND ?3 AND prefix NOT NULL
            AND id != ?1 AND status < 300 AND ifnull(server = (SELECT server FROM calls WHERE id = ?1), 1)
            ORDER BY started DESC LIMIT {_MOST_OTHERS}""",
            (call.id, oldest, call.started),
        )
        return [other for other in starmap(Observed, rows) if other.answered <= call.started]


def derive(db: sqlite3.Connection, *, most: int = -1, sessions: Sequence[str] | None = None) -> bool:
    """For `most` stale conversations, or those of `sessions`. False once none was left."""
    if sessions is None:
        stale = db.execute("SELECT * FROM stale LIMIT ?", (most,)).fetchall()
    else:
        stale = [row for one in sessions for row in db.execute("SELECT * FROM stale WHERE session = ?", (one,))]
    lookups = _Lookups(db)
    for session, agent, since in stale:
        _sum_up(db, (session, agent), since)
        _diagnose(db, (session, agent), since, lookups)
        db.execute(f"DELETE FROM stale WHERE {_THREAD}", (session, agent))
    return bool(stale)


def _sum_up(db: sqlite3.Connection, thread: tuple[str, str], since: float) -> None:
    # Whole days are summed again, from the first one that the stale calls may lie in.
    (start,) = db.execute(
        f"""SELECT min(?3, ifnull(min(first), ?3)) FROM sums WHERE {_THREAD}
        AND day >= min(date(?3, 'unixepoch', 'localtime'),
            ifnull((SELECT min(day) FROM sums WHERE {_THREAD} AND last >= ?3), '9'))""",
        (*thread, since),
    ).fetchone()
    db.execute(f"DELETE FROM sums WHERE {_THREAD} AND last >= ?3", (*thread, start))
    db.execute(f"INSERT INTO sums {SUMS.format(f'{_THREAD} AND started >= ?3')}", (*thread, start))


def _diagnose(db: sqlite3.Connection, thread: tuple[str, str], since: float, lookups: _Lookups) -> None:
    answered, place = f"{_THREAD} AND status < 300", (*thread, since)
    earlier = db.execute(
        f"{_OBSERVED} WHERE {answered} AND started < ?3 ORDER BY started DESC LIMIT {REMEMBERED_CALLS}", place
    )
    conversation = Conversation(lookups, list(starmap(Observed, earlier))[::-1])
    db.execute(f"DELETE FROM rebuilds WHERE {_THREAD} AND started >= ?3", place)
    calls = db.execute(f"{_OBSERVED} WHERE {answered} AND started >= ?3 ORDER BY started", place).fetchall()
    for call in starmap(Observed, calls):
        if call.read is None and call.stored_prefix is not None:
            db.execute("UPDATE calls SET reusable = ? WHERE id = ?", (conversation.reusable(call), call.id))
        if finding := conversation.take(call):
            if finding.lost_tokens and finding.location:
                turns = f"SELECT count(*) FROM calls WHERE {answered} AND started < ?3"
                finding = with_turn(finding, db.execute(turns, (*thread, call.started)).fetchone()[0])
            row = (call.id, *thread, call.started, *astuple(finding))
            db.execute(f"INSERT OR REPLACE INTO rebuilds VALUES ({', '.join('?' * len(row))})", row)
