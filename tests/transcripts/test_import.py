import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cachepin.config.paths import claude_folder
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write import importer
from cachepin.transcripts import transcript
from cachepin.transcripts.texts import agent_description, session_title
from tests.support.bodies import body, call, result, session
from tests.support.processes import cachepin, cachepin_json, wait_until
from tests.support.raw_server import RawServer
from tests.support.transcripts import START, copy_real_transcripts, lines, prompt, reply, report, row, write

REAL_TOTALS = {
    "requests": 440,
    "input_tokens": 20_762,
    "cache_read_tokens": 17_281_490,
    "cache_creation_tokens": 1_285_984,
    "output_tokens": 102_320,
    "cost_usd": pytest.approx(18.54, abs=0.005),
}


def real_totals():
    totals = cachepin_json("report")["totals"]
    return {name: totals[name] for name in REAL_TOTALS}


def agents(home):
    return {agent.id: (agent.name, agent.parent, agent.totals.requests) for agent in report(home).sessions[0].agents}


def test_real_transcripts_give_the_known_totals_however_often_they_are_read():
    copy_real_transcripts()
    assert real_totals() == REAL_TOTALS
    for path in claude_folder().rglob("*.jsonl"):
        path.touch()
    assert real_totals() == REAL_TOTALS
    assert "lack side requests" in cachepin("report").stdout


@pytest.mark.parametrize("step", ["read_batch", "derive_sessions"])
@pytest.mark.parametrize("survived", [0, 2])
@pytest.mark.slow
def test_an_import_that_is_cut_off_loses_and_doubles_nothing(home, monkeypatch, step, survived):
    copy_real_transcripts()
    real, seen = getattr(importer, step), []

    def failing(*arguments, **options):
        seen.append(real(*arguments, **options))
        if len(seen) > survived:
            raise KeyboardInterrupt
        return seen[-1]

    monkeypatch.setattr(importer, step, failing)
    monkeypatch.setattr(importer, "_BYTES_PER_TRANSACTION", 250_000)
    with pytest.raises(KeyboardInterrupt):
        report(home)
    assert real_totals() == REAL_TOTALS


def test_a_repeated_row_counts_once_with_its_last_usage(home):
    write(reply(id="m"), reply(id="m", usage={"output_tokens": 77}), reply(model="<synthetic>"))
    totals = report(home).totals
    assert (totals.requests, totals.output_tokens) == (1, 77)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_forks_copied_history_stays_with_the_original(home, order):
    files = [
        ("s1.jsonl", prompt(), reply(1, id="m")),
        ("s2.jsonl", row("queue-operation", 50, "s2"), reply(1, id="m", session="s2"), reply(51, session="s2")),
    ]
    for name, *rows in (files[index] for index in order):
        write(*rows, name=name)
        found = report(home)
    assert [(one.id, one.totals.requests) for one in found.sessions] == [("s2", 1), ("s1", 1)]


def test_subagents_get_names_and_parents_in_every_layout(home):
    launch = reply(content=[call("Task", id="t9", subagent_type="Explore")])
    done = row("user", message={"content": [result("ok", "t9")]}, toolUseResult={"agentId": "old"})
    root = prompt(isSidechain=True, uuid="rootuuid-1")
    main = write(launch, done, root, reply(isSidechain=True, parentUuid="rootuuid-1"))
    write(reply(agentId="old", isSidechain=True), name="agent-old.jsonl")
    write(reply(), reply(), name="s1/subagents/agent-new.jsonl")
    assert agents(home)["new"] == (None, "main", 2)
    write(
        {"agentType": "Plan", "parentAgentId": "old", "description": "Think"}, name="s1/subagents/agent-new.meta.json"
    )
    assert agents(home) == {
        "main": ("main", None, 1),
        "old": ("Explore", "main", 1),
        "new": ("Plan", "old", 2),
        "sidechain-rootuuid": (None, "main", 1),
    }
    assert agent_description(main, "new") == "Think"


def test_damaged_lines_are_counted_and_unknown_rows_are_not():
    odd = [{"type": "future", "message": 5, "timestamp": "soon", "id": {}}, prompt("half an emoji \ud83d")]
    write(reply(), b"{broken\n", *odd, b"[" * 10_000 + b"\n", reply(usage={"input_tokens": -1}), b"\xff\xfe\n", reply())
    done = cachepin("report", "--json")
    assert json.loads(done.stdout)["totals"]["requests"] == 2
    assert "4 damaged lines" in done.stderr and "s1.jsonl" in done.stderr


def test_a_line_past_the_limit_is_skipped(home, monkeypatch):
    monkeypatch.setattr("cachepin.transcripts.lines.LONGEST_LINE", 2**12)
    write(reply(), prompt("x" * 2**21), reply())
    assert report(home).totals.requests == 2
    with read_ledger(home) as ledger:
        assert list(ledger.damaged_files().values()) == [1]


@pytest.mark.parametrize(
    "saved", [lambda text: b"\xef\xbb\xbf" + text, lambda text: text.replace(b"\n", b"\r\n\r\n"), bytes.strip]
)
def test_a_file_as_editors_save_it_reads_alike(saved):
    write(saved(lines(reply(), reply())))
    found = cachepin_json("report")
    assert (found["totals"]["requests"], found["damaged_lines"]) == (2, 0)


@settings(max_examples=60)
@given(st.lists(st.integers(0, 3000), max_size=5))
def test_a_file_gives_the_same_calls_wherever_its_writing_is_interrupted(cuts):
    content = lines(
        prompt(), reply(1, id="a"), reply(2, id="a", usage={"output_tokens": 50}), prompt(at=3), reply(4, id="b")
    )
    reader, calls = transcript.Transcript(write()), {}
    for cut in [*sorted(cuts), len(content)]:
        reader = transcript.Transcript(write(content[:cut]), reader.bookmark())
        for reading in reader.read():
            calls |= {one.message_id: (one.started - START, one.usage.output) for one in reading.calls}
    assert (calls, reader.damaged) == ({"a": (0, 50), "b": (3, 10)}, 0)


def test_the_service_follows_files_and_history_outlives_them(home, serve):
    serve("http://127.0.0.1:9")

    def counted(count):
        with read_ledger(home) as ledger:
            return ledger.report().totals.requests == count

    path = write(reply(), reply())
    wait_until(lambda: counted(2))
    write(reply(), mode="ab")
    wait_until(lambda: counted(3))
    write(reply(9))  # cut, and begun again
    write(reply(), name="s1/subagents/agent-a.jsonl")
    wait_until(lambda: counted(5))
    path.unlink()
    assert report(home).totals.requests == 5


@pytest.mark.parametrize("transcript_first", [False, True])
def test_a_call_in_both_sources_is_one_row_and_the_wire_wins(home, serve, stack, transcript_first):
    proxy = serve(stack.enter_context(RawServer()).url)
    steps = [
        lambda: proxy.post("/v1/messages", json=body(), headers=session()),
        lambda: write(reply(id="msg_1", read=1, agentId="a1"), name="agent-a1.jsonl"),
    ]
    for step in steps[:: -1 if transcript_first else 1]:
        step()
        found = report(home)
    assert (found.totals.requests, found.totals.cache_read_tokens, found.totals.transcript_only_requests) == (1, 900, 0)
    assert [agent.id for agent in found.sessions[0].agents] == ["a1"]


def test_a_period_cuts_through_a_day_exactly(home):
    write(*(reply(hour * 3600) for hour in range(60)))
    assert report(home, START + 7.5 * 3600).totals.requests == 52
    assert report(home, START + 7.5 * 3600, START + 40 * 3600).totals.requests == 32
    write(reply(30.5 * 3600), reply(61 * 3600), mode="ab")
    assert report(home).totals.requests == 62


def test_titles_are_read_on_demand_and_never_stored(home):
    path = write(prompt("<command-name>/init"), prompt("Mend the\ncheckout"), reply())
    assert session_title(path) == "Mend the checkout"
    write({"type": "custom-title", "customTitle": "Payments"}, mode="ab")
    assert session_title(path) == "Payments"
    assert report(home).totals.requests == 1
    assert not any(word in file.read_bytes() for word in (b"Payments", b"checkout") for file in home.root.iterdir())


@pytest.mark.parametrize("order", [1, -1])
def test_a_side_agents_copy_of_the_main_conversation_is_not_its_own(home, order):
    files = [("s1.jsonl", reply(id="m")), ("s1/subagents/agent-side.jsonl", reply(id="m"), reply(5))]
    for name, *rows in files[::order]:
        write(*rows, name=name)
        found = agents(home)
    assert found == {"main": ("main", None, 1), "side": (None, "main", 1)}


def test_worker_processes_read_a_long_history_alike(home, monkeypatch):
    copy_real_transcripts()
    monkeypatch.setattr(importer, "_BYTES_PER_TRANSACTION", 30_000)
    monkeypatch.setattr(importer, "read_batch", None)
    assert report(home).totals.cache_read_tokens == REAL_TOTALS["cache_read_tokens"]
