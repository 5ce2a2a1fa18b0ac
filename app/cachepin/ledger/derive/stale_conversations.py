"""Brings what is derived from the calls up to date: what their figures mean, their causes, and sums by day."""

import sqlite3
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

import msgspec

from cachepin.diagnosis.observed import Diagnosis, Observed
from cachepin.diagnosis.rules import REMEMBERED_CALLS, RULES_VERSION, Diagnoser, KeptWarm, with_turn
from cachepin.ledger.columns import select
from cachepin.ledger.derive import dependencies
from cachepin.ledger.derive.fork_owner import settle_owners
from cachepin.ledger.derive.merge_companion import merge_twins
from cachepin.ledger.derive.other_calls import OBSERVED, LedgerLookups
from cachepin.ledger.derive.sums import CONVERSATION, sum_up
from cachepin.ledger.derive.unlisted import reconcile
from cachepin.ledger.derive.usage_conventions import learn_meanings
from cachepin.messages.caller import AUXILIARY

# The side requests that the companion names would only be mistaken for turns.
_IS_SIDE_REQUEST = f"by_companion AND NOT refresh AND request_class IS '{AUXILIARY}'"
_ANSWERED = f"{CONVERSATION} AND status < 300 AND NOT extra AND NOT ({_IS_SIDE_REQUEST})"
_REBUILD_COLUMNS = ("id", "session", "agent", "started", *Diagnosis.__struct_fields__)
_STORE_REBUILD = f"""INSERT OR REPLACE INTO rebuilds ({", ".join(_REBUILD_COLUMNS)})
    VALUES ({", ".join(f":{name}" for name in _REBUILD_COLUMNS)})"""
_KEPT_WARM = "UPDATE calls SET kept_warm = :tokens, kept_warm_1h = :hour_tokens"
_CONVERSATIONS_PER_TRANSACTION = 50
_IN_ORDER = "ORDER BY started, written"


class _Stale(msgspec.Struct):
    session: str
    agent: str
    since: float


def follow_the_rules(db: sqlite3.Connection) -> None:
    """After a change of the rules, every conversation is due again. Its old causes stand until its turn comes."""
    (version,) = db.execute("SELECT version FROM rules").fetchone()
    if version != RULES_VERSION:
        db.execute("INSERT OR REPLACE INTO stale (session, agent, since) SELECT DISTINCT session, agent, 0 FROM sums")
        db.execute("UPDATE rules SET version = ?", (RULES_VERSION,))


def derive(db: sqlite3.Connection, *, most: int = -1) -> bool:
    """For the sessions of `most` stale conversations, the latest first. False once none was left."""
    latest = db.execute("SELECT session FROM stale ORDER BY since DESC LIMIT ?", (most,))
    return derive_sessions(db, dict.fromkeys(session for (session,) in latest))


def derive_sessions(db: sqlite3.Connection, sessions: Collection[str]) -> bool:
    """Its work does not grow with what else is stale."""
    for session in sessions:
        merge_twins(db, session)
        settle_owners(db, session)
    lookups = LedgerLookups(db)
    has_derived = False
    for session in sessions:
        query = "SELECT session, agent FROM stale WHERE session = ? ORDER BY since DESC"
        conversations = db.execute(query, (session,)).fetchall()
        for conversation in conversations:
            _derive_conversation(db, conversation, lookups)
        if conversations:
            reconcile(db, session)
            has_derived = True
    return has_derived


def _derive_conversation(db: sqlite3.Connection, conversation: tuple[str, str], lookups: LedgerLookups) -> None:
    stale = _read_stale(db, conversation)
    learn_meanings(db, msgspec.structs.asdict(stale))
    whole = _read_stale(db, conversation)
    if whole.since < stale.since:  # what it taught changes its own earlier calls
        learn_meanings(db, msgspec.structs.asdict(whole))
    _diagnose(db, whole, lookups)
    sum_up(db, whole.session, whole.agent, whole.since)
    db.execute("DELETE FROM stale WHERE session = ? AND agent = ?", conversation)


def derive_all(transaction: Callable[[], AbstractContextManager[sqlite3.Connection]]) -> bool:
    """In small steps, so that calls from the wire need not wait. False if nothing was stale."""
    changed = False
    while True:
        with transaction() as db:
            if not derive(db, most=_CONVERSATIONS_PER_TRANSACTION):
                return changed
        changed = True


def _read_stale(db: sqlite3.Connection, conversation: tuple[str, str]) -> _Stale:
    return next(select(db, _Stale, "SELECT * FROM stale WHERE session = ? AND agent = ?", conversation))


def _diagnose(db: sqlite3.Connection, stale: _Stale, lookups: LedgerLookups) -> None:
    place = msgspec.structs.asdict(stale)
    before = f"WHERE {_ANSWERED} AND started < :since"
    first_remembered = f"""SELECT min(started) FROM
        (SELECT started FROM calls {before} AND NOT refresh ORDER BY started DESC LIMIT {REMEMBERED_CALLS})"""
    earlier = select(db, Observed, f"{OBSERVED} {before} AND started >= ({first_remembered}) {_IN_ORDER}", place)
    conversation = Diagnoser(lookups, list(earlier))
    (turn,) = db.execute(f"SELECT count(*) FROM calls {before} AND NOT refresh", place).fetchone()
    calls = list(select(db, Observed, f"{OBSERVED} WHERE {_ANSWERED} AND started >= :since {_IN_ORDER}", place))
    db.execute(f"DELETE FROM rebuilds WHERE {CONVERSATION} AND started >= :since", place)
    dependencies.forget(db, stale.session, stale.agent, stale.since)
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
