"""What diagnosis asks of the ledger: fingerprints, and the calls of other conversations."""

import sqlite3
from collections.abc import Sequence

from cachepin.diagnosis.observed import Observed
from cachepin.ledger.columns import select
from cachepin.ledger.derive.dependencies import LONGEST_LIFE_SECONDS, look_out
from cachepin.ledger.fingerprints import StoredParts
from cachepin.ledger.repeated_ids import id_of_a_repeat
from cachepin.ledger.tariffs import LIFETIME
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import ONE_HOUR

# A transcript does not say when the reply began. A second in is early enough not to hide a predecessor.
OBSERVED = f"""SELECT id, started, day, model, client, prompt, creation, fast, compacted, on_wire, in_transcript,
    started + coalesce(first_token, iif(on_wire, duration, min(duration, 1)), 0) AS answered,
    iif(server IS NULL, NULL, by_claude(model, server, kind, stated)) AS by_claude,
    read - later_reads AS read,
    said_read IS 0 AS said_zero,
    read - later_reads + ifnull(creation - later_writes, 0) AS cached,
    iif(creation > later_writes, {LIFETIME}, NULL) AS lifetime,
    prefix AS stored_prefix,
    started AS renewed,
    FALSE AS was_refreshed,
    agent, server, duration, refresh, waiting, tool_calls, tools, effort, verdict, added,
    written, follows, follows_written, source, request_class
    FROM calls"""
_MOST_OTHERS = 200
_OTHERS = f"""{OBSERVED} INDEXED BY seen_calls_by_time
    WHERE started BETWEEN :oldest AND :started AND prefix NOT NULL AND id != :id AND status < 300
    AND NOT refresh AND ifnull(server = :server, 1) AND source IS (SELECT source FROM calls WHERE id = :id)
    ORDER BY started DESC LIMIT {_MOST_OTHERS}"""
_LINKED = f"{OBSERVED} WHERE message_id IN (:id, :repeat) AND started < :before ORDER BY written = :written DESC"
_ITS_CONVERSATION = "(session, agent) = (SELECT session, agent FROM calls WHERE id = :id)"
_LAST_USE = f"""SELECT started, refresh FROM calls
    WHERE {_ITS_CONVERSATION} AND started > :started AND started < :before AND read >= :supplies
    ORDER BY started DESC LIMIT 1"""
_LAST_LIFETIME = f"""SELECT {LIFETIME} FROM calls WHERE {_ITS_CONVERSATION} AND started <= :started
    AND creation > later_writes AND NOT extra ORDER BY started DESC LIMIT 1"""

_AN_HOURS_WRITE = f"""SELECT 1 FROM calls WHERE {_ITS_CONVERSATION} AND started <= :started
    AND creation_1h > 0 AND NOT extra LIMIT 1"""


class LedgerLookups:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._parts = StoredParts(db)

    def prefix(self, call: Observed) -> Fingerprint:
        return self._parts.load(call.stored_prefix)

    def others(self, call: Observed) -> Sequence[Observed]:
        oldest = call.started - (ONE_HOUR if call.by_claude else LONGEST_LIFE_SECONDS)
        look_out(self._db, call.id, oldest)
        wanted = {"id": call.id, "oldest": oldest, "started": call.started, "server": call.server}
        return [other for other in select(self._db, Observed, _OTHERS, wanted) if other.answered <= call.started]

    def linked(self, call: Observed) -> Observed | None:
        message_id = call.follows
        written = call.follows_written
        if not written:
            query = "SELECT message_id, written FROM resume_points WHERE row = ?"
            point = self._db.execute(query, (call.follows,)).fetchone()
            if point is None:
                look_out(self._db, call.id, call.started, missing_row=call.follows)
                return None
            message_id, written = point
        look_out(self._db, call.id, written - ONE_HOUR)
        link = {"id": message_id, "repeat": id_of_a_repeat(message_id, written), "written": written}
        base = next(select(self._db, Observed, _LINKED, {**link, "before": call.started}), None)
        if base is not None:
            self._add_what_its_conversation_shows(base, call.started)
        return base

    def had_an_hour(self, call: Observed) -> bool:
        return self._db.execute(_AN_HOURS_WRITE, {"id": call.id, "started": call.started}).fetchone() is not None

    def _add_what_its_conversation_shows(self, base: Observed, before: float) -> None:
        """Reading a longer prefix keeps the shorter ones alive."""
        place = {"id": base.id, "started": base.started, "before": before, "supplies": base.supplies}
        base.renewed, base.was_refreshed = self._db.execute(_LAST_USE, place).fetchone() or (base.started, False)
        (base.lifetime,) = self._db.execute(_LAST_LIFETIME, place).fetchone() or (None,)
