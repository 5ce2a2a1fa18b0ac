"""The compactions that only a transcript shows. Those whose request was seen are counted with the calls."""

import sqlite3
from collections.abc import Iterator

import msgspec

from cachepin.ledger.branches import branch_of_a_call
from cachepin.ledger.columns import select
from cachepin.ledger.days import day_of
from cachepin.ledger.derive.sums import IS_A_FINISHED_COMPACTION, Sum

_SLACK_SECONDS = 2
_ITS_CALLS = "FROM calls WHERE session = mark.session AND agent = mark.agent AND NOT extra AND status < 300"
_MARK_BEFORE = """SELECT ifnull(max(time), 0) FROM main.compactions
    WHERE session = mark.session AND agent = mark.agent AND time < mark.time"""
# A fork copies the mark, with its time, but owns none of the calls before it. So marks are compared with those of
# every session, even where the reader keeps to some.
_MARKS = f"""WITH marks AS MATERIALIZED (
        SELECT session, agent, time,
            (SELECT id {_ITS_CALLS} AND started <= time ORDER BY started DESC LIMIT 1) AS call_before,
            (SELECT id {_ITS_CALLS} AND started > time ORDER BY started LIMIT 1) AS call_after,
            EXISTS (
                SELECT 1 {_ITS_CALLS} AND {IS_A_FINISHED_COMPACTION}
                AND started > ({_MARK_BEFORE}) AND started <= time + {_SLACK_SECONDS}
            ) AS was_seen
        FROM main.compactions AS mark WHERE time >= :since AND time < :until
    ), ranked AS (
        SELECT *, row_number() OVER (
            PARTITION BY time ORDER BY call_before IS NULL, call_after IS NULL, session, agent
        ) AS place FROM marks
    )
    SELECT ranked.session, ranked.agent, time, ifnull(model, '') AS model, server, kind, ifnull(stated, 0) AS stated,
        named_server, source, ifnull({branch_of_a_call()}, '') AS branch
    FROM ranked LEFT JOIN calls ON id = ifnull(call_before, call_after)
    WHERE NOT was_seen AND (call_before NOT NULL OR place = 1) AND ifnull(ranked.session = :session, TRUE)
    AND EXISTS (SELECT 1 FROM compactions WHERE session = ranked.session)"""


class _Mark(msgspec.Struct, gc=False):
    """With the model, server, source and branch of the call next to it."""

    session: str
    agent: str
    time: float
    model: str
    server: str | None
    kind: str | None
    stated: bool
    named_server: str | None
    source: str | None
    branch: str


def read_unseen_compactions(db: sqlite3.Connection, since: float, until: float, session: str | None) -> Iterator[Sum]:
    """Each as a sum of no calls."""
    for mark in select(db, _Mark, _MARKS, {"since": since, "until": until, "session": session}):
        yield Sum(
            session=mark.session,
            agent=mark.agent,
            model=mark.model,
            server=mark.server,
            kind=mark.kind,
            stated=mark.stated,
            named_server=mark.named_server,
            source=mark.source,
            branch=mark.branch,
            day=day_of(mark.time),
            first=mark.time,
            last=mark.time,
            half_hour=0,
            tier=0,
            fast=False,
            us_only=False,
            unbilled=False,
            input=None,
            read=None,
            creation=None,
            creation_1h=0,
            output=None,
            web_searches=0,
            measured=0,
            compactions=1,
        )
