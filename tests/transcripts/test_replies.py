"""Replies that are written again, and those that never get their end."""

import pytest

from cachepin.transcripts.transcript import Transcript
from tests.support.bodies import text
from tests.support.transcripts import START, chained, prompt, rebuilds, reply, report, row, write

ZEROS = {"input_tokens": 0, "output_tokens": 0}


def calls_in(*rows):
    return [call for reading in Transcript(write(*rows)).read() for call in reading.calls]


@pytest.mark.parametrize("kept", [2, 3])
@pytest.mark.parametrize("read_in_between", [False, True])
@pytest.mark.parametrize("prefix", ["msg_", "chat-"])
def test_replies_that_a_compaction_keeps_count_as_they_first_did(home, kept, read_in_between, prefix):
    before = [prompt(), reply(1, 0, 20_000, id=f"{prefix}a"), prompt(at=9), reply(10, 20_000, 700, id=f"{prefix}b")]
    again = [reply(1, 0, 0, id=f"{prefix}a", usage=ZEROS), prompt(at=9), reply(10, 0, 0, id=f"{prefix}b", usage=ZEROS)]
    after = [row("system", 60, subtype="compact_boundary"), *again[-kept:], reply(65, 3000, 15_000)]
    chained(*before, *after)
    write(*before)
    if read_in_between:
        report(home)
    write(*after, mode="ab")
    totals = report(home).totals
    assert (totals.requests, totals.cache_read_tokens, totals.cache_creation_tokens) == (3, 23_000, 35_700)
    assert [(one.cause, one.started - START) for one in rebuilds(home)] == [("cold", 0), ("compaction", 60)]


def test_a_new_reply_with_zeros_is_still_a_request_after_a_compaction(home):
    write(reply(), row("system", 60, subtype="compact_boundary"), reply(65, 0, 0, usage=ZEROS))
    assert report(home).totals.requests == 2


def test_zeros_in_a_later_row_do_not_replace_a_replys_counts():
    (call,) = calls_in(reply(0, 800, id="msg_a"), reply(1, 0, 0, id="msg_a", usage=ZEROS))
    assert call.usage.read == 800


@pytest.mark.parametrize(
    ("ends", "unfinished"),
    [
        ([("end_turn", 90)], False),
        ([(None, 1), ("tool_use", 90)], False),
        ([(None, 1), (None, 1)], True),
        ([("end_turn", 0)], True),
        ([("end_turn", None)], True),
    ],
)
def test_a_reply_needs_a_stop_reason_and_its_output_to_be_finished(ends, unfinished):
    rows = [
        reply(id="msg_a", stop=stop, usage={"output_tokens": output}, content=[text("So")]) for stop, output in ends
    ]
    assert [call.unfinished for call in calls_in(*rows)] == [unfinished]


def test_a_fallback_is_the_model_that_answered():
    steps = [
        {"type": "message", "model": "claude-fable-5", "input_tokens": 900, "output_tokens": 40},
        {"type": "fallback_message", "model": "claude-opus-4-8", "input_tokens": 950, "output_tokens": 10},
    ]
    (call,) = calls_in(reply(model="claude-fable-5", usage={"iterations": steps}, content=[{"type": "fallback"}]))
    assert [call.model, *(extra.model for extra in call.usage.extras)] == ["claude-opus-4-8", "claude-fable-5"]
