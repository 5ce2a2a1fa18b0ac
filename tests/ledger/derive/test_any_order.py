"""Totals and causes do not depend on how the history reached the ledger."""

import itertools
import random
import shutil
from contextlib import closing

import pytest
from msgspec.structs import replace

from cachepin.config.paths import Home, claude_folder
from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.importer import Importer
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.transcripts.transcript import Transcript
from tests.support import transcripts
from tests.support.bodies import call, result, text
from tests.support.transcripts import attachment, chained, lines, prompt, reply, row

EVENTS = ["turn"] * 8 + ["break", "verdict", "reminder", "effort", "compact", "new id", "fork", "rewind", "miss"]


def history(chance):
    """Each session's rows, for one conversation that is resumed, forked, compacted and rewound."""
    files = {"s0": []}
    session, at, context, effort, parent, turn_ends = "s0", 0, 30_000, "low", None, []
    read = 0
    for number in range(60):
        event = chance.choice(EVENTS) if number else "miss"
        at += 1000 if event == "break" else 20
        if event == "rewind" and turn_ends:
            parent, read, context = chance.choice(turn_ends)
        if event in ("new id", "fork"):
            earlier = session
            session = f"s{len(files)}"
            copies = [one | {"sessionId": session, "forkedFrom": {"sessionId": earlier}} for one in files[earlier]]
            files[session] = copies if event == "fork" else []
        rows = [prompt("go" if event == "rewind" else [result("ok")], at, session=session)]
        if event == "reminder":
            rows.append(attachment("task_reminder", at, session=session))
        if event == "compact":
            rows.insert(0, row("system", at, session, subtype="compact_boundary"))
            context = 12_000
        if event == "effort":
            effort = "high" if effort == "low" else "low"
        if event not in ("turn", "rewind") and (event not in ("new id", "fork") or chance.random() < 0.5):
            read = chance.choice([0, 5000])
        context += chance.randrange(500, 3000)
        blocks = [text("so"), *[call("Bash")] * chance.choice([0, 1, 1, 12])]
        fields = {"id": f"msg_{number}", "requestId": f"req_{number}", "session": session, "effort": effort}
        verdict = "tools_changed" if event == "verdict" else None
        for index, block in enumerate(blocks):
            usage = {"output_tokens": 10 + index}
            rows.append(reply(at + 3, read, context - read, content=[block], usage=usage, verdict=verdict, **fields))
        files[session] += chained(*rows, parent=parent)
        parent, read = rows[-1]["uuid"], context
        if len(blocks) == 1:
            turn_ends.append((parent, read, context))
    return files


def findings(home):
    with read_ledger(home) as ledger:
        report = ledger.report()
        totals = {one.id: one.totals.as_json() | {"transcript_only_requests": None} for one in report.sessions}
        rebuilds = [(one.session, one.started, one.cause, one.evidence, one.lost_tokens) for one in ledger.rebuilds()]
    return {name: pytest.approx(figures) for name, figures in totals.items()}, totals, rebuilds


def piecemeal(chance, files):
    """Steps that each add some bytes to one file."""
    queues = []
    for session, rows in files.items():
        content = lines(*rows)
        cuts = [0, *sorted(chance.sample(range(len(content)), 3)), len(content)]
        queues.append([(session, content[start:end]) for start, end in itertools.pairwise(cuts)])
    while queues:
        queue = chance.choice(queues)
        yield queue.pop(0)
        queues = [queue for queue in queues if queue]


def seen_live(chance, calls):
    """Some of the calls as the proxy or the companion would report them, less the requests themselves."""
    for one in calls:
        bare = replace(one, link=None, follows=None, effort=None, added=0, compacted=False, server="api.anthropic.com")
        if chance.random() < 0.4:
            yield Observations.add_from_the_wire, replace(bare, on_wire=True, answers="anthropic")
        if chance.random() < 0.4:
            yield Observations.add_from_the_companion, replace(bare, message_id=None, verdict=None, answers="anthropic")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_order_cuts_and_sources_change_nothing(home, tmp_path, seed):
    chance = random.Random(seed)
    files = history(chance)
    paths = [transcripts.write(*rows, name=f"{session}.jsonl") for session, rows in files.items()]
    calls = [one for path in paths for reading in Transcript(path).read() for one in reading.calls if not one.copied]
    assert transcripts.report(home).totals.requests == 60
    expected, _, expected_rebuilds = findings(home)
    assert len({cause for _, _, cause, _, _ in expected_rebuilds}) >= 4
    shutil.rmtree(claude_folder() / "projects")

    other = Home(tmp_path / "other")
    other.root.mkdir()
    live = list(seen_live(chance, calls))
    chance.shuffle(live)
    with closing(LedgerWriter(other)) as writer:

        def store(count):
            observations = Observations()
            for _ in range(min(count, len(live))):
                add, one = live.pop()
                add(observations, one)
            with writer.transaction() as db:
                observations.store(db)
                while derive(db):
                    pass

        for session, content in piecemeal(chance, files):
            store(chance.randrange(4))
            transcripts.write(content, name=f"{session}.jsonl", mode="ab")
            Importer(writer).import_all([claude_folder()])
        store(len(live))
    _, totals, rebuilds = findings(other)
    assert rebuilds == expected_rebuilds
    assert totals == expected


@pytest.mark.parametrize("names", [("old", "new"), ("new", "old")])
def test_a_session_that_goes_on_under_a_new_id_and_rebuilds_has_lost_its_prefix(home, names):
    old = chained(prompt(session="old"), reply(3, 0, 40_000, session="old"))
    new = [prompt(at=60, session="new"), reply(63, 0, 41_000, session="new", verdict="system_changed")]
    files = {"old": old, "new": chained(*new, parent=old[-1]["uuid"])}
    for name in names:
        transcripts.write(*files[name], name=f"{name}.jsonl")
        found = transcripts.rebuilds(home)
    assert [(one.session, one.cause, one.lost_tokens) for one in found] == [
        ("old", "cold", 0),
        ("new", "system", 40_000),
    ]
