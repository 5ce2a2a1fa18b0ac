"""Brings what is derived from the calls up to date: sums by day, and the causes of rebuilds."""

import sqlite3
from collections.abc import Sequence

import msgspec

from cachepin.analysis.diagnosis import REMEMBERED_CALLS, RULES_VERSION, Conversation, KeptWarm, with_turn
from cachepin.analysis.observed import Diagnosis, Observed
from cachepin.ledger.columns import select
from cachepin.ledger.parts import StoredParts
from cachepin.ledger.sums import CONVERSATION, sum_up
from cachepin.ledger.tariffs import LIFETIME
from cachepin.ledger.twins import merge_twins
from cachepin.messages.caller import AUXILIARY
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import ONE_HOUR

# A transcript does not say when the reply began. A second in is early enough not to hide a predecessor.
_OBSERVED = f"""SELECT id, started, model, client, prompt, read, creation, fast, compacted, on_wire, in_transcript,
    started + coalesce(first_token, iif(on_wire, duration, min(duration, 1)), 0) AS answered,
    by_claude(model, server, kind, stated) AS by_claude,
    {LIFETIME} AS lifetime,
    prefix AS stored_prefix,
    refresh,
    started AS renewed
    FROM calls"""
# The side requests that the companion names would only be mistaken for turns.
_IS_SIDE_REQUEST = f"by_companion AND NOT refresh AND request_class IS '{AUXILIARY}'"
_ANSWERED = f"{CONVERSATION} AND status < 300 AND NOT ({_IS_SIDE_REQUEST})"
_REBUILD_COLUMNS = ("id", "session", "agent", "started", *Diagnosis.__struct_fields__)
_STORE_REBUILD = f"""INSERT OR REPLACE INTO rebuilds ({", ".join(_REBUILD_COLUMNS)})
    VALUES ({", ".join(f":{name}" for name in _REBUILD_COLUMNS)})"""
_KEPT_WARM = "UPDATE calls SET kept_warm = :tokens, kept_warm_1h = :hour_tokens"
_MOST_OTHERS = 200
_LONGEST_LIFE_SECONDS = 86400
"""Another server names no lifetime. After a day it has probably been restarted, or has run out of room."""


class _Stale(msgspec.Struct):
    session: str
    agent: str
    since: float


class _Lookups:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._parts = StoredParts(db)

    def prefix(self, call: Observed) -> Fingerprint:
        return self._parts.load(call.stored_prefix)

    def others(self, call: Observed) -> Sequence[Observed]:
        oldest = call.started - (ONE_HOUR if call.by_claude else _LONGEST_LIFE_SECONDS)
        query = f"""{_OBSERVED} INDEXED BY seen_calls_by_time
            WHERE started BETWEEN :oldest AND :started AND prefix NOT NULL AND id != :id AND status < 300
            AND NOT refresh AND ifnull(server = (SELECT server FROM calls WHERE id = :id), 1)
            ORDER BY started DESC LIMIT {_MOST_OTHERS}"""
        others = select(self._db, Observed, query, {"id": call.id, "oldest": oldest, "started": call.started})
        return [other for other in others if other.answered <= call.started]


def follow_the_rules(db: sqlite3.Connection) -> None:
    """After a change of the rules, every conversation is due again. Its old causes stand until its turn comes."""
    (version,) = db.execute("SELECT version FROM rules").fetchone()
    if version != RULES_VERSION:
        db.execute("INSERT OR REPLACE INTO stale (session, agent, since) SELECT DISTINCT session, agent, 0 FROM sums")
        db.execute("UPDATE rules SET version = ?", (RULES_VERSION,))


def derive(db: sqlite3.Connection, *, most: int = -1, session: str | None = None) -> bool:
    """For `most` stale conversations, or those of one session. False once none was left."""
    merge_twins(db, session)
    of_session = "" if session is None else "WHERE session = :session"
    query = f"SELECT * FROM stale {of_session} LIMIT :most"
    conversations = list(select(db, _Stale, query, {"session": session, "most": most}))
    lookups = _Lookups(db)
    for stale in conversations:
        _diagnose(db, stale, lookups)
        sum_up(db, stale.session, stale.agent, stale.since)
        db.execute(f"DELETE FROM stale WHERE {CONVERSATION}", msgspec.structs.asdict(stale))
    return bool(conversations)


def _diagnose(db: sqlite3.Connection, stale: _Stale, lookups: _Lookups) -> None:
    place = msgspec.structs.asdict(stale)
    before = f"WHERE {_ANSWERED} AND started < :since"
    first_remembered = f"""SELECT min(started) FROM
        (SELECT started FROM calls {before} AND NOT refresh ORDER BY started DESC LIMIT {REMEMBERED_CALLS})"""
    earlier = select(db, Observed, f"{_OBSERVED} {before} AND started >= ({first_remembered}) ORDER BY started", place)
    conversation = Conversation(lookups, list(earlier))
    (turn,) = db.execute(f"SELECT count(*) FROM calls {before} AND NOT refresh", place).fetchone()
    calls = list(select(db, Observed, f"{_OBSERVED} WHERE {_ANSWERED} AND started >= :since ORDER BY started", place))
    db.execute(f"DELETE FROM rebuilds WHERE {CONVERSATION} AND started >= :since", place)
    db.execute(
        f"{_KEPT_WARM} WHERE {CONVERSATION} AND started >= :since AND kept_warm", {**place, **KeptWarm()._asdict()}
    )
    for call in calls:
        if call.read is None and call.was_seen:
            db.execute("UPDATE calls SET reusable = ? WHERE id = ?", (conversation.reusable(call), call.id))
        kept_warm = conversation.kept_warm(call)
        if kept_warm.tokens:
            db.execute(f"{_KEPT_WARM} WHERE id = :id", {"id": call.id, **kept_warm._asdict()})
        diagnosis = conversation.take(call)
        if diagnosis is not None:
            found = msgspec.structs.asdict(with_turn(diagnosis, turn))
            db.execute(_STORE_REBUILD, {**place, **found, "id": call.id, "started": call.started})
        if not call.refresh:
            turn += 1
