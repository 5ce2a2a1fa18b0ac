"""Folders and files as real machines have them."""

import errno
import json
import os
import shutil
import time
import tracemalloc
from contextlib import closing

import pytest
import watchfiles

from cachepin.config.paths import claude_folder
from cachepin.ledger.derive.stale_conversations import derive
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write import batches
from cachepin.ledger.write.importer import Importer
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.fingerprint import message_hash
from cachepin.operations.catch_up import catch_up
from cachepin.operations.changed_text import find_changed_text
from cachepin.service.follower import Follower
from cachepin.service.status_feed import StatusFeed
from cachepin.transcripts import lines
from tests.support.bodies import assistant, text, user
from tests.support.needs import linux_only
from tests.support.processes import cachepin, cachepin_json, wait_until
from tests.support.transcripts import prompt, rebuilds, reply, report, row, turns, write


def test_an_unreadable_folder_is_a_warning(home, monkeypatch):
    write(reply())
    write(reply(), name="locked/subagents/agent-a.jsonl")
    scandir = os.scandir

    def refusing(path):  # no permission stops root, which is who runs the tests
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    warnings = []
    catch_up(home, warn=warnings.append)
    assert "locked cannot be read" in warnings[0] and report(home).totals.requests == 1


@linux_only
@pytest.mark.slow
def test_odd_names_pipes_and_nul_are_read_or_skipped():
    folder = write(reply(cwd="/work/\0", start=time.time())).parent
    write(reply(), name=os.fsdecode(b"caf\xe9.jsonl"))
    write(reply(), name="s1/subagents/agent-a.jsonl")
    for pipe in ("pipe.jsonl", "s1/subagents/agent-a.meta.json"):
        os.mkfifo(folder / pipe)
    done = cachepin("report", "--json")
    assert json.loads(done.stdout)["totals"]["requests"] == 2 and "not UTF-8" in done.stderr
    for command in ("status", "fix", "undo"):
        cachepin(command)


def test_with_no_watches_left_the_folder_is_polled(home, monkeypatch):
    def no_watches(*arguments, **options):
        raise OSError("OS file watch limit reached")

    def counted():
        with read_ledger(home) as ledger:
            return ledger.report().totals.requests

    monkeypatch.setattr(watchfiles, "watch", no_watches)
    write(reply())
    feed = StatusFeed()
    with closing(LedgerWriter(home)) as writer, closing(Follower(home, writer, feed)):
        wait_until(lambda: feed.notices)
        write(reply(), mode="ab")
        wait_until(lambda: counted() == 2)


@pytest.mark.parametrize("put_away", [shutil.rmtree, lambda projects: projects.rename(projects.with_name("before"))])
@pytest.mark.slow
def test_a_folder_that_takes_the_place_of_projects_is_followed(home, put_away):
    def counted():
        with read_ledger(home) as ledger:
            return ledger.report().totals.requests

    def write_three_more():
        for total in range(counted() + 1, counted() + 4):  # the last one can only be found by a watch
            write(reply(), name=f"s{total}.jsonl")
            wait_until(lambda total=total: counted() == total)

    with closing(LedgerWriter(home)) as writer, closing(Follower(home, writer, StatusFeed())):
        write_three_more()
        put_away(claude_folder() / "projects")
        write_three_more()


def test_two_folders_with_alike_names_each_keep_their_place(home, monkeypatch):
    folders = [claude_folder(), claude_folder().with_name(".claude-work")]
    for folder in folders:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder))
        write(reply())
    with closing(LedgerWriter(home)) as writer:
        assert [Importer(writer).import_all([folder]) for folder in folders * 2] == [True, True, False, False]


def test_a_later_process_reads_only_what_is_new(home, monkeypatch):
    path = write(*turns([20] * 500))
    cachepin("statusline", input=json.dumps({"session_id": "s1", "transcript_path": str(path)}))
    size = path.stat().st_size
    write(reply(20_000), mode="ab")
    decoded = []
    decode = lines.decode_rows
    monkeypatch.setattr(lines, "decode_rows", lambda chunk: decoded.append(len(chunk)) or decode(chunk))
    with closing(LedgerWriter(home)) as writer:
        Importer(writer).import_files([str(path)])
    assert sum(decoded) == path.stat().st_size - size
    assert cachepin_json("report")["totals"]["requests"] == 501


@pytest.mark.slow
def test_the_changed_text_is_found_without_holding_the_file(home):
    def asked(number, first):
        tail = [message_hash(message).hex() for message in (user("start"), assistant("ok"), user(first))]
        tail += ["ab" * 32] * 2 * number
        request = row("api-request", number * 30, id=f"r{number}", tail=tail, shapeHash="h", params={"model": "m"})
        return prompt(first), request, reply(number * 30 + 1, 0, 20_000, requestRef=f"r{number}", content=[text("ok")])

    filling = [row("attachment", attachment="x" * 2**18) for _ in range(160)]
    shape = row("api-request-shape", shapeHash="h", shape={"system": [text("rules")], "tools": []})
    write(shape, *filling, *asked(0, "old words"), *asked(1, "new words"))
    rebuild = rebuilds(home)[-1]
    tracemalloc.start()
    found = find_changed_text(home, rebuild.id)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "old words" in found and "new words" in found and peak < 4 * 2**20


def test_the_work_of_a_session_that_always_rebuilds_grows_with_its_calls(home):
    """Counted in SQLite's own steps, which no load on the machine changes."""

    def steps_for(count):
        models = ("claude-opus-4-7", "claude-sonnet-4-6")
        rows = (reply(n * 10, 0, 30_000, session=f"s{count}", model=models[n % 2]) for n in range(count))
        path = write(*rows, name=f"s{count}.jsonl")
        batch = batches.read_batch([batches.Assignment(batches.FileRow(str(path), 0, 0), False, None)])
        steps = []
        with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
            batch.observations.store(db)
            db.set_progress_handler(lambda: steps.append(1), 1000)
            derive(db)
        return len(steps)

    assert steps_for(4000) < 4.5 * steps_for(1000)
