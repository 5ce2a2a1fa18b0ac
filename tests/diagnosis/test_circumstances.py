"""Misses that a transcript's other rows explain, and expiries whose five minutes nobody chose."""

import time
from datetime import datetime

import pytest

from cachepin.ledger.read.live import lifetime_warnings
from cachepin.ledger.read.reader import read_ledger
from tests.support.bodies import call
from tests.support.processes import cachepin
from tests.support.transcripts import advised, api_error, attachment, chained, command, prompt, rebuilds, reply, write
from tests.support.wire import counts, request

MIDNIGHT = datetime(2026, 11, 10).timestamp()
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def losses(home, *rows):
    write(*chained(*rows))
    return [rebuild for rebuild in rebuilds(home) if rebuild.lost_tokens]


@pytest.mark.parametrize(
    ("version", "first_at", "between", "cause"),
    [
        ("2.1.240", -300, [], "history"),
        ("2.1.120", -300, [], "system"),
        ("2.1.358", -300, [], "unknown"),
        ("2.1.240", 30, [], "unknown"),
        ("2.1.240", -300, ["date_change"], "unknown"),
    ],
)
def test_an_older_client_resumes_on_a_new_date(home, version, first_at, between, cause):
    fields = {"start": MIDNIGHT, "version": version, "hour": True}
    added = [attachment(kind) for kind in between]
    (lost,) = losses(home, reply(first_at, 0, 70_000, **fields), *added, reply(200, 9000, 62_000, **fields))
    assert (lost.cause, lost.lost_tokens, lost.certain) == (cause, 61_000, False)
    assert ("the date" in lost.sentence) == (cause != "unknown")


@pytest.mark.parametrize(("name", "blamed"), [("login", True), ("status", False)])
def test_a_miss_follows_a_login(home, name, blamed):
    rows = [reply(0, 0, 70_000), *command(name, "Done", 20), prompt("what does /login do?", 30), reply(35, 0, 71_000)]
    (lost,) = losses(home, *rows)
    assert ("/login" in lost.sentence, lost.cause != "unknown", lost.certain) == (blamed, blamed, False)


@pytest.mark.parametrize(
    ("error", "named"),
    [
        ("400 An image in the conversation is too wide.", "an image"),
        ("400 The PDF is not valid.", "a document"),
        ("529 Overloaded", None),
    ],
)
def test_error_rows_name_the_file_that_was_taken_out(home, error, named):
    rows = [reply(0, 0, 80_000)]
    for turn in (1, 2, 3):
        rows += [prompt(at=turn * 20), api_error(error, turn * 20 + 1), reply(turn * 20 + 5, 9000, 71_000)]
    found = losses(home, *rows)
    assert [(one.lost_tokens, one.certain) for one in found] == [(71_000, False)] * 3
    assert [one.cause == "history" and named in one.sentence for one in found] == [bool(named)] * 3
    assert any("gateway" in one.advice for one in found) != bool(named)


@pytest.mark.parametrize(("read", "lost"), [(60_400, []), (63_400, []), (9000, [51_400])])
def test_what_the_server_wrote_after_an_advisor_is_no_loss(home, read, lost):
    rows = [reply(0, 0, 60_000, hour=True), advised(10, 60_000, 400, tail=3000, content=[call("Bash")])]
    rows += [attachment("task_reminder", 15), reply(20, read, 65_000 - read, hour=True)]
    assert [one.lost_tokens for one in losses(home, *rows)] == lost


def test_an_advisors_five_minutes_do_not_shorten_the_hour(home):
    rows = [reply(0, 0, 60_000, hour=True), advised(10, 60_000, 0, tail=3000), reply(900, 0, 65_000, hour=True)]
    assert [one.cause for one in losses(home, *rows)] == ["unknown"]


@pytest.mark.parametrize(("hour", "silence", "fell"), [(True, 700, True), (False, 700, False), (True, 5000, False)])
def test_a_session_falls_from_an_hour_to_five_minutes(home, hour, silence, fell):
    rows = [reply(0, 0, 50_000, hour=hour), *(reply(turn, 49_900 + turn * 100, 100) for turn in range(1, 40))]
    (lost,) = losses(home, *rows, reply(40 + silence, 0, 55_000))
    assert (lost.cause, "fell from one hour to five minutes" in lost.sentence) == ("expired", fell)
    for name in ("misses", "advise"):
        assert ("limits are used up" in cachepin(name, "--since", "2020-01-01").stdout) == fell


@pytest.mark.parametrize("asked", [True, False])
def test_an_hour_is_asked_for_and_five_minutes_are_written(home, wire, asked):
    marker = {"marker": HOUR} if asked else {}
    wire.now = time.time() - 1000
    wire.send(request(0, **marker), usage=counts(0, 30_000))
    wire.send(request(1, **marker), usage=counts(0, 31_000), after=500)
    lost = wire.rebuilds()[-1]
    assert (lost.cause, "one hour was asked for" in lost.sentence) == ("expired", asked)
    assert ("Have the gateway" in cachepin("misses").stdout) == asked
    with read_ledger(home) as ledger:
        assert len(lifetime_warnings(ledger)) == asked
