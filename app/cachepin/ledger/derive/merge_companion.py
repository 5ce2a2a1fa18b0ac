"""Merges the companion's row of a call with the proxy's or the transcript's. It never sees a message's id."""

import sqlite3

import msgspec

from cachepin.ledger.columns import select

_SAME_USAGE_SECONDS = 60
"""A transcript dates a call by the row before it, which may be well before the request left."""
_SAME_MOMENT_SECONDS = 2
_ID_SECONDS = 3600
_OWN_END = "own.started + ifnull(own.duration, 0)"
# A transcript dates a reply by its own row where it took implausibly long, as when the machine slept.
_IS_DATED_BY_ITS_END = f"NOT other.on_wire AND abs(other.started - ({_OWN_END})) < {_SAME_MOMENT_SECONDS}"
_ALONE = "by_companion AND NOT on_wire AND NOT in_transcript"
# A server may send no request id, or the same one every time, so the figures have to fit too.
_TWIN = f"""SELECT other.id FROM calls AS own CROSS JOIN calls AS other INDEXED BY calls_by_agent
    WHERE own.id = :id AND other.session = own.session AND other.agent IN (own.agent, 'main')
    AND other.started BETWEEN own.started - {_ID_SECONDS} AND {_OWN_END} + {_SAME_USAGE_SECONDS}
    AND NOT other.by_companion AND NOT other.extra AND (other.status < 300) = (own.status < 300)
    AND ifnull(other.request_id = own.request_id, TRUE)
    AND CASE
        WHEN own.said_prompt IS NULL THEN
            abs(other.started - own.started) < {_SAME_MOMENT_SECONDS} AND other.on_wire
            AND other.requested_model = own.requested_model
            OR other.request_id = own.request_id AND own.request_class IS NULL
        ELSE
            other.request_id = own.request_id AND other.model = own.model
            OR (abs(other.started - own.started) < {_SAME_USAGE_SECONDS} OR {_IS_DATED_BY_ITS_END})
            AND other.said_prompt = own.said_prompt AND ifnull(other.said_read, 0) = own.said_read
    END
    ORDER BY other.said_prompt IS own.said_prompt DESC, abs(other.started - own.started) LIMIT 1"""
_MERGE = """UPDATE calls SET
    by_companion = 1,
    refresh = own.refresh,
    expected_gain_usd = own.expected_gain_usd,
    client_compacts_above = own.client_compacts_above,
    agent = iif(own.refresh, own.agent, calls.agent),
    request_class = ifnull(calls.request_class, own.request_class),
    waiting = ifnull(calls.waiting, own.waiting),
    output = iif(calls.unfinished AND own.output > ifnull(calls.output, 0), own.output, calls.output),
    unfinished = calls.unfinished AND (own.unfinished OR own.output IS NULL),
    started = iif(calls.on_wire, calls.started, own.started),
    day = iif(calls.on_wire, calls.day, own.day),
    first_token = ifnull(calls.first_token, own.first_token),
    requested_model = ifnull(calls.requested_model, own.requested_model),
    server = iif(calls.on_wire, calls.server, own.server),
    kind = iif(calls.on_wire, calls.kind, own.kind),
    stated = iif(calls.on_wire, calls.stated, own.stated)
    FROM calls AS own WHERE own.id = :id AND calls.id = :twin"""
_MARK_STALE = """INSERT INTO stale (session, agent, since)
    SELECT session, agent, started FROM calls WHERE id IN (:id, :twin)
    ON CONFLICT DO UPDATE SET since = min(since, excluded.since)"""


class _Alone(msgspec.Struct):
    id: int
    companion_id: str | None


def merge_twins(db: sqlite3.Connection, session: str) -> None:
    """For its stale conversations. Steps go first: their figures tell them apart."""
    query = f"""SELECT id, companion_id FROM calls INDEXED BY calls_of_the_companion_alone
        WHERE {_ALONE} AND session = :session
        AND started + ifnull(duration, 0) >=
            (SELECT min(since) FROM stale WHERE stale.session = :session) - {_SAME_USAGE_SECONDS}
        ORDER BY said_prompt IS NULL, started"""
    for alone in list(select(db, _Alone, query, {"session": session})):
        found = db.execute(_TWIN, {"id": alone.id}).fetchone()
        if found is not None:
            pair = {"id": alone.id, "twin": found[0]}
            db.execute(_MARK_STALE, pair)
            db.execute(_MERGE, pair)
            db.execute("DELETE FROM rebuilds WHERE id = :id", pair)
            db.execute("DELETE FROM calls WHERE id = :id", pair)
            db.execute("UPDATE calls SET companion_id = ? WHERE id = ?", (alone.companion_id, pair["twin"]))
