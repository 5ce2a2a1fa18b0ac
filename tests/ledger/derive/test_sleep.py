"""The machine sleeps in mid-reply, so the transcript's row is written long after the proxy's clock says."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.transcripts.transcript import Transcript
from tests.support.transcripts import START, prompt, reply, write


def counted(home, steps):
    with closing(LedgerWriter(home)) as writer:
        for add, call in steps:
            observations = Observations()
            add(observations, call)
            with writer.transaction() as db:
                observations.store(db)
                derive(db)
    with read_ledger(home) as ledger:
        return ledger.report().totals.requests


def both_sources(sleep, ids):
    rows = [prompt(), reply(2, 0, 9000, id=ids[0]), prompt(at=100), reply(102 + sleep, 9000, 400, id=ids[1])]
    written = [call for reading in Transcript(write(*rows)).read() for call in reading.calls]
    sent = [
        replace(call, on_wire=True, link=None, follows=None, started=START + at, duration=2.0)
        for call, at in zip(written, (0, 100), strict=True)
    ]
    return written, sent


@pytest.mark.parametrize("wire_first", [True, False])
@pytest.mark.parametrize("ids", [("gen-1", "gen-2"), ("same", "same")])
@pytest.mark.parametrize("sleep", [0, 400, 9 * 3600])
def test_it_is_one_call(home, sleep, ids, wire_first):
    written, sent = both_sources(sleep, ids)
    from_the_wire = [(Observations.add_from_the_wire, call) for call in sent]
    from_the_file = [(Observations.add_from_a_transcript, call) for call in written]
    assert counted(home, from_the_wire + from_the_file if wire_first else from_the_file + from_the_wire) == 2


def test_a_later_call_with_the_same_id_and_another_prompt_is_its_own(home):
    written, sent = both_sources(400, ("same", "same"))
    steps = [(Observations.add_from_the_wire, sent[0]), (Observations.add_from_a_transcript, written[1])]
    assert counted(home, steps) == 2
