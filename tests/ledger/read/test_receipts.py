"""Receipts against the same scripted work with no compaction of ours, and the count of all compactions."""

import time

import pytest
from msgspec.structs import replace

from cachepin.ledger.derive.stale_conversations import derive_all
from cachepin.ledger.read.before_and_after import read_before_and_after
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.receipts import read_compaction_receipts, read_receipts, why_compaction_should_pause
from cachepin.ledger.write.backlog import Seen
from cachepin.messages.exchange import Exchange
from cachepin.messages.usage import Usage
from cachepin.messages.waiting import Waiting
from cachepin.usage.groups import Grouping
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import START, copy_real_transcripts, reply, report, row, write

FIRST_PROMPT = 25_000


def call(session, at, read, creation, output=200, **fields):
    usage = Usage(input=3, read=read, creation=creation, output=output, prompt=3 + read + creation)
    return Exchange(
        on_wire=False, session=session, started=at, duration=5, model="claude-sonnet-4-6", usage=usage, **fields
    )


def work(session, steps, *, above=None, start=START, growth=4000, reread=0, breaks=(), limit=967_000):
    """Every fourth step ends a turn. After a step in `breaks`, the cache has expired."""
    calls = []
    at = start
    cached = 0
    context = FIRST_PROMPT
    to_reread = 0
    for step in range(steps):
        ends_a_turn = step % 4 == 3
        waiting = Waiting.USER if ends_a_turn else Waiting.TOOL
        calls.append(call(session, at, cached, context - cached, waiting=waiting))
        cached = context
        context += to_reread
        to_reread = 0
        if above and ends_a_turn and context > above:
            ours = {"request_class": "compaction", "expected_gain_usd": 2.5, "client_compacts_above": limit}
            calls.append(call(session, at + 20, context, 0, 6000, companion_id=f"{session}-{step}", **ours))
            cached = FIRST_PROMPT
            context = FIRST_PROMPT + 15_000
            to_reread = reread
        context += growth
        at += 900 if step in breaks else 70
        cached = 0 if step in breaks else cached
    return calls


def store(wire, calls, on_the_wire=()):
    with wire.writer.transaction() as db:
        Seen(companion_calls=calls, wire_calls=list(on_the_wire)).as_observations().store(db)
    derive_all(wire.writer.transaction)


def receipts(home):
    with read_ledger(home) as ledger:
        return read_compaction_receipts(ledger)


@pytest.mark.parametrize(
    "script",
    [{}, {"breaks": (31, 50, 51, 90)}, {"reread": 20_000}, {"growth": 1000, "above": 60_000}, {"growth": 7000}],
)
def test_the_receipt_is_close_to_the_true_difference_and_never_above_it(home, wire, script):
    script = {"above": 140_000} | script
    store(wire, work("with", 120, **script) + work("without", 120, **script | {"above": None}))
    with read_ledger(home) as ledger:
        cost, without = (ledger.report(session=name).totals for name in ("with", "without"))
        (receipt,) = read_receipts(ledger)
    true = without.cost_usd - cost.cost_usd
    print(script, f"true {true / without.cost_usd:.3f}, receipt {receipt.saved_usd / without.cost_usd:.3f}")
    assert true - 0.04 * without.cost_usd <= receipt.saved_usd <= true + 0.001
    assert receipt.count == cost.compactions > 1 and receipt.spent_usd == pytest.approx(cost.compaction_usd)
    assert receipts(home)[0].reread_tokens == script.get("reread", 0)


@pytest.mark.parametrize(("limit", "is_closed"), [(167_000, True), (967_000, False)])
def test_nothing_is_saved_past_the_clients_own_compaction(home, wire, limit, is_closed):
    calls = work("s1", 55, above=140_000, limit=limit)
    store(wire, calls[:45])
    (early,) = receipts(home)
    store(wire, calls[45:])
    (late,) = receipts(home)
    assert (late.is_closed, late.saved_usd == pytest.approx(early.saved_usd)) == (is_closed, is_closed)


@pytest.mark.parametrize(
    ("sessions", "steps", "age", "pauses"),
    [(5, 33, 3, True), (4, 33, 3, False), (5, 33, 0.5, False), (5, 58, 3, False)],
)
def test_the_brake_judges_several_that_have_had_their_chance(home, wire, sessions, steps, age, pauses):
    start = time.time() - age * 86400
    for number in range(sessions):
        store(wire, work(f"s{number}", steps, above=140_000, start=start))
    with read_ledger(home) as ledger:
        reason = why_compaction_should_pause(ledger, start)
        assert why_compaction_should_pause(ledger, time.time()) is None
    assert reason.startswith("the last 5 have cost $") if pauses else reason is None


def test_one_that_was_stopped_costs_a_reading_and_is_no_compaction(home, wire):
    *calls, compaction = work("s1", 32, above=140_000)
    store(wire, [*calls, replace(compaction, status=499, usage=Usage())])
    with read_ledger(home) as ledger:
        (receipt,) = read_receipts(ledger)
    assert receipt.count == 0 and receipt.spent_usd == -receipt.saved_usd > 0


def boundary(at, **fields):
    return row("system", at, subtype="compact_boundary", **fields)


def test_a_compaction_that_all_three_sources_saw_is_one_and_ours(home, wire):
    calls = work("s1", 32, above=140_000)
    compaction = calls[-1]
    seen = replace(compaction, on_wire=True, request_class=None, expected_gain_usd=None, companion_id=None)
    store(wire, calls, [seen])
    write(boundary(compaction.started + 6 - START))
    totals = report(home).totals
    assert (totals.requests, totals.compactions, totals.priced_steps) == (33, 1, 32)
    assert [(one.expected_gain_usd, one.spent_usd) for one in receipts(home)] == [(2.5, totals.compaction_usd)]
    with read_ledger(home) as ledger:
        assert read_before_and_after(ledger, START + 1000).change.verdict == "unclear"


def test_a_forks_copy_and_a_compaction_that_no_request_follows_count_once(home):
    def rows(session):
        return [reply(1, id="msg_a", session=session), boundary(2 * 86400, session=session)]

    write(*rows("s1"))
    write(*rows("s2"), reply(3 * 86400, session="s2"), name="s2.jsonl")
    write(boundary(4 * 86400, session="s3"), name="s3.jsonl")
    found = report(home)
    assert (found.totals.compactions, found.totals.as_json()["compaction_usd"]) == (2, None)
    for by in Grouping:
        assert sum(one.totals.compactions for one in found.groups(by)) == 2
    assert [report(home, *period).totals.compactions for period in ((0, START + 9), (START + 9,))] == [0, 2]


def test_real_transcripts_hold_eight(home):
    copy_real_transcripts("long-home")
    totals = report(home).totals
    assert (totals.compactions, totals.requests) == (8, 1330)


@pytest.mark.slow
def test_status_gives_the_receipts(home, wire):
    refresh = call("s2", START, 50_000, 0, 1, refresh=True, request_class="auxiliary")
    store(wire, [*work("s1", 58, above=140_000), refresh])
    write(reply(1, version="2.1.358", session="s3"))
    cachepin("fix")
    keep_warm, compact = cachepin_json("status")["proof"]["receipts"]
    assert (keep_warm["name"], keep_warm["saved_usd"]) == ("keep_warm", -keep_warm["spent_usd"])
    assert (compact["name"], compact["count"]) == ("compact", 1) and compact["saved_usd"] > 0
    assert "net so far, of $2.50 expected" in cachepin("status").stdout
