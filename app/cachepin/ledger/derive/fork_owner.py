"""Decides whose a call is, where several sessions' transcripts hold it and none shows itself to be the original."""

import sqlite3
from collections import defaultdict
from functools import cache
from typing import NamedTuple

_CONTESTED = """SELECT call, holders.session, calls.session FROM holders CROSS JOIN calls ON id = call
    WHERE call IN (SELECT call FROM holders WHERE session IN (SELECT session FROM stale WHERE session = ?))
    AND NOT on_wire AND NOT by_companion"""
_CLAIM = """SELECT
    (SELECT ifnull(min(started), 0) FROM calls WHERE session = :session AND agent = 'main'
        AND id NOT IN (SELECT call FROM holders WHERE session = :session)),
    (SELECT count(*) FROM holders WHERE session = :session)"""


class _Claim(NamedTuple):
    """The least is the best. An original ends where its copy goes on, or goes on before the copy does."""

    first_call_of_its_own: float
    shared_calls: int
    session: str


def settle_owners(db: sqlite3.Connection, session: str) -> None:
    """If it has a stale conversation."""

    @cache
    def claim(holder: str) -> _Claim:
        first, shared = db.execute(_CLAIM, {"session": holder}).fetchone()
        return _Claim(first, shared, holder)

    claims = defaultdict(list)
    owners = {}
    for call, holder, owner in db.execute(_CONTESTED, (session,)).fetchall():
        claims[call].append(claim(holder))
        owners[call] = owner
    for call, owner in owners.items():
        best = min(claims[call]).session
        if best != owner:
            db.execute("UPDATE calls SET session = ? WHERE id = ?", (best, call))
