"""A damaged ledger loses only what cannot be read."""

import random
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from cachepin.config.disks import mount_point
from cachepin.config.paths import claude_folder
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.sources import own_source
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.operations.catch_up import catch_up
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import report, turns, write
from tests.support.wire import Wire, request

PAGE = 4096
CALLS = 304


@pytest.fixture
def pages(home):
    """A ledger whose transcripts are gone. For each table and index: its leaves, with their number of rows."""
    write(*turns([20, 20, 900] * 100))
    catch_up(home)
    shutil.rmtree(claude_folder() / "projects")
    with closing(LedgerWriter(home)) as writer:
        wire = Wire(home, writer)
        for turn in range(4):
            wire.send(request(turn), id="on the wire")
    with closing(sqlite3.connect(home.ledger)) as db:
        roots = db.execute("SELECT name, rootpage FROM sqlite_schema WHERE rootpage").fetchall()
    content = home.ledger.read_bytes()
    return {name: leaves(content, root) for name, root in roots}


def leaves(content, number):
    page = content[(number - 1) * PAGE :][:PAGE]
    cells = int.from_bytes(page[3:5])
    if page[0] not in (2, 5):
        return {number: cells}
    places = [int.from_bytes(page[12 + 2 * cell :][:2]) for cell in range(cells)]
    children = [int.from_bytes(page[place:][:4]) for place in (*places, 8)]
    return {leaf: rows for child in children for leaf, rows in leaves(content, child).items()}


def spoil(home, *numbers):
    with home.ledger.open("r+b") as file:
        for number in numbers:
            file.seek((number - 1) * PAGE)
            file.write(b"\xff" + random.Random(number).randbytes(PAGE - 1))


def mended(home):
    home.damage_marker.touch()
    warnings = []
    catch_up(home, warn=warnings.append)
    assert len(list(home.root.glob("ledger-damaged-*.sqlite"))) == 1 and "was damaged" in warnings[0]
    return report(home).totals


@pytest.mark.slow
def test_with_a_damaged_index_the_next_report_is_whole(home, pages):
    before = cachepin_json("report")
    spoil(home, *pages["sums_by_time"], *pages["sums_by_agent"], *pages["calls_by_agent"], *pages["rebuilds_by_time"])
    assert "damaged" in cachepin("report", code=1).stderr
    assert cachepin_json("report") == before and before["totals"]["requests"] == CALLS


def test_with_every_index_and_the_fingerprints_damaged_the_calls_and_the_source_stay(home, pages):
    with read_ledger(home) as ledger:
        before = (ledger.report().totals.cost_usd, own_source(ledger.db))
    spoil(home, *(page for name in pages if "_by_" in name or name in ("parts", "sessions") for page in pages[name]))
    totals = mended(home)
    with read_ledger(home) as ledger:
        assert (totals.cost_usd, own_source(ledger.db)) == before


@pytest.mark.parametrize("places", [(0,), (2, 4), (3, 4, -1)])
def test_damaged_pages_of_calls_lose_only_their_own_rows(home, pages, places):
    spoiled = [list(pages["calls"])[place] for place in places]
    spoil(home, *spoiled)
    assert mended(home).requests == CALLS - sum(pages["calls"][page] for page in spoiled)


@pytest.mark.parametrize("seed", range(6))
def test_rubbish_inside_readable_pages_leaves_a_ledger_that_works(home, pages, seed):
    chance = random.Random(seed)
    spoil(home, *pages["calls_by_agent"])
    hit = chance.sample(list(pages["calls"]), 3)
    with home.ledger.open("r+b") as file:
        for number in (*hit, *pages["parts"], *pages["sessions"]):
            file.seek(number * PAGE - chance.randrange(300, 3000))
            file.write(chance.randbytes(300))
    assert CALLS - sum(pages["calls"][page] for page in hit) <= mended(home).requests <= CALLS


def test_a_ledger_that_was_cut_short_keeps_its_start(home, pages):
    last = list(pages["calls"])[-3]
    home.ledger.write_bytes(home.ledger.read_bytes()[: last * PAGE])
    assert mended(home).requests == sum(rows for page, rows in pages["calls"].items() if page <= last) > 0


@pytest.mark.parametrize(("file_system", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("fuse.sshfs", "delete")])
def test_wal_is_not_used_on_a_network(home, monkeypatch, file_system, mode):
    catch_up(home)
    disk = SimpleNamespace(mountpoint=str(mount_point(home.ledger)), fstype=file_system)
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [disk])
    with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == (mode,)
