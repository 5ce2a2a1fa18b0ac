"""Learns what each server's figures mean, and marks the calls that are to be read otherwise than as said."""

import sqlite3
from functools import reduce

import msgspec

from cachepin.ledger.columns import select
from cachepin.ledger.derive.sums import CONVERSATION
from cachepin.ledger.tariffs import by_claude
from cachepin.servers.figures import Figures, Meaning, Said, reads_its_last_input

_FLAGS = ", ".join(Figures._fields)
_NEW_CALLS = f"{CONVERSATION} AND started >= :since AND said_prompt > 0"
_OF_THE_MODEL = "model = :model AND server IS :server"
_CLEARLY_MORE = 1.01
"""A server may estimate the input as a stream opens, and count what was cached exactly."""
_SEEN = f"""SELECT server, model, max(said_read > 0) AS reads,
    max(said_read > said_input * {_CLEARLY_MORE}) AS reads_more,
    min(ifnull(said_read + ifnull(said_creation, 0) > 0, FALSE) AND meaning = 0) AS is_plain,
    max(kind) AS kind, max(stated) AS stated
    FROM calls WHERE {_NEW_CALLS} GROUP BY server, model"""
_TURNS_LOOKED_AT = 200
_LATEST_TURNS = f"""SELECT * FROM (
    SELECT started, said_input AS input, ifnull(said_read, 0) AS read, ifnull(output, 0) AS output FROM calls
    WHERE {CONVERSATION} AND {_OF_THE_MODEL} AND said_input > 0 AND (in_transcript OR request_class IS NOT 'auxiliary')
    ORDER BY started DESC LIMIT {_TURNS_LOOKED_AT}) ORDER BY started"""
_MARK_STALE = """INSERT INTO stale (session, agent, since) SELECT DISTINCT session, agent, 0 FROM sums
    WHERE model = :model AND server IS :server ON CONFLICT DO UPDATE SET since = 0"""
# Where a server has never reported a read, a zero is doubtful. Claude's own zeros are not.
_CALLS_THAT_IT_CHANGES = {
    Meaning.CACHE_NOT_REPORTED: "NOT ifnull(said_creation, 0) AND NOT :by_claude",
    Meaning.ABSENT_READ_IS_ZERO: "said_read IS NULL",
    Meaning.CACHED_INSIDE_INPUT: "TRUE",
}


class _Seen(msgspec.Struct):
    server: str | None
    model: str
    reads: int | None
    reads_more: int | None
    is_plain: int
    """Every call has figures that mean what they say, unless its server counts cached tokens inside its input."""
    kind: str | None
    stated: bool


def figures_of(db: sqlite3.Connection, server: str | None, model: str) -> Figures:
    """A transcript does not say which server it was, so there all that is known of the model counts."""
    query = f"SELECT {_FLAGS} FROM figures WHERE model = :model AND ifnull(server = :server, TRUE)"
    rows = db.execute(query, {"server": server, "model": model})
    return reduce(Figures.and_also, map(Figures._make, rows), Figures())


def learn_meanings(db: sqlite3.Connection, place: dict[str, object]) -> None:
    """From one conversation's calls since `place["since"]`."""
    for seen in list(select(db, _Seen, _SEEN, place)):
        scope = {**place, "server": seen.server, "model": seen.model}
        meaning = _learn(db, seen, scope).meaning
        if seen.is_plain and meaning is not Meaning.CACHED_INSIDE_INPUT:
            continue
        wanted = f"iif({_CALLS_THAT_IT_CHANGES[meaning]}, {meaning.value}, {Meaning.AS_SAID.value})"
        db.execute(
            f"UPDATE calls SET meaning = {wanted} WHERE {_NEW_CALLS} AND {_OF_THE_MODEL} AND meaning != {wanted}",
            {**scope, "by_claude": by_claude(seen.model, seen.server, seen.kind, seen.stated)},
        )


def _learn(db: sqlite3.Connection, seen: _Seen, scope: dict[str, object]) -> Figures:
    query = f"SELECT {_FLAGS} FROM figures WHERE model = :model AND server = ifnull(:server, '')"
    known = Figures(*db.execute(query, scope).fetchone() or ())
    learned = known.and_also(Figures(bool(seen.reads), bool(seen.reads_more)))
    if learned.meaning is Meaning.ABSENT_READ_IS_ZERO and not learned.has_read_more_than_its_input:
        learned = learned._replace(has_read_its_last_input=reads_its_last_input(select(db, Said, _LATEST_TURNS, scope)))
    if learned != known:
        meaning_before = figures_of(db, None, seen.model).meaning
        values = (seen.server or "", seen.model, *learned)
        db.execute(f"INSERT OR REPLACE INTO figures (server, model, {_FLAGS}) VALUES (?, ?, ?, ?, ?)", values)
        db.execute(_MARK_STALE, scope)
        # Calls from transcripts name no server. They may be years of history, so only a new meaning marks them.
        if figures_of(db, None, seen.model).meaning is not meaning_before:
            db.execute(_MARK_STALE, {**scope, "server": None})
    return figures_of(db, seen.server, seen.model)
