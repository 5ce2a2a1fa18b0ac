"""Which caches are warm now, for the tray and the status line."""

import time

import pytest

from cachepin.ledger.read.live import latest_session, live_caches
from cachepin.ledger.read.reader import read_ledger
from tests.support.transcripts import advised, command, prompt, reply, report, row, write

MODEL = "claude-opus-4-8"


@pytest.fixture
def start():
    return time.time() - 100


def caches(home):
    report(home)
    with read_ledger(home) as ledger:
        return live_caches(ledger)


@pytest.mark.parametrize(
    ("outputs", "is_warm"),
    [
        (["Set model to \x1b[1mHaiku 4.5\x1b[22m"], False),
        (["Set model to my-own-model"], False),
        (["Set model to `Opus 4.8 (1M context)`"], True),
        (["Set model to Haiku 4.5", "Set model to Default (Opus 4.8)"], True),
        (["Kept model as Opus 4.8"], True),
        (["Set model to Opus 4.8 with low effort"], False),
        (["Set effort level to max (this session only): deepest"], False),
        (["Set effort level to high: thorough"], True),
        (["↯ Fast mode ON · $10/$50"], False),
        (["Kept Fast mode OFF"], True),
    ],
)
def test_a_command_that_changes_the_key_ends_the_countdown(home, start, outputs, is_warm):
    rows = [one for at, output in enumerate(outputs, 20) for one in command("model", output, at, start=start)]
    write(reply(start=start, model=MODEL, effort="high"), *rows)
    assert len(caches(home)) == is_warm


def test_a_command_in_a_system_row_holds_until_the_next_call(home, start):
    output = "<local-command-stdout>Set model to Haiku 4.5</local-command-stdout>"
    write(reply(start=start, model=MODEL), row("system", 9, start=start, subtype="local_command", content=output))
    assert caches(home) == []
    write(prompt(at=20, start=start), reply(22, start=start, model="claude-haiku-4-5"), mode="ab")
    assert len(caches(home)) == 1


def test_a_model_that_survives_a_change_of_effort_stays_warm(home, start):
    changed = command("effort", "Set effort level to low", 9, start=start)
    write(reply(start=start, model="claude-opus-5-5", effort="high"), *changed)
    assert len(caches(home)) == 1


def test_after_an_advisor_the_context_is_the_last_steps(home, start):
    write(advised(0, read=200_000, creation=1000, tail=500, start=start))
    (cache,) = caches(home)
    assert cache.tokens == pytest.approx(201_500, abs=3)
    assert cache.lapse_usd == pytest.approx(201_500 * (6 - 0.3) / 1e6, rel=0.001)


@pytest.mark.parametrize("ahead", [1800, 400 * 86400])
def test_what_was_written_while_the_clock_was_ahead_does_not_count(home, start, ahead):
    future = [reply(ahead, start=start), row("system", ahead + 5, start=start, subtype="compact_boundary")]
    write(*future, *command("model", "Set model to Haiku 4.5", ahead + 9, start=start), reply(10, 5000, start=start))
    write(reply(ahead + 60, start=start, session="s2"), name="s2.jsonl")
    assert [(cache.session, round(cache.expires - start)) for cache in caches(home)] == [("s1", 310)]
    with read_ledger(home) as ledger:
        assert latest_session(ledger) == "s1"
