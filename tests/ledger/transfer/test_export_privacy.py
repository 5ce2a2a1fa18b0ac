"""What a reader of a history file can learn, and where the file may be written."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from cachepin.config.paths import Home, claude_folder
from cachepin.errors import CachepinError
from cachepin.ledger.derive.unlisted import store_running_total
from cachepin.ledger.fingerprints import StoredParts
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.transfer.anonymous import Anonymiser
from cachepin.ledger.transfer.keyed import KeyedHashes
from cachepin.ledger.transfer.records import Call
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.models import maker_of
from cachepin.messages.running_total import RunningTotal
from cachepin.operations.catch_up import catch_up
from cachepin.operations.transfer import export_history, import_history
from tests.support.bodies import tool
from tests.support.needs import posix_only
from tests.support.transcripts import START, turns, write
from tests.support.wire import Wire, request

FILE = Path("history.jsonl")
PRIVATE_MODEL = "initech/layoffs-qwen-7b"


def machine(name):
    return Home(Path(name).absolute())


def work(home, model="claude-opus-5", **caller):
    """The tools change on the last turn. No reply has an id."""
    with closing(LedgerWriter(home)) as writer:
        wire = Wire(home, writer)
        for turn in range(3):
            sent = request(turn, first="the door code is 4071", model=model)
            wire.send(sent | {"tools": sent["tools"] + [tool("wire_money", 3000)] * (turn == 2)}, **caller)
        total = RunningTotal(caller.get("id", "s"), wire.now + 5, model, START, 60, 50, 90_000, 90_000, 0, 900, 0)
        with writer.transaction() as db:
            store_running_total(db, total)
    catch_up(home)


def fingerprints(home):
    with read_ledger(home) as ledger:
        rows = ledger.db.execute("SELECT prefix FROM calls ORDER BY started").fetchall()
        return [StoredParts(ledger.db).load(prefix) for (prefix,) in rows]


def hashes_in(prefixes):
    found = set()
    for one in prefixes:
        blocks = (*one.shape.tools, *one.shape.system)
        found |= {one.stamp, *(block.hash for block in blocks), *(block.order for block in blocks)}
        found |= {part(index) for part in (one.content_of, one.key_order_of) for index in range(one.message_count)}
    return found


def figures(home):
    with read_ledger(home) as ledger:
        causes = [(one.cause, one.location, one.lost_tokens) for one in ledger.rebuilds()]
        return ledger.report().totals.as_json(), causes


def rows(home):
    with read_ledger(home) as ledger:
        tables = ("calls", "agents", "parts", "compactions", "running_totals", "sources")
        return {table: ledger.db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}


@pytest.mark.parametrize("with_names", [True, False])
def test_even_the_right_guess_matches_no_hash_or_size_and_the_causes_arrive(home, with_names):
    guesser = machine("guesser")
    for name, one in (("from-us", home), ("from-the-guesser", guesser)):
        work(one, id="s")
        export_history(one, FILE, with_names=with_names)
        import_history(machine(name), FILE)
    guess = fingerprints(guesser)
    sent = fingerprints(machine("from-us"))
    assert guess == fingerprints(home)
    assert not hashes_in(sent) & hashes_in(guess + fingerprints(machine("from-the-guesser")))
    assert all(one.size % 512 == 0 and one.shape.system_size % 64 == 0 for one in sent)
    assert figures(machine("from-us")) == figures(home) and figures(home)[1][-1][:2] == ("tools", "tools[3]")
    assert figures(home)[0]["unlisted_usd"] > 0
    assert json.loads(guesser.export_key.read_text())["key"] not in FILE.read_text()


def test_hashes_that_are_passed_on_stay_as_their_machine_keyed_them(home):
    work(home, id="s")
    for sender, receiver in ((home, machine("second")), (machine("second"), machine("third"))):
        export_history(sender, FILE, with_names=True)
        import_history(receiver, FILE)
    assert fingerprints(machine("third")) == fingerprints(machine("second")) != fingerprints(home)


@pytest.mark.parametrize("with_names", [True, False])
def test_importing_our_own_export_changes_nothing(home, with_names):
    work(home, PRIVATE_MODEL, id="s", agent="auditor@merger")
    before = rows(home)
    export_history(home, FILE, with_names=with_names)
    assert import_history(home, FILE).new_calls == 0
    assert rows(home) == before


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_one_history_with_and_without_names_counts_once(home, order):
    work(home, PRIVATE_MODEL, id="s", agent="auditor@merger")
    for with_names in order:
        export_history(home, FILE, with_names=with_names)
        for name in ("auditor", "merger", "initech", "layoffs"):
            assert (name in FILE.read_text()) == with_names
        import_history(machine("both"), FILE)
    assert figures(machine("both")) == figures(home)
    with read_ledger(machine("both")) as ledger:
        assert ledger.db.execute("SELECT DISTINCT agent FROM calls").fetchall() == [("auditor@merger",)]


def without_names(**fields):
    return Anonymiser(KeyedHashes(b"key").of_name).record(Call("s", "main", 0, **{"model": ""} | fields))


@pytest.mark.parametrize(
    ("model", "left"),
    [
        ("claude-opus-4-5-20251101[1m]", "claude-opus-4-5-20251101[1m]"),
        (
            "arn:aws:bedrock:eu-west-1:555512345678:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        ),
        ("arn:aws:bedrock:us-east-1:555512345678:application-inference-profile/initech", None),
        ("initech/claude-opus-4-5-for-initech", "claude-opus-4-5"),
        ("gpt-4o", "gpt-4o"),
        ("ft:gpt-4o-2024-08-06:initech::x1", None),
        ("/home/initech/initech-q4_k_m.gguf", None),
        ("initech-smart", None),
    ],
)
def test_a_model_keeps_its_maker_and_only_a_public_name(model, left):
    name = without_names(model=model).model
    assert "initech" not in name and "5555" not in name and maker_of(name) == maker_of(model)
    assert left in (None, name)


@pytest.mark.parametrize(
    "server", ["initech.openai.azure.com", "api.openai.com.initech.example", "llm.initech.example:8443", "initech:80"]
)
def test_a_private_server_has_no_name(server):
    call = without_names(server=server, named_server=server)
    assert b"initech" not in msgspec.json.encode(call)


@pytest.mark.parametrize("server", ["api.deepseek.com", "bedrock-runtime.eu-west-1.amazonaws.com"])
def test_a_public_server_stays(server):
    assert without_names(server=server).server == server


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_calls_that_two_machines_hold_keep_their_first_source(order):
    write(*turns([20, 20]))
    for name in "ab":
        catch_up(machine(name))
    sources = []
    for name in order:
        export_history(machine(name), FILE, with_names=True)
        import_history(machine("both"), FILE)
        with read_ledger(machine("both")) as ledger:
            sources.append(ledger.db.execute("SELECT source FROM calls").fetchall())
    assert sources[0] == sources[1] != []


def test_a_file_of_version_1_is_imported(home):
    write(*turns([20, 900]))
    catch_up(home)
    export_history(home, FILE, with_names=True)
    FILE.write_bytes(FILE.read_bytes().replace(b'"version":2', b'"version":1'))
    import_history(machine("other"), FILE)
    assert figures(machine("other")) == figures(home)


@posix_only
def test_an_export_replaces_only_an_earlier_one(home):
    for name in ("earlier.gz", "earlier.gz", "empty"):
        Path("empty").touch()
        export_history(home, Path(name), with_names=True)
    (settings := claude_folder() / "settings.json").write_text("{}")
    Path("link").symlink_to("earlier.gz")
    Path("dangling").symlink_to("nothing")
    os.mkfifo("pipe")
    for path in (settings, home.export_key, Path("link"), Path("dangling"), Path("pipe")):
        before = path.lstat()
        with pytest.raises(CachepinError, match="left alone"):
            export_history(home, path, with_names=True)
        assert (path.lstat().st_ino, path.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@posix_only
def test_a_killed_export_leaves_the_earlier_one_and_no_draft(home):
    export_history(home, FILE, with_names=True)
    before = FILE.read_bytes()
    dying = f"""
import os, pathlib
from cachepin.ledger.transfer import file, records
def calls():
    yield from [records.Session("s")] * 10_000
    os.kill(os.getpid(), 9)
file.write_history(pathlib.Path("{FILE}"), calls())"""
    assert subprocess.run([sys.executable, "-c", dying]).returncode == -signal.SIGKILL
    assert list(Path().iterdir()) == [FILE] and FILE.read_bytes() == before
