"""Stores calls by their message's id, so that one that several sources or files hold is one row.

The result does not depend on the order in which they come.
"""

import sqlite3
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict, replace

from cachepin.ledger.columns import insert_into, values_of
from cachepin.ledger.repeated_ids import id_of_a_repeat
from cachepin.ledger.write.call_rows import USAGE_COLUMNS, TranscriptRow, WireRow
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import NO_SESSION

_SLACK_SECONDS = 5
"""A transcript's row is written while its reply streams, or just after."""
_LONGEST_SLEEP_SECONDS = 7 * 86400


def _take(columns: Iterable[str], *, where: str) -> str:
    return ", ".join(f"{name} = iif({where}, excluded.{name}, {name})" for name in columns)


def _is_written_during(written: str, started: str, duration: str) -> str:
    return f"{written} BETWEEN {started} - {_SLACK_SECONDS} AND {started} + ifnull({duration}, 0) + {_SLACK_SECONDS}"


def _is_written_late(transcript: str, wire: str) -> str:
    """The proxy's clock stands still while the machine sleeps, so the prompt's size has to tell.

    Each argument is the prefix of that source's columns.
    """
    return f"""({transcript}written > {wire}started AND {transcript}said_prompt = {wire}said_prompt
        AND {wire}said_prompt > 0 AND {wire}session IN ({transcript}session, '{NO_SESSION}')
        AND {wire}agent IN ({transcript}agent, '{MAIN}'))"""


# Some gateways give every reply the same id. One in Anthropic's form is trusted until the figures speak against it.
_IS_ANTHROPICS_FORM = "message_id GLOB 'msg_*'"
_BETTER_KNOWN_ELSEWHERE = ("session", "agent", "prefix", "waiting", "request_class", "verdict", "tools", "tool_calls")
_SURELY_ON_THE_WIRE = [name for name in WireRow.__struct_fields__ if name not in _BETTER_KNOWN_ELSEWHERE]
# The wire's figures win. A transcript knows the sessions and subagents that old clients do not name on the wire.
_STORE_WIRE_CALL = f"""{insert_into("calls", WireRow)} ON CONFLICT DO UPDATE SET
    {", ".join(f"{name} = excluded.{name}" for name in _SURELY_ON_THE_WIRE)},
    request_class = ifnull(excluded.request_class, request_class),
    verdict = max(verdict, excluded.verdict),
    {_take(["prefix"], where="excluded.prefix NOT NULL")},
    {_take(["session"], where=f"excluded.session != '{NO_SESSION}'")},
    {_take(["agent"], where=f"excluded.agent != '{MAIN}'")}
    WHERE NOT on_wire AND (
        {_IS_ANTHROPICS_FORM} OR {_is_written_during("written", "excluded.started", "excluded.duration")}
        OR {_is_written_late(transcript="", wire="excluded.")}
    )"""
# Of two transcripts that hold one call, the original wins over a fork's copy. Where neither shows itself to be
# a copy, `owners` decides.
_IS_ORIGINAL = "NOT on_wire AND copied AND NOT excluded.copied"
_HAS_MORE_OF_THE_REPLY = """NOT on_wire AND
    (ifnull(excluded.output, 0), ifnull(excluded.said_prompt, 0)) >= (ifnull(output, 0), ifnull(said_prompt, 0))"""
# Side agents repeat the main conversation's rows in files of their own.
_IS_OWNER = f"""NOT excluded.copied AND session = excluded.session AND
    (excluded.agent = '{MAIN}' AND in_transcript OR agent = '{MAIN}' AND NOT in_transcript)"""
_IS_A_RIVAL = "in_transcript AND session != excluded.session AND copied = excluded.copied"
_KNOWS_ITS_LINK_BETTER = "(excluded.follows_written, excluded.follows) > (follows_written, follows)"
_IS_THE_SAME_CALL = f"""CASE
    WHEN written = excluded.written OR in_transcript AND written = 0 THEN TRUE
    WHEN NOT in_transcript THEN
        {_IS_ANTHROPICS_FORM} OR {_is_written_during("excluded.written", "started", "duration")}
        OR {_is_written_late(transcript="excluded.", wire="")}
    WHEN request_id NOT NULL AND excluded.request_id NOT NULL THEN
        request_id = excluded.request_id AND {_IS_ANTHROPICS_FORM}
    ELSE {_IS_ANTHROPICS_FORM} AND (on_wire OR said_prompt IS excluded.said_prompt)
    END"""
_STORE_TRANSCRIPT_CALL = f"""{insert_into("calls", TranscriptRow)} ON CONFLICT DO UPDATE SET
    in_transcript = 1,
    also_in = iif({_IS_A_RIVAL}, excluded.session, NULL),
    written = iif(written, min(written, excluded.written), excluded.written),
    compacted = max(compacted, excluded.compacted),
    added = added | excluded.added,
    effort = max(effort, excluded.effort),
    verdict = max(verdict, excluded.verdict),
    prefix = ifnull(prefix, excluded.prefix),
    request_id = ifnull(request_id, excluded.request_id),
    named_server = ifnull(named_server, excluded.named_server),
    unfinished = unfinished AND (on_wire OR excluded.unfinished),
    {_take(["waiting", "tools", "tool_calls"], where="excluded.tool_calls >= tool_calls")},
    {_take(["follows", "follows_written"], where=_KNOWS_ITS_LINK_BETTER)},
    {_take(["branch"], where=f"branch = '' OR {_IS_ORIGINAL}")},
    {_take(["day", "started", "copied"], where=_IS_ORIGINAL)},
    {_take(["duration", "model", *USAGE_COLUMNS], where=_HAS_MORE_OF_THE_REPLY)},
    {_take(["session"], where=f"{_IS_ORIGINAL} OR session = '{NO_SESSION}'")},
    {_take(["agent"], where=f"{_IS_ORIGINAL} OR {_IS_OWNER}")}
    WHERE {_IS_THE_SAME_CALL}"""
_NEARBY = f"session IN (:session, '{NO_SESSION}') AND extra = :extra AND status < 300"
_NAME_THE_WIRES_ROW = f"""UPDATE OR IGNORE calls SET message_id = :message_id WHERE id = (
    SELECT id FROM calls WHERE {_NEARBY} AND agent IN (:agent, '{MAIN}') AND message_id IS NULL AND on_wire
    AND started BETWEEN :written - {_LONGEST_SLEEP_SECONDS} AND :written + {_SLACK_SECONDS}
    AND ({_is_written_during(":written", "started", "duration")} OR {_is_written_late(transcript=":", wire="")})
    ORDER BY {_is_written_during(":written", "started", "duration")} DESC,
    said_input IS :said_input DESC, started LIMIT 1)"""
_FIND_THE_TRANSCRIPTS_ROW = f"""SELECT message_id FROM calls
    WHERE message_id BETWEEN :message_id || '@' AND :message_id || '@:' AND {_NEARBY} AND NOT on_wire
    AND ({_is_written_during("written", ":started", ":duration")} OR {_is_written_late(transcript="", wire=":")})
    ORDER BY {_is_written_during("written", ":started", ":duration")} DESC,
    said_input IS :said_input DESC, written LIMIT 1"""


def store_wire_calls(db: sqlite3.Connection, rows: Sequence[WireRow]) -> None:
    for row in rows:
        if db.execute(_STORE_WIRE_CALL, values_of(row)).rowcount:
            continue
        twin = db.execute(_FIND_THE_TRANSCRIPTS_ROW, asdict(row)).fetchone()
        db.execute(_STORE_WIRE_CALL, values_of(replace(row, message_id=twin[0] if twin else None)))


def store_transcript_calls(db: sqlite3.Connection, rows: Sequence[Sequence[object]]) -> None:
    """They come as `values_of` a TranscriptRow, which cross from a worker process fastest."""
    if not rows or db.executemany(_STORE_TRANSCRIPT_CALL, rows).rowcount == len(rows):
        return
    for values in rows:  # storing a call again changes nothing, and shows which ones were left out
        if db.execute(_STORE_TRANSCRIPT_CALL, values).rowcount:
            continue
        row = TranscriptRow(*values)  # type: ignore[arg-type]
        row.message_id = id_of_a_repeat(row.message_id or "", row.written)
        db.execute(_NAME_THE_WIRES_ROW, asdict(row))
        db.execute(_STORE_TRANSCRIPT_CALL, values_of(row))
